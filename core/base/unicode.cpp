#include "core/base/unicode.hpp"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace batchbayes::detail {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Moves past the first character and returns it, or past one invalid byte and returns -1.
utf8proc_int32_t take_character(std::string_view& text) {
  utf8proc_int32_t character = -1;
  const auto length = utf8proc_iterate(bytes_of(text), std::ssize(text), &character);
  text.remove_prefix(length > 0 ? length : 1);
  return length > 0 ? character : -1;
}

bool steers_terminal(utf8proc_int32_t character) {
  const bool sets_direction =
      (character >= 0x202A && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
  return sets_direction || utf8proc_category(character) == UTF8PROC_CATEGORY_CC;
}

std::string escaped(std::string_view text, std::size_t longest) {
  std::string shown;
  while (!text.empty() && shown.size() < longest) {
    const char* start = text.data();
    const utf8proc_int32_t character = take_character(text);
    if (character >= 0 && !steers_terminal(character)) {
      shown.append(start, text.data());
    } else if (character < 0x80) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(*start));
    } else {
      shown += fmt::format("\\u{:04x}", character);
    }
  }
  return text.empty() ? shown : shown + "...";
}

}  // namespace

bool is_ascii(std::string_view text) {
  char bits = 0;
  for (const char byte : text) bits = static_cast<char>(bits | byte);
  return (bits & 0x80) == 0;
}

bool is_utf8(std::string_view text) {
  if (is_ascii(text)) return true;
  while (!text.empty()) {
    if (take_character(text) < 0) return false;
  }
  return true;
}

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

std::string composed(std::string_view text) {
  if (is_ascii(text)) return std::string(text);
  utf8proc_uint8_t* result = nullptr;
  const auto length = utf8proc_map(bytes_of(text), std::ssize(text), &result, UTF8PROC_COMPOSE);
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  return length < 0 ? std::string(text) : std::string(result, result + length);
}

std::string printable(std::string_view text) {
  const bool is_plain =
      std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
  return is_plain ? std::string(text) : escaped(text, std::string::npos);
}

std::string excerpt(std::string_view text) { return escaped(text, 60); }

}  // namespace batchbayes::detail
