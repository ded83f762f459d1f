// UTF-8 text: checking it, comparing it, and showing it safely.
#pragma once

#include <string>
#include <string_view>

namespace batchbayes::detail {

bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);

/// Without the spaces around it, non-breaking ones too.
std::string_view trimmed(std::string_view text);

/// With each accent joined to its letter (Unicode's NFC). What is not UTF-8 stays as it is.
std::string composed(std::string_view text);

/// Fit for a terminal: control codes, and bytes that are not UTF-8, are written as escapes.
std::string printable(std::string_view text);
/// The same, cut to a length that suits a message.
std::string excerpt(std::string_view text);

}  // namespace batchbayes::detail
