#pragma once

#include <benchmark/benchmark.h>

#include "bench/workloads.hpp"

namespace batchbayes::bench {

/// Times a job whose rows, labels and results lie on the device. A call returns only once its work
/// is done, so the clock on the wall covers all of it, with the launches.
void time_resident(benchmark::State& state, const Job& job,
                   Precision precision = Precision::automatic,
                   GpuKernels kernels = GpuKernels::automatic);

/// Registers "ceiling/...": copies and large matrix products, each with the counter `amount` in
/// bytes or operations.
void register_ceilings();

/// A figure for a table, or a dash for NaN.
std::string cell(double value);

}  // namespace batchbayes::bench
