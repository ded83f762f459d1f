#include <limits>

#include "cpu/reference/reference_backend.hpp"

namespace batchbayes::detail {
namespace {

class ReferenceEncoder final : public CategoryEncoder {
 public:
  EncodedRows encode(const MatrixView& x, const WeightView& weights,
                     const CategoryTables& tables) override {
    const CategoryFinder finder = tables.finder(in_place);
    values_.resize(x.rows * x.columns);
    EncodedRows encoded{{values_, x.columns}, {}};
    for (Index cell = 0; cell < std::ssize(values_); ++cell) {
      const Index row = cell / x.columns;
      const Index j = cell % x.columns;
      values_[cell] = x.at(row, j);
      if (!finder.is_categorical(j)) continue;
      values_[cell] = finder.number_of(j, values_[cell]);
      if (values_[cell] != unknown_category) continue;
      values_[cell] = std::numeric_limits<double>::quiet_NaN();
      if (weights.values.empty() || weights.values[row] > 0)
        encoded.unknown.push_back({cell, x.at(row, j)});
    }
    return encoded;
  }

 private:
  std::vector<double> values_;
};

}  // namespace

std::unique_ptr<CategoryEncoder> make_reference_encoder() {
  return std::make_unique<ReferenceEncoder>();
}

}  // namespace batchbayes::detail
