#include "core/statistics/categories.hpp"

#include <fmt/core.h>

#include <cmath>

#include <batchbayes/limits.hpp>

#include "core/base/say.hpp"
#include "core/rows/bad_rows.hpp"
#include "core/rows/labels.hpp"

namespace batchbayes::detail {
namespace {

constexpr double small_integers = 4096;
static_assert(limits::categories < 1 << 24, "category numbers pass through float32");

bool is_text(const MatrixView& x, Index column) {
  return !x.categories.empty() && !x.categories[column].empty();
}

}  // namespace

std::string category_name(const MatrixView& x, const UnknownCategory& category) {
  const Index row = category.cell / x.columns;
  const Index column = category.cell % x.columns;
  const double value = category.value;
  if (is_text(x, column)) {
    const std::vector<std::string>& names = x.categories[column];
    if (value >= 0 && value < static_cast<double>(names.size()) && value == std::floor(value)) {
      return names[static_cast<std::size_t>(value)];
    }
    throw BadRowError(row, column,
                      fmt::format("the code {} has no category name; codes run from 0 to {}", value,
                                  names.size() - 1));
  }
  if (is_usable_value(value, false) && std::abs(value) >= 0x1p53) {
    throw BadRowError(row, column,
                      fmt::format("the category {} is too large to be told from its neighbours as "
                                  "a float; give the column as text",
                                  value));
  }
  if (is_usable_value(value, false) && value == std::floor(value)) return name_of(value);
  throw BadRowError(row, column,
                    fmt::format("the category {} is not a whole number; bin the feature, or "
                                "use naive-bayes and leave it Gaussian",
                                value));
}

std::int32_t CategoryIndex::Feature::find(std::string_view name) const {
  auto place = names.find(name);
  // A flag is true in one format and 1 in another.
  if (const auto flag = place ? "" : as_other_flag(value_key(name)); !flag.empty())
    place = names.find(flag);
  return place ? numbers[*place] : unknown_category;
}

void CategoryIndex::Feature::add_integer(double value, std::int32_t number, bool is_its_own_name) {
  const bool is_small = value >= 0 && value < small_integers;
  const auto place = static_cast<std::size_t>(is_small ? value : 0);
  if (is_small && place >= by_small_integer.size())
    by_small_integer.resize(place + 1, unknown_category);
  std::int32_t& entry = is_small
                            ? by_small_integer[place]
                            : by_other_integer.try_emplace(value, unknown_category).first->second;
  if (entry == unknown_category || is_its_own_name) entry = number;
}

std::int32_t CategoryIndex::add(Index feature, const std::string& name, bool as_spelled) {
  Feature& known = by_feature_[feature];
  if (std::ssize(all_) >= limits::categories && !known.names.find(name)) {
    throw DataError(
        say("there are over {} categories, which is the limit; leave columns of ids out{}",
            limits::categories, if_offered(say(" with [[ignore]]"))));
  }
  const std::int32_t place = as_spelled ? known.names.add_as_spelled(name) : known.names.add(name);
  if (place < std::ssize(known.numbers)) return known.numbers[place];
  const auto number = known.numbers.emplace_back(static_cast<std::int32_t>(all_.size()));
  all_.push_back({feature, name});
  std::string key = value_key(name);
  if (key == "True" || key == "False") key = as_other_flag(key);
  const auto value = static_cast<double>(label_number(key).value_or(0.5));
  if (value == std::floor(value) && name_of(value) == key)
    known.add_integer(value, number, key == name);
  return number;
}

CategoryTables CategoryIndex::tables(const MatrixView& x,
                                     std::span<const std::int32_t> columns) const {
  CategoryTables tables{.sizes = std::vector<std::int32_t>(x.columns, -1), .other_starts = {0}};
  for (const std::int32_t j : columns) tables.sizes[j] = 0;
  const Feature none;
  for (Index j = 0; j < x.columns; ++j) {
    const Feature& known = by_feature_.contains(j) ? by_feature_.at(j) : none;
    tables.starts.push_back(static_cast<std::int32_t>(tables.numbers.size()));
    if (is_text(x, j)) {
      for (const std::string& name : x.categories[j])
        tables.numbers.push_back(static_cast<float>(known.find(name)));
    } else {
      tables.numbers.insert(tables.numbers.end(), known.by_small_integer.begin(),
                            known.by_small_integer.end());
      for (const auto& [value, number] : known.by_other_integer) {
        tables.other_values.push_back(value);
        tables.other_numbers.push_back(static_cast<float>(number));
      }
    }
    if (tables.sizes[j] == 0)
      tables.sizes[j] = static_cast<std::int32_t>(tables.numbers.size()) - tables.starts[j];
    tables.other_starts.push_back(static_cast<std::int32_t>(tables.other_values.size()));
  }
  // Vector lanes that miss still read the first entry.
  tables.numbers.push_back(unknown_category);
  return tables;
}

void check_no_categories(const MatrixView& x, std::span<const std::string> features,
                         std::span<const std::int32_t> allowed) {
  for (Index j = 0; j < std::ssize(x.categories); ++j) {
    if (!is_text(x, j) || std::binary_search(allowed.begin(), allowed.end(), j)) continue;
    throw DataError(
        say("feature '{}' holds text where the model needs numbers; fit with it as a categorical "
            "feature{}",
            a_feature(features[j]), if_offered(say(", by [[categorical]]"))));
  }
}

}  // namespace batchbayes::detail
