#pragma once

#include <unordered_map>

#include "io/table_source.hpp"

namespace batchbayes::detail {

/// Finds columns by their exact name or, failing that, by their `folded_name`.
class ColumnFinder {
 public:
  explicit ColumnFinder(const TableSource& source);

  [[nodiscard]] bool has(std::string_view name) const;
  /// `role` says who asks for the column.
  [[nodiscard]] Index find(std::string_view name, std::string_view role) const;
  [[nodiscard]] std::vector<Index> find_all(const std::vector<std::string>& names,
                                            std::string_view role) const;
  /// None for the empty name.
  [[nodiscard]] std::optional<Index> find_optional(std::string_view name,
                                                   std::string_view role) const;

 private:
  [[nodiscard]] std::string listing() const;

  const TableSource& source_;
  std::unordered_multimap<std::string, Index> by_folded_name_;
};

}  // namespace batchbayes::detail
