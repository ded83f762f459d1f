// Lists, structs and maps as JSON, for outputs that hold only text.
#include <nlohmann/json.hpp>

#include "io/files/text.hpp"
#include "io/tables/arrow/arrow_column.hpp"

namespace batchbayes::detail {
namespace {

std::string json_string(std::string_view text) {
  return nlohmann::json(is_utf8(text) ? std::string(text) : printable(text)).dump();
}

/// `text` is that of a single value. JSON has no NaN or infinity.
std::string json_value(std::string_view text, bool is_number) {
  if (!is_number) return json_string(text);
  if (text == "True" || text == "False") return lower_case(text);
  return label_number(text) ? std::string(text) : "null";
}

}  // namespace

bool ArrowColumn::has_json() const {
  return type_.dictionary == nullptr && (type().is_list || format() == "+s" || format() == "+m");
}

TextColumn ArrowColumn::to_json() const {
  TextColumn json;
  const auto add_each = [&](auto value) {
    for (Index row = 0; row < size(); ++row) json.push_back(is_null(row) ? "null" : value(row));
    return std::move(json);
  };
  const auto enclosed = [](const char* brackets, Index first, Index end, auto item) {
    std::string text(1, brackets[0]);
    for (Index at = first; at < end; ++at) text.append(at == first ? "" : ",").append(item(at));
    return text + brackets[1];
  };
  if (size() == 0) return json;
  if (!has_json()) {
    const TextColumn text = to_text();
    const bool is_number = type().kind == ColumnType::Kind::numbers;
    return add_each([&](Index row) { return json_value(text[row], is_number); });
  }
  if (format() == "+s") {
    std::vector<TextColumn> fields;
    fields.reserve(width());
    for (Index j = 0; j < width(); ++j) fields.push_back(field(j).to_json());
    return add_each([&](Index row) {
      return enclosed("{}", 0, width(), [&](Index j) {
        return json_string(child(j).name()).append(":").append(fields[j][row]);
      });
    });
  }
  const Index first = list_start(0);
  const ArrowColumn items = elements().slice(first, list_start(size()) - first);
  const bool is_map = format() == "+m";
  const TextColumn keys = is_map ? items.field(0).to_text() : TextColumn();
  const TextColumn values = (is_map ? items.field(1) : items).to_json();
  return add_each([&](Index row) {
    return enclosed(
        is_map ? "{}" : "[]", list_start(row) - first, list_start(row + 1) - first,
        [&](Index at) { return (is_map ? json_string(keys[at]) + ":" : "").append(values[at]); });
  });
}

}  // namespace batchbayes::detail
