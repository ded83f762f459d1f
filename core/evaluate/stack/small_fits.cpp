#include "core/evaluate/stack/small_fits.hpp"

#include <tbb/task_arena.h>

#include <algorithm>
#include <map>

#include "core/algebra/dense.hpp"
#include "core/base/parallel.hpp"
#include "core/fit/estimation.hpp"

namespace batchbayes::detail {

SmallFit::SmallFit(const StackDesign& design, Judge judge)
    : design_(design),
      judge_(std::move(judge)),
      moments_(scatter_shape_for(design.options.statistics_kind()), classes_),
      covariances_(design.fold_groups[0].size(),
                   {design.options, widened(design.x.first.type), classes_}) {}

void SmallFit::gather(const Slice& slice, const Labelling& labelling, const FoldGroup& group) {
  slice_ = &slice;
  labelling_ = &labelling;
  group_ = &group;
  const bool is_quick =
      has_quick_fit(design_.options) && slice.features > 0 && !design_.has_gaps(slice);
  is_ordinary_.assign(group.size(), static_cast<char>(is_quick));
  if (is_quick) moments_.gather(slice, labelling, group, products);
}

void SmallFit::estimate() {
  for (Index fold = 0; fold < group_->size(); ++fold)
    is_ordinary_[fold] =
        static_cast<char>(is_ordinary_[fold] != 0 && covariances_[fold].estimate(moments_, fold));
}

std::vector<PackedMatrix*> SmallFit::covariances() {
  std::vector<PackedMatrix*> matrices;
  for (Index fold = 0; fold < group_->size(); ++fold) {
    if (is_ordinary_[fold] == 0) continue;
    for (PackedMatrix& matrix : covariances_[fold].all()) matrices.push_back(&matrix);
  }
  return matrices;
}

double SmallFit::log_prior(Index fold, Index k) const {
  return std::log(prior_weight(design_.options, k, moments_.counts(fold)[k]));
}

void SmallFit::start_scores(Index fold) {
  const ModelTraits& model = traits_of(design_.options.model);
  if (is_ordinary_[fold] != 0 && model.has_matrices() &&
      !covariances_[fold].are_far_from_singular())
    is_ordinary_[fold] = 0;
  if (is_ordinary_[fold] == 0) return;
  const Rows test = design_.test_rows(*slice_, group_->first_fold + fold, test_rows_);
  constants_.resize(model.is_linear() ? classes_ - 1 : classes_);
  scores_.resize(std::ssize(constants_) * test.count);
  if (model.is_linear()) return start_linear(fold, test);
  model.has_diagonals() ? score_diagonals(fold, test) : start_quadratic(fold, test);
}

/// The scores are relative to the first class's.
void SmallFit::start_linear(Index fold, Rows test) {
  const PackedMatrix& whitening = covariances_[fold].all()[0];
  const std::span<const double> origin = moments_.mean(fold, 0);
  factors_.assign((classes_ - 1) * features(), 0);
  centred_.resize(features());
  for (Index k = 1; k < classes_; ++k) {
    const auto weights = std::span(factors_).subspan((k - 1) * features(), features());
    std::ranges::transform(moments_.mean(fold, k), origin, centred_.begin(), std::minus());
    for (Index i = 0; i < features(); ++i) {
      const auto row = std::span(whitening).subspan(packed_size(i), i + 1);
      add_scaled(weights.first(i + 1), row, dot(row, centred_));
    }
    constants_[k - 1] =
        log_prior(fold, k) - log_prior(fold, 0) - dot(weights, origin) - dot(weights, centred_) / 2;
  }
  products.push_back({{factors_, features()}, test, scores_.data()});
}

void SmallFit::start_quadratic(Index fold, Rows test) {
  const Index order = features();
  const Index size = test.count * order;
  factors_.assign(classes_ * order * order, 0);
  centred_.resize(classes_ * size);
  whitened_.resize(classes_ * size);
  for (Index k = 0; k < classes_; ++k) {
    const PackedMatrix& whitening = covariances_[fold].all()[k];
    double* square = &factors_[k * order * order];
    constants_[k] = log_prior(fold, k);
    for (Index i = 0; i < order; ++i) {
      std::copy_n(&whitening[packed_size(i)], i + 1, square + i * order);
      constants_[k] += std::log(whitening[packed_index(i, i)]);
    }
    for (Index row = 0; row < test.count; ++row)
      std::ranges::transform(test[row], moments_.mean(fold, k), &centred_[k * size + row * order],
                             std::minus());
    products.push_back(
        {{&centred_[k * size], test.count, order}, {square, order, order}, &whitened_[k * size]});
  }
}

void SmallFit::score_diagonals(Index fold, Rows test) {
  for (Index k = 0; k < classes_; ++k) {
    std::vector<double>& precisions = covariances_[fold].all()[k];
    constants_[k] = log_prior(fold, k);
    for (double& value : precisions) constants_[k] += std::log(value = 1 / value) / 2;
    const auto mean = as_vector(moments_.mean(fold, k));
    for (Index row = 0; row < test.count; ++row)
      scores_[k * test.count + row] =
          -(as_vector(test[row]) - mean).cwiseAbs2().dot(as_vector(precisions)) / 2;
  }
}

void SmallFit::finish_scores(Index fold) {
  const StackProblem problem{*slice_, *labelling_, group_->first_fold + fold};
  if (is_ordinary_[fold] == 0) return judge_.fit_and_record(problem);
  for (Index at = 0;
       traits_of(design_.options.model).has_class_matrices() && at < std::ssize(scores_); ++at)
    scores_[at] = -as_vector(Rows(whitened_, features())[at]).squaredNorm() / 2;
  const Index tested = std::ssize(scores_) / std::ssize(constants_);
  for (Index k = 0; k < std::ssize(constants_); ++k) {
    for (double& score : std::span(scores_).subspan(k * tested, tested)) score += constants_[k];
  }
  judge_.record(problem, {scores_, tested});
}

Index SmallFits::capacity(const StackDesign& design, const ComputeBackend& backend) {
  const Index features = std::max<Index>(design.most_features(), 1);
  const Index classes = design.labels.class_count();
  const ModelTraits& model = traits_of(design.options.statistics_kind());
  const auto matrices = static_cast<double>(3 * design.fold_groups[0].size() *
                                            (model.has_class_matrices() ? classes : 1));
  const double bytes =
      sizeof(double) * static_cast<double>(features) *
      (matrices * static_cast<double>(model.has_matrices() ? features : 1) +
       static_cast<double>(design.x.first.rows * (2 + classes * design.tested_slices)));
  require_room_for_fit(bytes, model.has_matrices(), features, classes);
  if (backend.id() == Backend::cuda)
    return std::max<Index>(1, static_cast<Index>((1 << 29) / bytes));
  // On the CPU one problem stays in a core's cache, and other threads have batches of their own.
  // But linear models that generalise are best tested together, on one reading of the rows.
  const bool shares_rows = design.how.generalise && traits_of(design.options.model).is_linear();
  return shares_rows ? std::clamp<Index>(design.slices / 10, 1, 12) : 1;
}

template <class Step>
void SmallFits::for_each(Index count, Step step) {
  if (backend_.id() == Backend::cuda) return for_each_in_parallel(count, step);
  for (Index i = 0; i < count; ++i) step(i);
}

void SmallFits::multiply(Index count) {
  products_.clear();
  for (Index i = 0; i < count; ++i) {
    products_.insert(products_.end(), batch_[i].products.begin(), batch_[i].products.end());
    batch_[i].products.clear();
  }
  if (!products_.empty()) backend_.multiply(products_);
}

void SmallFits::invert(Index count) {
  std::map<Index, std::vector<PackedMatrix*>> by_order;
  for (Index i = 0; i < count; ++i) {
    for (PackedMatrix* matrix : batch_[i].covariances())
      by_order[batch_[i].features()].push_back(matrix);
  }
  for (const auto& [order, matrices] : by_order) {
    const std::vector<Breakdown> breakdowns = tbb::this_task_arena::isolate(
        [&, size = order, &all = matrices] { return backend_.invert_factors(all, size); });
    for (std::size_t i = 0; i < matrices.size(); ++i) {
      // As for a variance of 0.
      if (breakdowns[i]) matrices[i]->front() = std::numeric_limits<double>::infinity();
    }
  }
}

void SmallFits::run(std::span<const Slice> slices, std::span<const Labelling> labellings,
                    const std::function<void(Index)>& on_done) {
  const Index pairs = std::ssize(slices) * std::ssize(labellings);
  while (std::ssize(batch_) < std::min(pairs, most_)) batch_.emplace_back(design_, judge_);
  for (Index first = 0; first < pairs; first += most_) {
    const Index count = std::min(most_, pairs - first);
    for (const FoldGroup& group : design_.fold_groups) {
      for_each(count, [&](Index i) {
        batch_[i].gather(slices[(first + i) / std::ssize(labellings)],
                         labellings[(first + i) % std::ssize(labellings)], group);
      });
      multiply(count);
      for_each(count, [&](Index i) { batch_[i].estimate(); });
      if (traits_of(design_.options.model).has_matrices()) invert(count);
      for (Index fold = 0; fold < group.size(); ++fold) {
        for_each(count, [&](Index i) { batch_[i].start_scores(fold); });
        multiply(count);
        for_each(count, [&](Index i) { batch_[i].finish_scores(fold); });
        on_done(count);
      }
    }
  }
}

}  // namespace batchbayes::detail
