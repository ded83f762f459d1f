#include "core/fit/logistic/span.hpp"

#include <tbb/parallel_for.h>
#include <tbb/parallel_reduce.h>

#include "core/rows/values.hpp"

namespace batchbayes::detail {

RowSpan::RowSpan(const TrainingSet& rows, std::span<const double> centre) : centre_(centre) {
  rows.for_each_batch([&](const LabelledBatch& batch, Index /*number*/) {
    for (Index row = 0; row < batch.x.rows; ++row) {
      if (batch.weight_of(row) == 0) continue;
      rows_.push_back(batch.x.slice(row, 1));
      classes_.push_back(batch.class_of(row));
      weights_.push_back(batch.weight_of(row));
    }
  });
  const Index count = std::ssize(rows_);
  const PackedMatrix products = tbb::parallel_deterministic_reduce(
      tbb::blocked_range<Index>(0, parts_), PackedMatrix(),
      [&](const tbb::blocked_range<Index>& one, const PackedMatrix& /*empty*/) {
        return gram(rows_of(columns(one.begin())));
      },
      [](PackedMatrix left, const PackedMatrix& right) {
        add_scaled(left, right, 1);
        return left;
      });
  factor_ = unpack_lower(products, count);
  // Centred rows depend on each other.
  factor_.diagonal().array() += 1e-13 * factor_.trace();
  if (factor_in_place(factor_.data(), count) || !factor_.allFinite()) factor_ = {};
}

RowMatrix RowSpan::columns(Index part) const {
  const Index first = part * part_features;
  const Index width = std::min(part_features, std::ssize(centre_) - first);
  RowMatrix values(rows_.size(), width);
  for (Index i = 0; i < values.rows(); ++i) {
    const std::span row(values.row(i).data(), width);
    read_values(rows_[i], first * rows_[i].column_stride, rows_[i].column_stride, row);
    add_scaled(row, centre_.subspan(first), -1);
  }
  return values;
}

RowMatrix RowSpan::separating_rows(Index class_count, double l2) const {
  const double total = sum_of(weights_);
  Eigen::MatrixXd scores = Eigen::MatrixXd::Zero(factor_.rows(), class_count);
  for (Index i = 0; i < scores.rows(); ++i) scores(i, classes_[i]) = 1;
  const Eigen::RowVectorXd shares = as_vector(weights_).transpose() * scores / total;
  const Eigen::MatrixXd slopes =
      factor_.triangularView<Eigen::Lower>().solve(scores.rowwise() - shares);
  // The loss falls by total * others / (e^margin + others) for each unit of margin, and the penalty
  // rises by l2 |slopes|^2 margin.
  const auto others = static_cast<double>(class_count - 1);
  const double stiffness = l2 * slopes.squaredNorm();
  double margin = 0;
  for (int power = 4; power > -10; --power) {
    const double step = std::ldexp(1, power);
    if (total * others / (std::exp(margin + step) + others) > stiffness * (margin + step))
      margin += step;
  }
  RowMatrix rows(class_count, 1 + slopes.rows());
  rows << margin * shares.transpose(), margin * slopes.transpose();
  return rows;
}

RowMatrix RowSpan::to_features(const RowMatrix& coefficients) const {
  const RowMatrix by_row =
      factor_.triangularView<Eigen::Lower>().solve<Eigen::OnTheRight>(coefficients);
  RowMatrix result(by_row.rows(), centre_.size());
  tbb::parallel_for(Index{0}, parts_, [&](Index part) {
    const RowMatrix values = columns(part);
    result.middleCols(part * part_features, values.cols()) =
        as_matrix(times(rows_of(by_row), rows_of(values)), values.cols());
  });
  return result;
}

}  // namespace batchbayes::detail
