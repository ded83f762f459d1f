#include "io/tables/libsvm/svm_lines.hpp"

#include <algorithm>
#include <charconv>

#include <batchbayes/limits.hpp>

#include "core/base/say.hpp"
#include "io/files/text.hpp"

namespace batchbayes::detail {
namespace {

std::string_view take_word(std::string_view& rest) {
  constexpr std::string_view spaces = " \t\r";
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(spaces)));
  const std::string_view word = rest.substr(0, rest.find_first_of(spaces));
  rest.remove_prefix(word.size());
  return word;
}

std::optional<Index> base_in_comments(std::string_view text) {
  std::size_t end = 0;
  while (end < text.size() && text[end] == '#')
    end = text.find_first_not_of("\r\n", text.find_first_of("\r\n", end));
  const std::string comments = lower_case(text.substr(0, end));
  const std::size_t zero = std::min(comments.find("zero-based"), comments.find(" 0-based"));
  const std::size_t one = std::min(comments.find("one-based"), comments.find(" 1-based"));
  return zero == one ? std::nullopt : std::optional<Index>(zero < one ? 0 : 1);
}

}  // namespace

SvmLines::SvmLines(InputFile file, const ReadOptions& options)
    : records_({std::move(file), options.csv.encoding, options.on_warning}),
      stated_base_(options.index_base ? options.index_base : base_in_comments(records_.text())) {
  if (stated_base_ && stated_base_ != 0 && stated_base_ != 1)
    throw UsageError(say("[[index_base]] is the first index of LIBSVM files; give 0 or 1"));
}

bool SvmLines::next() {
  for (;;) {
    records_.forget();
    const auto record = records_.next();
    if (!record) return false;
    line_ = record->line;
    std::string_view rest = records_.text(*record);
    rest = rest.substr(0, rest.find('#'));
    label_ = {};
    entries_.clear();
    problem_.clear();
    for (std::string_view word; problem_.empty() && !(word = take_word(rest)).empty();)
      read_word(word);
    if (label_.empty() && entries_.empty() && problem_.empty()) continue;
    std::sort(entries_.begin(), entries_.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    const auto twice =
        std::adjacent_find(entries_.begin(), entries_.end(),
                           [](const auto& a, const auto& b) { return a.first == b.first; });
    if (twice != entries_.end())
      problem_ = fmt::format("index {} is there twice; sum or remove one", twice->first);
    if (!problem_.empty()) entries_.clear();
    return true;
  }
}

void SvmLines::read_word(std::string_view word) {
  const std::size_t colon = word.find(':');
  if (colon == std::string_view::npos && label_.empty() && entries_.empty()) {
    if (word.find(',') != std::string_view::npos)
      problem_ = "the row has several labels, or the file is CSV; give each row one class";
    label_ = word.starts_with('+') && label_number(word) ? word.substr(1) : word;
    return;
  }
  if (word.starts_with("qid:")) return;
  Index index = -1;
  const bool paired =
      colon != std::string_view::npos && colon + 1 < word.size() &&
      std::from_chars(word.data(), word.data() + colon, index).ptr == word.data() + colon;
  const auto value = paired ? parse_cell(word.substr(colon + 1)) : std::nullopt;
  if (!value || index < 0 || index > limits::sparse_index) {
    problem_ = fmt::format("'{}' is not index:value with an index from 0 to {}; correct it",
                           excerpt(word), limits::sparse_index);
  }
  entries_.emplace_back(index, value.value_or(0));
}

}  // namespace batchbayes::detail
