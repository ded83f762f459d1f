#include "io/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <limits>

namespace batchbayes::detail {
namespace {

/// The length of the valid UTF-8 character at the start of `text`, or 0.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

std::optional<double> parse_plain_number(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  if (parsed.ptr != end || text.empty()) return std::nullopt;
  if (parsed.ec != std::errc::result_out_of_range) return value;
  // The wider type tells overflow, which becomes infinite, from underflow, which becomes 0.
  long double wide = 0;
  if (std::from_chars(text.data(), end, wide).ec != std::errc()) return std::nullopt;
  return static_cast<double>(wide);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto is_plain = [](char byte) { return byte > ' ' && byte < '\x7F'; };
  if (text.empty() || (is_plain(text.front()) && is_plain(text.back()))) return text;
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00A0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string folded_name(std::string_view name) {
  std::string folded;
  for (name = trimmed(name); !name.empty();) {
    const std::string_view rest =
        name.starts_with('_') || name.starts_with('\n') || name.starts_with('\r') ? name.substr(1)
                                                                                  : trimmed(name);
    const bool is_gap = rest.data() != name.data();
    if (!is_gap || !folded.ends_with(' ')) folded += is_gap ? ' ' : name[0];
    name = is_gap ? rest : name.substr(1);
  }
  return lower_case(folded);
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

bool is_mostly_utf8(std::string_view text) {
  constexpr std::size_t longest_character = 4;
  const bool may_be_cut = text.size() > 1024;
  Index balance = 0;
  while (text.size() >= (may_be_cut ? longest_character : 1)) {
    const std::size_t length = character_length(text);
    balance += length == 0 ? -1 : length > 1 ? 1 : 0;
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return balance >= 0;
}

std::optional<double> parse_cell(std::string_view text) {
  if (const auto number = parse_plain_number(text)) return number;
  text = trimmed(text);
  for (const std::string_view sign : {"+", "\u2212"}) {
    if (!text.starts_with(sign) || text.substr(sign.size()).starts_with('-')) continue;
    const auto magnitude = parse_plain_number(text.substr(sign.size()));
    return magnitude && sign != "+" ? std::optional(-*magnitude) : magnitude;
  }
  if (const auto number = parse_plain_number(text)) return number;
  const std::string word = lower_case(text);
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  constexpr std::array missing{"",     "na",   "n/a",  "n.a.", "#n/a", "#na",
                               "<na>", "null", "none", "?",    ".",    "\\n"};
  if (std::find(missing.begin(), missing.end(), word) == missing.end()) return std::nullopt;
  return std::numeric_limits<double>::quiet_NaN();
}

namespace {

std::string escaped(std::string_view text, std::size_t longest) {
  std::string shown;
  while (!text.empty() && shown.size() < longest) {
    const std::size_t length = character_length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    const bool is_plain = length > 0 && byte >= ' ' && byte != 0x7F;
    shown += is_plain ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", byte);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text.empty() ? shown : shown + "...";
}

}  // namespace

std::string excerpt(std::string_view text) { return escaped(text, 60); }

std::string printable(std::string_view text) { return escaped(text, std::string::npos); }

}  // namespace batchbayes::detail
