#include "flags.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace batchbayes::cli {

std::string flag_of(std::string_view name) {
  std::string flag = (name.size() == 1 ? "-" : "--") + std::string(name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string help_of(const Option& option) {
  std::string help(option.help);
  if (option.range == Option::Range::share) help += "; 0 to 1";
  const OptionValue usual = option.field.get ? option.field.get() : OptionValue();
  if (option.field.type != OptionField::Type::flag && usual != OptionValue() &&
      help.find("efault") == std::string::npos) {
    const auto text = option_as<std::string>(option.name, usual);
    if (!text.empty() && text != "0") help += "; default: " + text;
  }
  return option.applies_to != nullptr ? fmt::format("{} ({})", help, model_names(option.applies_to))
                                      : help;
}

std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  for (std::string_view rest = list; !rest.empty();) {
    const std::size_t closing =
        rest.starts_with('"')
            ? std::min(rest.find("\",", 1), rest.ends_with('"') ? rest.size() - 1 : rest.npos)
            : rest.npos;
    const bool is_quoted = closing != rest.npos && rest.substr(0, closing).find(',') != rest.npos;
    const std::size_t end = is_quoted ? closing + 1 : std::min(rest.find(','), rest.size());
    if (end > 0) items.emplace_back(is_quoted ? rest.substr(1, closing - 1) : rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  if (list.empty()) items.emplace_back();
  return items;
}

std::string with_flags(const Diagnostic& message) {
  return message.spelled([](const std::string& name, const std::string& value) {
    std::string flag = flag_of(name == "output" ? "o" : name);
    if (value.empty()) return flag;
    const bool names_a_column = name == "ignore" || name == "categorical";
    return names_a_column ? fmt::format("{} '{}'", flag, value) : fmt::format("{} {}", flag, value);
  });
}

}  // namespace batchbayes::cli
