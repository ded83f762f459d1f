#include "core/evaluate/stack/fold_moments.hpp"

#include <algorithm>

#include "core/algebra/dense.hpp"

namespace batchbayes::detail {

void FoldMoments::gather(const Slice& slice, const Labelling& labelling, const FoldGroup& group,
                         std::vector<Product>& products) {
  features_ = slice.features;
  group_ = &group;
  const Index cells = group.size();
  centre_cells(slice, labelling);
  counts_.assign(cells * classes_, 0);
  means_.assign(cells * classes_ * features_, 0);
  shifts_.assign(cells * classes_ * cells * features_, 0);
  squares_.resize(2 * cells * parts() * square_size());
  const Index together = classes_ / parts();
  for (Index i = 0; i < cells; ++i) {
    for (Index k = 0; k < classes_; ++k) merge_means(i, k);
    for (Index part = 0; part < parts(); ++part) {
      multiply_out(residuals_of(i, part, together), i * parts() + part, products);
      if (cells > 1)
        multiply_out(
            {&shifts_[(i * classes_ + part) * cells * features_], together * cells, features_},
            (cells + i) * parts() + part, products);
    }
  }
}

Rows FoldMoments::residuals_of(Index cell, Index k, Index count) const {
  const Index first = starts_[cell * classes_ + k];
  return {residuals_.data() + first * features_, starts_[cell * classes_ + k + count] - first,
          features_};
}

void FoldMoments::centre_cells(const Slice& slice, const Labelling& labelling) {
  const auto for_each_row = [&](auto visit) {
    for (Index cell = 0; cell < group_->size(); ++cell) {
      for (const Index row : group_->cells[cell])
        visit(row, cell * classes_ + labelling.classes[row]);
    }
  };
  // A counting sort, whose cursors end as the starts.
  starts_.assign(group_->size() * classes_ + 2, 0);
  for_each_row([&](Index /*row*/, Index key) { ++starts_[key + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  sorted_rows_.resize(starts_.back());
  for_each_row([&](Index row, Index key) { sorted_rows_[starts_[key + 1]++] = row; });

  const auto all = as_matrix(slice.values, features_);
  residuals_.resize(sorted_rows_.size() * features_);
  Eigen::Map<RowMatrix> residuals(residuals_.data(), std::ssize(sorted_rows_), features_);
  cell_means_.assign(group_->size() * classes_ * features_, 0);
  for (Index key = 0; key < group_->size() * classes_; ++key) {
    const Index first = starts_[key];
    const Index end = starts_[key + 1];
    if (first == end) continue;
    // Differences from one of the rows are summed, so that a constant has exactly no scatter.
    Eigen::Map<Eigen::RowVectorXd> mean(&cell_means_[key * features_], features_);
    const auto pivot = all.row(sorted_rows_[first]);
    for (Index i = first + 1; i < end; ++i) mean += all.row(sorted_rows_[i]) - pivot;
    mean = pivot + mean * (1 / static_cast<double>(end - first));
    for (Index i = first; i < end; ++i) residuals.row(i) = all.row(sorted_rows_[i]) - mean;
  }
}

void FoldMoments::merge_means(Index fold, Index k) {
  const Index cells = group_->size();
  double& count = counts_[fold * classes_ + k];
  Eigen::Map<Eigen::VectorXd> merged(&means_[(fold * classes_ + k) * features_], features_);
  for (Index cell = 0; cell < cells; ++cell) {
    const auto rows = static_cast<double>(residuals_of(cell, k).count);
    if (rows == 0 || !group_->trains_on(fold, cell)) continue;
    // The pairwise update.
    Eigen::Map<Eigen::VectorXd> shift(&shifts_[((fold * classes_ + k) * cells + cell) * features_],
                                      features_);
    shift = as_vector(Rows(cell_means_, features_)[cell * classes_ + k]) - merged;
    const double share = rows / (count + rows);
    merged += share * shift;
    shift *= std::sqrt(count * share);
    count += rows;
  }
}

void FoldMoments::multiply_out(Rows rows, Index square, std::vector<Product>& products) {
  double* result = &squares_[square * square_size()];
  if (shape_ != ScatterShape::diagonal && rows.count > 0)
    return products.push_back({rows, rows, result, true});
  Eigen::Map<Eigen::VectorXd> sums(result, square_size());
  sums.setZero();
  for (Index i = 0; i < rows.count; ++i) sums += as_vector(rows[i]).cwiseAbs2();
}

void FoldMoments::write_scatter(Index fold, Index part, std::vector<double>& scatter) const {
  const Index cells = group_->size();
  const bool is_diagonal = shape_ == ScatterShape::diagonal;
  scatter.assign(is_diagonal ? features_ : packed_size(features_), 0);
  // The fold's shifts take the place of the cell that it leaves out.
  const auto square_of = [&](Index cell) {
    const Index source = group_->trains_on(fold, cell) ? cell : cells + fold;
    return &squares_[(source * parts() + part) * square_size()];
  };
  const auto add = [&](const auto*... squares) {
    for (Index i = 0; i < (is_diagonal ? 1 : features_); ++i) {
      const Index length = is_diagonal ? features_ : i + 1;
      Eigen::VectorXd::Map(&scatter[packed_size(i)], length) +=
          (... + Eigen::VectorXd::Map(squares + i * features_, length));
    }
  };
  // Rows of a triangle are short, so each pass over them adds several squares.
  Index cell = 0;
  for (; cell + 5 <= cells; cell += 5)
    add(square_of(cell), square_of(cell + 1), square_of(cell + 2), square_of(cell + 3),
        square_of(cell + 4));
  for (; cell < cells; ++cell) add(square_of(cell));
}

double FoldMoments::fourth_moment(Index fold, Index k, std::span<const double> weights) {
  scratch_.resize(features_);
  Eigen::Map<Eigen::VectorXd> shift(scratch_.data(), features_);
  double sum = 0;
  for (Index cell = 0; cell < group_->size(); ++cell) {
    if (!group_->trains_on(fold, cell)) continue;
    shift = as_vector(Rows(cell_means_, features_)[cell * classes_ + k]) - as_vector(mean(fold, k));
    const Rows rows = residuals_of(cell, k);
    for (Index i = 0; i < rows.count; ++i)
      sum += std::pow((as_vector(rows[i]) + shift).cwiseAbs2().dot(as_vector(weights)), 2);
  }
  return sum;
}

}  // namespace batchbayes::detail
