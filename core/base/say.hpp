// How the library words a `Diagnostic`.
#pragma once

#include <fmt/format.h>

#include <span>

#include <batchbayes/diagnostic.hpp>

namespace batchbayes {
namespace detail {

/// One argument of `say`: a diagnostic, or else a value for fmt.
struct SaidValue {
  const Diagnostic* diagnostic;
  std::function<std::string(std::string_view field)> format;
};

Diagnostic say_values(fmt::string_view pattern, std::span<const SaidValue> values);

template <class T>
SaidValue said(const T& value) {
  if constexpr (std::same_as<T, Diagnostic>) {
    return {&value, {}};
  } else {
    return {nullptr,
            [&](std::string_view field) { return fmt::format(fmt::runtime(field), value); }};
  }
}

}  // namespace detail

/// Like `fmt::format` without numbered fields. The pattern names an option as `[[ridge]]`, or with
/// a value as `[[ridge=0.1]]` or `[[ridge={}]]`. Arguments that are diagnostics keep their data.
template <class... Values>
Diagnostic say(fmt::format_string<const Values&...> pattern, const Values&... values) {
  return detail::say_values(pattern, std::vector<detail::SaidValue>{detail::said(values)...});
}

inline Diagnostic a_feature(std::string_view name) {
  return Diagnostic(Diagnostic::Piece{Diagnostic::Kind::feature, std::string(name)});
}

inline Diagnostic a_class(std::string_view name) {
  return Diagnostic(Diagnostic::Piece{Diagnostic::Kind::class_name, std::string(name)});
}

/// "a, b or c", without those that are empty or need an option that the caller lacks.
inline Diagnostic one_of(std::vector<Diagnostic> cures, std::string before_last = " or ") {
  return Diagnostic(Diagnostic::Piece{
      Diagnostic::Kind::alternatives, std::move(before_last), {}, std::move(cures)});
}

inline Diagnostic any_of_options(std::initializer_list<const char*> names) {
  std::vector<Diagnostic> cures;
  for (const char* name : names) cures.push_back(say("[[{}]]", name));
  return one_of(std::move(cures));
}

/// Nothing, for a caller that lacks one of its options.
inline Diagnostic if_offered(Diagnostic cure) { return one_of({std::move(cure)}, ""); }

inline Diagnostic about(Diagnostic::Topic topic, Diagnostic message) {
  message.topic = topic;
  return message;
}

}  // namespace batchbayes
