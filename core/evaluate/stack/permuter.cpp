#include "core/evaluate/stack/permuter.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/base/random.hpp"

namespace batchbayes::detail {
namespace {

/// Each row's test fold, if labels are to stay within those. That keeps stratified folds so.
std::vector<Index> binding_folds(const StackLabels& labels, const StackOptions& how) {
  std::vector<Index> fold_of(labels.of_rows.size(), -1);
  for (Index fold = 0; fold < std::ssize(how.splits); ++fold) {
    const std::vector<Index>& test = how.splits[fold].test;
    if (!are_mixed(test, labels.of_rows) ||
        std::ranges::any_of(test, [&](Index row) { return fold_of[row] >= 0; }))
      return std::vector<Index>(fold_of.size());
    for (const Index row : test) fold_of[row] = fold;
  }
  return fold_of;
}

}  // namespace

bool are_mixed(std::span<const Index> rows, std::span<const std::int32_t> classes) {
  return std::ranges::any_of(rows, [&](Index row) { return classes[row] != classes[rows[0]]; });
}

Permuter::Permuter(const StackLabels& labels, const StackOptions& how)
    : seed_(how.seed), leader_of_(labels.of_rows.size()) {
  const auto group_of = [&](Index row) { return how.groups.empty() ? 0 : how.groups[row]; };
  std::map<Index, std::vector<Index>> members;
  for (Index row = 0; row < std::ssize(leader_of_); ++row) members[group_of(row)].push_back(row);
  const bool moves_groups = std::ranges::none_of(
      members, [&](const auto& group) { return are_mixed(group.second, labels.of_rows); });
  const std::vector<Index> fold_of = binding_folds(labels, how);
  std::map<std::pair<Index, Index>, std::vector<Index>> strata;
  for (Index row = 0; row < std::ssize(leader_of_); ++row) {
    leader_of_[row] = moves_groups ? members[group_of(row)][0] : row;
    if (leader_of_[row] == row)
      strata[{fold_of[row], moves_groups ? 0 : group_of(row)}].push_back(row);
  }
  for (auto& [key, leaders] : strata) strata_.push_back(std::move(leaders));
}

std::vector<Index> Permuter::sources(Index number) const {
  RandomStream random(seed_, number);
  std::vector<Index> sources(leader_of_.size());
  std::iota(sources.begin(), sources.end(), 0);
  for (const std::vector<Index>& leaders : strata_) {
    for (Index left = std::ssize(leaders); left > 1; --left)
      std::swap(sources[leaders[left - 1]],
                sources[leaders[static_cast<Index>(random.uniform() * static_cast<double>(left))]]);
  }
  for (Index row = 0; row < std::ssize(sources); ++row) sources[row] = sources[leader_of_[row]];
  return sources;
}

}  // namespace batchbayes::detail
