#include "io/files/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <limits>

#include "core/base/say.hpp"

namespace batchbayes::detail {
namespace {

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
  return lower_case(composed(folded));
}

Recoder::Recoder(const std::string& to, const std::string& from)
    : state_(iconv_open(to.c_str(), from.c_str()), iconv_close) {
  if (reinterpret_cast<std::intptr_t>(state_.get()) != -1) return;
  std::ignore = state_.release();
  throw UsageError(
      say("the encoding '{}' is not known; give [[encoding]] one that `iconv -l` lists, such as "
          "windows-1252",
          from));
}

bool Recoder::append(std::string_view& bytes, Array<char>& text) {
  char* from = const_cast<char*>(bytes.data());  // iconv only reads it.
  std::size_t left = bytes.size();
  // No character grows more than fourfold.
  std::size_t room = 4 * left;
  text.resize(text.size() + room);
  char* to = text.data() + text.size() - room;
  const bool is_valid =
      left == 0 || iconv(state_.get(), &from, &left, &to, &room) != static_cast<std::size_t>(-1) ||
      errno == EINVAL;
  text.resize(text.size() - room);
  bytes.remove_prefix(bytes.size() - left);
  return is_valid;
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

}  // namespace batchbayes::detail
