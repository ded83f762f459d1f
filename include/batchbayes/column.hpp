#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <batchbayes/views.hpp>

namespace batchbayes {

class Column;
class TextColumn;
using SharedColumn = std::shared_ptr<const Column>;

/// Values on their way from an input to an output, in the input's own type.
class Column {
 public:
  enum class Kind { integer, real, other };

  virtual ~Column();
  [[nodiscard]] virtual Index size() const = 0;
  [[nodiscard]] virtual Kind kind() const { return Kind::other; }
  /// Exact. A missing value is empty.
  [[nodiscard]] virtual TextColumn to_text() const = 0;
  /// Empty unless the kind is `real`.
  [[nodiscard]] virtual std::vector<double> to_reals() const { return {}; }
  [[nodiscard]] virtual SharedColumn take(std::span<const Index> rows) const = 0;
};

class TextColumn final : public Column {
 public:
  void push_back(std::string_view text) {
    bytes_ += text;
    starts_.push_back(std::ssize(bytes_));
  }
  void append(const TextColumn& other);

  std::string_view operator[](Index row) const {
    return {bytes_.data() + starts_[row], bytes_.data() + starts_[row + 1]};
  }

  [[nodiscard]] Index size() const override { return std::ssize(starts_) - 1; }
  [[nodiscard]] TextColumn to_text() const override { return *this; }
  [[nodiscard]] SharedColumn take(std::span<const Index> rows) const override;

 private:
  std::string bytes_;
  std::vector<Index> starts_{0};
};

}  // namespace batchbayes
