#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <batchbayes/array.hpp>
#include <batchbayes/execution.hpp>
#include <batchbayes/model.hpp>

namespace batchbayes {

struct Sample {
  Index features = 0;
  /// Row-major. A categorical value is an index into `Model::categories()`.
  Array<double> values;
  Array<std::int32_t> labels;  ///< Indices into `Model::classes()`.
};

/// Draws labelled rows from a generative model: a class from the priors, then the features.
class Sampler {
 public:
  Sampler(Model model, std::uint64_t seed, const std::optional<std::string>& only_class = {},
          Execution execution = {});
  Sampler(Sampler&& other) noexcept;
  Sampler& operator=(Sampler&& other) noexcept;
  ~Sampler();

  /// Part of an endless table, in which a row depends only on the seed and its number.
  [[nodiscard]] Sample rows(Index first, Index count) const;
  [[nodiscard]] Backend backend() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace batchbayes
