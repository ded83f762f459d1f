#include "core/labels.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/bad_rows.hpp"
#include "core/job_context.hpp"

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

BatchLabels::BatchLabels(const LabelView& labels, const JobContext* context) : context_(context) {
  std::visit([this](const auto& values) { encode(values); }, labels.values);
}

template <class Label>
void BatchLabels::encode(std::span<const Label> labels) {
  if constexpr (std::is_integral_v<Label>) {
    if (encode_small(labels)) return;
  }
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

template <std::integral Label>
bool BatchLabels::encode_small(std::span<const Label> labels) {
  constexpr std::int64_t small = 1 << 14;
  constexpr bool converts = !std::same_as<Label, std::int32_t>;
  constexpr Index least_rows = 1 << 16;
  // The last flag is for any other label.
  std::vector<std::atomic<bool>> used(small + 1);
  if (converts) own_codes_.resize(labels.size());
  const auto take = [labels, flags = used.data(), codes = own_codes_.data()](const auto& rows) {
    for (Index row = rows.begin(), end = rows.end(); row < end; ++row) {
      const auto code = std::min<std::uint64_t>(labels[row], small);
      // Reading first keeps the cache line shared.
      if (!flags[code].load(std::memory_order_relaxed)) flags[code] = true;
      if (converts) codes[row] = static_cast<std::int32_t>(code);
    }
  };
  const tbb::blocked_range<Index> all(0, std::ssize(labels), least_rows);
  if (context_ != nullptr && all.is_divisible()) {
    context_->run([&] { tbb::parallel_for(all, take); });
  } else {
    take(all);
  }
  if (used[small]) return false;
  for (std::int64_t label = 0; label < small; ++label) {
    if (!used[label]) continue;
    names_.resize(label);
    names_.emplace_back(std::to_string(label));
  }
  if constexpr (converts) {
    codes_ = own_codes_;
  } else {
    codes_ = labels;
  }
  return true;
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
