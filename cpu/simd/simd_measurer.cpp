// Memory is the limit here, so the loops are left to the compiler.
#include <tbb/parallel_for.h>

#include <cmath>

#include <batchbayes/array.hpp>

#include "core/rows/row_length.hpp"
#include "core/rows/values.hpp"
#include "cpu/simd/simd_backend.hpp"

namespace batchbayes::detail {
namespace {

void scale_to_unit_length(std::span<double> row) {
  double square = dot(row, row);
  if (!(square > 0x1p-800 && square < 0x1p800)) {
    double largest = 0;
    for (const double value : row) largest = std::max(largest, std::abs(value));
    if (!is_scalable(largest)) return;
    multiply(row, length_prescale(largest));
    square = 0;
    for (const double value : row) square += std::isnan(value) ? 0 : value * value;
  }
  multiply(row, 1 / std::sqrt(square));
}

class SimdMeasurer final : public RowMeasurer {
 public:
  MatrixView unit_rows(const MatrixView& x) override {
    values_.resize(x.rows * x.columns);
    tbb::parallel_for(Index{0}, x.rows, [&](Index row) {
      const auto values = std::span(values_).subspan(row * x.columns, x.columns);
      read_row(x, row, values.data());
      scale_to_unit_length(values);
    });
    return {values_, x.columns};
  }

  std::vector<double> own_distances(const LabelledBatch& batch, const std::vector<double>& means,
                                    const std::vector<double>& scales) override {
    const Index features = batch.x.columns;
    std::vector<double> squares(batch.x.rows);
    tbb::parallel_for(tbb::blocked_range<Index>(0, batch.x.rows), [&](const auto& rows) {
      std::vector<double> values(features);
      for (Index row = rows.begin(); row < rows.end(); ++row) {
        const Index own = batch.class_of(row) * features;
        read_row(batch.x, row, values.data());
        for (Index j = 0; j < features; ++j)
          values[j] = (values[j] - means[own + j]) * scales[own + j];
        squares[row] = dot(values, values);
      }
    });
    return squares;
  }

 private:
  Array<double> values_;
};

}  // namespace

std::unique_ptr<RowMeasurer> make_simd_measurer() { return std::make_unique<SimdMeasurer>(); }

}  // namespace batchbayes::detail
