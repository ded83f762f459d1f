#include <algorithm>

#include <batchbayes/execution.hpp>

#include "core/base/say.hpp"
#include "core/base/unicode.hpp"

namespace batchbayes {
namespace {

std::string plain_spelling(const std::string& name, const std::string& value) {
  return value.empty() ? name : name + "=" + value;
}

std::string spell_alternatives(const Diagnostic::Piece& piece, const Diagnostic::Speller& spell) {
  // Unicode sets this aside for a program's own use. It shows through cures within cures.
  const std::string lacking = "\uFDD0";
  const auto marking = [&](const std::string& name, const std::string& value) {
    return spell(name, value).value_or(lacking);
  };
  std::vector<std::string> all;
  std::vector<std::string> offered;
  for (const Diagnostic& cure : piece.alternatives) {
    if (cure.empty()) continue;
    all.push_back(cure.spelled(spell));
    if (cure.spelled(marking).find(lacking) == std::string::npos) offered.push_back(all.back());
  }
  const bool may_be_empty = piece.text.empty();
  const std::vector<std::string>& cures = offered.empty() && !may_be_empty ? all : offered;
  std::string text;
  for (std::size_t i = 0; i < cures.size(); ++i)
    text += (i == 0 ? "" : i + 1 == cures.size() ? piece.text : ", ") + cures[i];
  return text;
}

}  // namespace

Diagnostic::Diagnostic(Piece piece) : pieces_{std::move(piece)} { assign(spelled(plain_spelling)); }

void Diagnostic::add(const Diagnostic& more) {
  append(std::string_view(more));
  pieces_.insert(pieces_.end(), more.pieces_.begin(), more.pieces_.end());
  if (more.topic != Topic::other) topic = more.topic;
}

std::string Diagnostic::spelled(const Speller& spell) const {
  std::string text;
  for (const Piece& piece : pieces_) {
    if (piece.kind == Kind::option) {
      text += spell(piece.text, piece.value).value_or(plain_spelling(piece.text, piece.value));
    } else {
      text += piece.kind == Kind::alternatives ? spell_alternatives(piece, spell) : piece.text;
    }
  }
  return detail::printable(text);
}

std::vector<std::string> Diagnostic::names(Kind kind) const {
  std::vector<std::string> found;
  for (const Piece& piece : pieces_) {
    if (piece.kind == kind) found.push_back(piece.text);
    for (const Diagnostic& cure : piece.alternatives)
      std::ranges::copy(cure.names(kind), std::back_inserter(found));
  }
  return found;
}

Diagnostic detail::say_values(fmt::string_view pattern, std::span<const SaidValue> values) {
  const auto filled = [&values](std::string_view text) {
    Diagnostic message;
    for (std::size_t open = 0; (open = text.find('{')) != std::string_view::npos;) {
      const std::string_view field = text.substr(open, text.find('}', open) + 1 - open);
      message.add(std::string(text.substr(0, open)));
      message.add(values[0].format ? Diagnostic(values[0].format(field)) : *values[0].diagnostic);
      values = values.subspan(1);
      text.remove_prefix(open + field.size());
    }
    message.add(std::string(text));
    return message;
  };
  Diagnostic message;
  std::string_view rest(pattern.data(), pattern.size());
  for (std::size_t open = 0; (open = rest.find("[[")) != std::string_view::npos;) {
    const std::string_view option = rest.substr(open + 2, rest.find("]]") - open - 2);
    const std::size_t equals = option.find('=');
    const auto text = [&](std::string_view part) { return filled(part).spelled(plain_spelling); };
    message.add(filled(rest.substr(0, open)));
    Diagnostic::Piece piece{Diagnostic::Kind::option, text(option.substr(0, equals))};
    if (equals != std::string_view::npos) piece.value = text(option.substr(equals + 1));
    message.add(Diagnostic(std::move(piece)));
    rest.remove_prefix(open + option.size() + 4);
  }
  message.add(filled(rest));
  return message;
}

void warn(const WarningHandler& handler, const Diagnostic& message) {
  if (handler) return handler(message);
  fmt::print(stderr, "batchbayes: warning: {}\n", std::string_view(message));
}

}  // namespace batchbayes
