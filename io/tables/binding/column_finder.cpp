#include "io/tables/binding/column_finder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/say.hpp"
#include "io/files/text.hpp"

namespace batchbayes::detail {

ColumnFinder::ColumnFinder(const TableSource& source) : source_(source) {
  const std::vector<std::string>& names = source.column_names();
  if (!names.empty() && names[0] == "x0") first_number_ = 0;
  while (numbered_ < std::ssize(names) &&
         column_number(names[numbered_]) == first_number_ + numbered_)
    ++numbered_;
  for (Index j = numbered_; j < std::ssize(names); ++j)
    by_folded_name_.emplace(folded_name(names[j]), j);
}

std::optional<Index> ColumnFinder::numbered(std::string_view name) const {
  const Index column = column_number(name).value_or(-1) - first_number_;
  return column >= 0 && column < numbered_ ? std::optional(column) : std::nullopt;
}

bool ColumnFinder::has(std::string_view name) const {
  const std::string folded = folded_name(name);
  return numbered(folded) || by_folded_name_.contains(folded);
}

Index ColumnFinder::find(std::string_view name, const Diagnostic& role) const {
  if (const auto column = numbered(name); column && !by_folded_name_.contains(std::string(name)))
    return *column;
  std::vector<Index> alike;
  std::vector<Index> exact;
  const auto consider = [&](Index column) {
    (composed(trimmed(source_.column_names()[column])) == composed(trimmed(name)) ? exact : alike)
        .push_back(column);
  };
  const std::string folded = folded_name(name);
  if (const auto column = numbered(folded)) consider(*column);
  for (auto [entry, end] = by_folded_name_.equal_range(folded); entry != end; ++entry)
    consider(entry->second);
  std::vector<Index>& found = exact.empty() ? alike : exact;
  if (found.size() == 1) return found[0];
  if (found.empty()) {
    throw DataError(say("{} has no column '{}' ({}), only {}; {}", source_.name(),
                        a_feature(excerpt(name)), role, listing(),
                        source_.cure_for_missing_column()));
  }
  std::sort(found.begin(), found.end());
  throw DataError(fmt::format("{}: columns {} and {} are both called '{}'; rename one",
                              source_.name(), found[0] + 1, found[1] + 1, excerpt(name)));
}

std::vector<Index> ColumnFinder::find_all(const std::vector<std::string>& names,
                                          const Diagnostic& role) const {
  std::vector<Index> positions;
  positions.reserve(names.size());
  for (const std::string& name : names) positions.push_back(find(name, role));
  return positions;
}

std::optional<Index> ColumnFinder::find_optional(std::string_view name,
                                                 const Diagnostic& role) const {
  return name.empty() ? std::nullopt : std::optional(find(name, role));
}

std::string ColumnFinder::listing() const {
  constexpr std::size_t most = 12;
  const std::vector<std::string>& names = source_.column_names();
  std::string text;
  for (std::size_t j = 0; j < std::min(names.size(), most); ++j)
    text += fmt::format("{}'{}'", j == 0 ? "" : ", ", excerpt(names[j]));
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

std::vector<std::string> rejoined(const std::vector<std::string>& pieces,
                                  const std::function<bool(std::string_view)>& is_name) {
  constexpr std::size_t most_pieces = 16;
  if (std::ranges::all_of(pieces, is_name)) return pieces;
  std::vector<std::string> names;
  for (std::size_t first = 0, taken = 0; first < pieces.size(); first += taken) {
    std::string joined = names.emplace_back(pieces[first]);
    bool are_all_names = is_name(joined);
    taken = 1;
    for (std::size_t more = 1; more < most_pieces && first + more < pieces.size(); ++more) {
      joined.append(",").append(pieces[first + more]);
      are_all_names = are_all_names && is_name(pieces[first + more]);
      if (!are_all_names && is_name(joined))
        std::tie(names.back(), taken) = std::pair(joined, more + 1);
    }
  }
  return names;
}

}  // namespace batchbayes::detail
