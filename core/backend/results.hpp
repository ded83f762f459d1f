// Where a backend writes the results of scoring.
#pragma once

#include <batchbayes/scorer.hpp>

namespace batchbayes::detail {

/// The address of values that are used where they lie; null if there are none.
inline constexpr auto in_place = [](const auto& values) {
  return values.empty() ? nullptr : values.data();
};

/// `OutputBuffers` without the template. Null results are not wanted.
struct ResultPointers {
  DataType type = DataType::float64;
  MemorySpace space = MemorySpace::host;
  int top_k = 0;
  std::int32_t* labels = nullptr;
  std::int32_t* top_classes = nullptr;
  void* proba = nullptr;
  void* log_proba = nullptr;
  void* top_proba = nullptr;
  void* log_density = nullptr;
  void* mahalanobis = nullptr;
  void* risk = nullptr;
  /// Rows x classes: the distances without their bias, which makes a linear form an affine map.
  void* products = nullptr;
  bool lists_bad_rows = false;  ///< Instead of throwing. Their results mean nothing.
  Index job_rows = 0;           ///< Of all the calls that this one is a part of, if that is known.

  [[nodiscard]] constexpr bool needs_distance() const {
    return log_density != nullptr || mahalanobis != nullptr;
  }

  /// Writes one element of a real-valued result, if that result is wanted.
  constexpr void store(void* result, Index offset, double value) const {
    if (result == nullptr) return;
    if (type == DataType::float32) {
      static_cast<float*>(result)[offset] = static_cast<float>(value);
    } else {
      static_cast<double*>(result)[offset] = value;
    }
  }
};

/// Replaces each wanted result's pointer with `replace(pointer, bytes a row)`.
template <class Replace>
ResultPointers mapped(ResultPointers results, Index classes, Replace replace) {
  const auto map = [&]<class T>(T*& pointer, Index row_bytes) {
    if (pointer == nullptr) return;
    void* replaced = replace(static_cast<std::byte*>(static_cast<void*>(pointer)), row_bytes);
    pointer = static_cast<T*>(replaced);
  };
  const Index real = size_of(results.type);
  const Index integer = sizeof(std::int32_t);
  map(results.labels, integer);
  map(results.top_classes, integer * results.top_k);
  map(results.proba, real * classes);
  map(results.log_proba, real * classes);
  map(results.top_proba, real * results.top_k);
  map(results.log_density, real);
  map(results.mahalanobis, real);
  map(results.risk, real);
  map(results.products, real * classes);
  return results;
}

inline ResultPointers from_row(const ResultPointers& results, Index row, Index classes) {
  return mapped(results, classes,
                [row](std::byte* pointer, Index row_bytes) { return pointer + row * row_bytes; });
}

template <Real T>
ResultPointers result_pointers(const OutputBuffers<T>& buffers) {
  const bool ranked = !buffers.top_classes.empty() || !buffers.top_proba.empty();
  return {.type = data_type_of<T>,
          .space = buffers.space,
          .top_k = ranked ? buffers.top_k : 0,
          .labels = in_place(buffers.labels),
          .top_classes = in_place(buffers.top_classes),
          .proba = in_place(buffers.proba),
          .log_proba = in_place(buffers.log_proba),
          .top_proba = in_place(buffers.top_proba),
          .log_density = in_place(buffers.log_density),
          .mahalanobis = in_place(buffers.mahalanobis),
          .risk = in_place(buffers.risk),
          .lists_bad_rows = buffers.bad_rows != nullptr};
}

}  // namespace batchbayes::detail
