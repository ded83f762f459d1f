#include "cpu/simd/pivot_sums.hpp"

#include "core/base/finite.hpp"
#include "core/rows/values.hpp"

namespace batchbayes::detail {

PivotSums::PivotSums(const MatrixView& x, Index classes)
    : x_(x),
      stride_(padded(x.columns)),
      rows_(classes),
      widened_(needs_widening(x.type) ? RowGroup::most_rows * stride_ : 0) {
  state_.assign(place_of(classes), 0);
}

void PivotSums::add(Index class_index, std::span<const Index> rows, Lookahead& ahead) {
  if (rows.empty()) return;
  const auto* data = static_cast<const std::byte*>(x_.data);
  const Index row_bytes = x_.row_stride * size_of(x_.type);
  // Far enough for memory to answer in time.
  const Index rows_ahead = std::clamp<Index>(8192 / (x_.columns * size_of(x_.type)),
                                             RowGroup::most_rows, ClassGroups::rows_after_last);
  const auto add_group = x_.type == DataType::float32 ? kernels_.add_differences_float32
                                                      : kernels_.add_differences_float64;
  double* pivot = &state_[place_of(class_index)];
  if (rows_[class_index] == 0) read_row(x_, rows[0], pivot);
  rows_[class_index] += std::ssize(rows);
  RowGroup group{.features = x_.columns,
                 .pivot = pivot,
                 .sums = pivot + stride_,
                 .squares = pivot + 2 * stride_};
  for (const Index* row = rows.data(); row < rows.data() + rows.size(); row += group.count) {
    group.count = std::min<Index>(RowGroup::most_rows, rows.data() + rows.size() - row);
    for (Index i = 0; i < RowGroup::most_rows; ++i) {
      group.rows[i] = data + row[i] * row_bytes;
      group.later_rows[i] =
          ahead.bytes > 0
              ? ahead.start + i * row_bytes
              : data + row[std::min(i + rows_ahead, ClassGroups::rows_after_last)] * row_bytes;
    }
    if (ahead.bytes > 0) ahead.start += group.count * row_bytes;
    for (Index i = 0; !widened_.empty() && i < group.count; ++i) {
      read_row(x_, row[i], &widened_[i * stride_]);
      group.rows[i] = &widened_[i * stride_];
    }
    add_group(group);
  }
}

bool PivotSums::suits_any_order() const {
  return widened_.empty() && x_.columns <= 4 * kernels_.lanes;
}

void PivotSums::add_in_order(const LabelledBatch& batch, RowSet rows) {
  (x_.type == DataType::float32 ? kernels_.add_stretch_float32 : kernels_.add_stretch_float64)(
      {x_.slice(rows.first, rows.count).data, x_.row_stride, rows.count, x_.columns,
       &batch.codes[rows.first], batch.class_of_code.data(), rows_.data(), state_.data(), stride_});
}

bool PivotSums::is_finite() const { return all_finite(state_); }

bool PivotSums::write_to(Moments& moments) const {
  // An ordinary pivot makes the squares about twice the scatter. This costs two digits at most.
  constexpr double most_cancellation = 128;
  bool is_sound = true;
  for (Index k = 0; k < std::ssize(rows_); ++k) {
    ClassMoments& one = moments.classes[k];
    one.rows = rows_[k];
    one.weight = static_cast<double>(one.rows);
    const double* pivot = &state_[place_of(k)];
    const double share = one.rows > 0 ? 1 / one.weight : 0;
    std::ranges::fill(one.present, one.weight);
    for (Index j = 0; j < x_.columns; ++j) {
      const double sum = pivot[stride_ + j];
      const double squares = pivot[2 * stride_ + j];
      one.mean[j] = pivot[j] + share * sum;
      one.scatter[j] = squares - share * sum * sum;
      is_sound &= squares <= most_cancellation * one.scatter[j];
    }
  }
  return is_sound;
}

}  // namespace batchbayes::detail
