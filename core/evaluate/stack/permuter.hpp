// The permutations of a stack's labels, as `stack_permutation` describes them.
#pragma once

#include "core/evaluate/stack/design.hpp"

namespace batchbayes::detail {

class Permuter {
 public:
  Permuter(const StackLabels& labels, const StackOptions& how);

  /// For each row, the row whose label it takes. It depends on the seed and the number alone.
  [[nodiscard]] std::vector<Index> sources(Index number) const;

 private:
  std::uint64_t seed_;
  /// For each row, the first of the rows that change their label together.
  std::vector<Index> leader_of_;
  std::vector<std::vector<Index>> strata_;  ///< Leaders that trade labels with each other.
};

/// Whether these rows have more than one class.
bool are_mixed(std::span<const Index> rows, std::span<const std::int32_t> classes);

}  // namespace batchbayes::detail
