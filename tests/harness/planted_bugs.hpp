#pragma once

namespace simt {

enum class Bug {
  none,
  missing_barrier,
  divergent_barrier,
  exit_before_barrier,
  divergent_shuffle,
  unwritten_global,
  missing_stream_wait,
  host_reads_device,
  wrong_leading_dimension,
  too_many_threads,
  global_overrun,
  shared_overrun,
  missing_atomic,
  harmless_looking_race,
  unwritten_shared,
  kernel_reads_host,
};

/// A small job with one bug in it. Returns whether the result is right.
bool run_with(Bug bug);

enum class TensorBug {
  none,
  short_wait,
  missing_barrier,
  misaligned_copy,
  shared_overrun,
  too_much_shared,
  divergent_product,
  bank_conflict,
  unfenced_arrival,
  early_arrival,
};

bool run_with(TensorBug bug);

/// start + 8 a b, by one TF32 product.
float sum_on_tensor_cores(float start, float a, float b);

}  // namespace simt
