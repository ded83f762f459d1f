#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <batchbayes/array.hpp>
#include <batchbayes/views.hpp>

namespace batchbayes::detail {

class JobContext;

/// The value of a label that is a finite number. A long double holds any 64-bit integer exactly.
std::optional<long double> label_number(std::string_view label);

/// ASCII letters in lower case.
std::string lower_case(std::string_view text);

/// The indices of `names` in class order.
std::vector<Index> class_order(std::span<const std::string> names);

/// Numbers names in the order of their first appearance.
class Dictionary {
 public:
  Dictionary() = default;
  explicit Dictionary(std::span<const std::string> names);

  std::int32_t add(std::string_view name);
  [[nodiscard]] std::optional<std::int32_t> find(std::string_view name) const;
  /// Forgets all but the first `count` names.
  void truncate(Index count);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] Index size() const { return std::ssize(names_); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::vector<std::string> names_;
  std::unordered_map<std::string, std::int32_t, Hash, std::equal_to<>> code_of_;
};

/// By its text, or failing that by its value, so that "1.0" finds the class "1" and "TRUE" finds
/// "True".
std::optional<std::int32_t> find_class(const Dictionary& classes, const std::string& label);

/// A batch's labels as codes into a short table, so that no later step handles text.
class BatchLabels {
 public:
  /// Host codes are checked here; device codes are left to the backend. With a context, its threads
  /// share the work.
  explicit BatchLabels(const LabelView& labels, const JobContext* context = nullptr);
  BatchLabels(const BatchLabels&) = delete;
  BatchLabels& operator=(const BatchLabels&) = delete;

  [[nodiscard]] std::span<const std::int32_t> codes() const { return codes_; }
  [[nodiscard]] MemorySpace space() const { return space_; }
  /// The name behind each code; none for a code that is not in use.
  [[nodiscard]] const std::vector<std::optional<std::string>>& names() const { return names_; }

 private:
  void encode(const EncodedLabels& labels);
  template <class Label>
  void encode(std::span<const Label> labels);
  /// Small non-negative integers, the usual labels, serve as their own codes. False for others.
  template <std::integral Label>
  bool encode_small(std::span<const Label> labels);

  const JobContext* context_;
  std::span<const std::int32_t> codes_;
  MemorySpace space_ = MemorySpace::host;
  std::vector<std::optional<std::string>> names_;
  Array<std::int32_t> own_codes_;
};

}  // namespace batchbayes::detail
