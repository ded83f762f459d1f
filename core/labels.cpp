#include "core/labels.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/bad_rows.hpp"

namespace batchbayes::detail {

std::optional<long double> label_number(std::string_view label) {
  if (label.starts_with('+')) label.remove_prefix(1);
  long double value = 0;
  const char* end = label.data() + label.size();
  const auto parsed = std::from_chars(label.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::vector<Index> class_order(std::span<const std::string> names) {
  std::vector<long double> numbers;
  for (const std::string& name : names) {
    if (const auto number = label_number(name)) numbers.push_back(*number);
  }
  if (numbers.size() != names.size()) numbers.assign(names.size(), 0);
  std::vector<Index> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) {
    return std::tie(numbers[a], names[a]) < std::tie(numbers[b], names[b]);
  });
  return order;
}

Dictionary::Dictionary(std::span<const std::string> names) {
  for (const std::string& name : names) add(name);
}

std::int32_t Dictionary::add(std::string_view name) {
  if (const auto known = find(name)) return *known;
  const auto code = static_cast<std::int32_t>(names_.size());
  code_of_.emplace(names_.emplace_back(name), code);
  return code;
}

std::optional<std::int32_t> Dictionary::find(std::string_view name) const {
  const auto found = code_of_.find(name);
  return found == code_of_.end() ? std::nullopt : std::optional(found->second);
}

void Dictionary::truncate(Index count) {
  for (; size() > count; names_.pop_back()) code_of_.erase(names_.back());
}

std::optional<std::int32_t> find_class(const Dictionary& classes, const std::string& label) {
  if (const auto found = classes.find(label)) return found;
  if (const auto number = label_number(label)) {
    for (std::int32_t k = 0; k < classes.size(); ++k) {
      if (label_number(classes.names()[k]) == number) return k;
    }
  }
  const std::string word = lower_case(label);
  for (std::int32_t k = 0; (word == "true" || word == "false") && k < classes.size(); ++k) {
    if (lower_case(classes.names()[k]) == word) return k;
  }
  return std::nullopt;
}

BatchLabels::BatchLabels(const LabelView& labels) {
  std::visit([this](const auto& values) { encode(values); }, labels.values);
}

template <class Label>
void BatchLabels::encode(std::span<const Label> labels) {
  std::unordered_map<Label, std::int32_t> code_of;
  own_codes_.resize(labels.size());
  for (Index row = 0; row < std::ssize(labels); ++row) {
    const auto [entry, is_new] =
        code_of.try_emplace(labels[row], static_cast<std::int32_t>(names_.size()));
    own_codes_[row] = entry->second;
    if (!is_new) continue;
    if constexpr (std::is_integral_v<Label>) {
      names_.emplace_back(std::to_string(labels[row]));
    } else {
      names_.emplace_back(labels[row]);
    }
  }
  codes_ = own_codes_;
}

void BatchLabels::encode(std::span<const std::int32_t> labels) {
  // Small non-negative labels, the usual kind, serve as their own codes.
  constexpr std::uint32_t small = 1 << 14;
  std::vector<char> used(small);
  for (const std::int32_t label : labels) {
    if (label < 0 || std::cmp_greater_equal(label, small)) return encode<std::int32_t>(labels);
    used[label] = 1;
  }
  for (std::uint32_t label = 0; label < small; ++label) {
    if (used[label] == 0) continue;
    names_.resize(label);
    names_.emplace_back(std::to_string(label));
  }
  codes_ = labels;
}

void BatchLabels::encode(const EncodedLabels& labels) {
  codes_ = labels.codes;
  space_ = labels.space;
  names_.assign(labels.names.begin(), labels.names.end());
  if (space_ == MemorySpace::device) return;
  for (Index row = 0; row < std::ssize(codes_); ++row) {
    check_label_code(row, codes_[row], std::ssize(names_));
  }
}

}  // namespace batchbayes::detail
