#pragma once

#include <batchbayes/views.hpp>

/// Input beyond these is refused before memory is set aside for it.
namespace batchbayes::limits {

inline constexpr Index columns = 2'000'000;
inline constexpr Index sparse_index = 10'000'000;
inline constexpr Index classes = 100'000;
inline constexpr Index logistic_classes = 10'000;
/// Of all features together.
inline constexpr Index categories = 4'000'000;
/// Of a row of a text file, the header too.
inline constexpr Index line_bytes = Index{64} << 20;
inline constexpr Index npy_header_bytes = Index{1} << 20;
/// Of a model or statistics file. The safetensors format sets it.
inline constexpr Index model_header_bytes = 100'000'000;

}  // namespace batchbayes::limits
