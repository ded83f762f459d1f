// The one rule for whether a name means a column.
#pragma once

#include <unordered_map>

#include "io/tables/table_source.hpp"

namespace batchbayes::detail {

/// Finds columns by their exact name or, failing that, by their `folded_name`.
class ColumnFinder {
 public:
  explicit ColumnFinder(const TableSource& source);

  [[nodiscard]] bool has(std::string_view name) const;
  /// `role` says who asks for the column.
  [[nodiscard]] Index find(std::string_view name, const Diagnostic& role) const;
  [[nodiscard]] std::vector<Index> find_all(const std::vector<std::string>& names,
                                            const Diagnostic& role) const;
  /// None for the empty name.
  [[nodiscard]] std::optional<Index> find_optional(std::string_view name,
                                                   const Diagnostic& role) const;

 private:
  [[nodiscard]] std::optional<Index> numbered(std::string_view name) const;
  [[nodiscard]] std::string listing() const;

  const TableSource& source_;
  /// The columns from the first on that are called x1, x2, ... There may be millions, so they are
  /// found by their number and are not in the map.
  Index first_number_ = 1;
  Index numbered_ = 0;
  std::unordered_multimap<std::string, Index> by_folded_name_;
};

/// A list of names on a command line is split at commas. This joins neighbours again where they are
/// not all names, but are one together.
std::vector<std::string> rejoined(const std::vector<std::string>& pieces,
                                  const std::function<bool(std::string_view)>& is_name);

}  // namespace batchbayes::detail
