#include "core/model/pruning_plan.hpp"

#include <tbb/task_arena.h>

#include <algorithm>
#include <cmath>

#include "core/algebra/packed.hpp"
#include "core/base/memory.hpp"
#include "core/model/covariance.hpp"

namespace batchbayes::detail {
namespace {

// What steps cost, in float32 multiply-adds at the rate of a matrix product.
constexpr double integer_product_cost = 0.65;
constexpr double stage_overhead = 150;
constexpr double pair_overhead = 120;
constexpr double feature_overhead = 60;  ///< Of loading or gathering one value of a row.
constexpr double making_product_cost = 3;

/// Pruning is tried only if it is expected to take at most this part of the full time.
constexpr double worthwhile = 0.8;

}  // namespace

PruningWork& PruningWork::operator+=(const PruningWork& other) {
  rows += other.rows;
  stages += other.stages;
  products += other.products;
  measured += other.measured;
  return *this;
}

PruningPlan::PruningPlan(const ScoreForm& form, DataType arithmetic, bool serves_one_job)
    : form_(form), arithmetic_(arithmetic), serves_one_job_(serves_one_job) {
  if (form.kind != FormKind::quadratic) return;
  for (Index k = 0; k < form.classes; ++k) {
    full_cost_ +=
        static_cast<double>(form.is_spectral(k) ? form.features * (form.spectra[k].rank() + 3)
                                                : packed_size(form.features) + 2 * form.features);
  }
  class_cost_ = full_cost_ / static_cast<double>(form.classes);
  // A triangle of the filter has no more values than a class has, and the basis fewer than all.
  const Index widest = std::min(form.features + filter_stage - 1,
                                static_cast<Index>(std::sqrt(2 * class_cost_)) + 14);
  const auto features = static_cast<double>(form.features);
  const bool fits = 2 * features * features < full_cost_ && 16 * full_cost_ < host_memory_bytes();
  deepest_ = fits ? widest / filter_stage * filter_stage : 0;
}

double PruningPlan::cost_a_row(const PruningWork& work, Index depth) const {
  const auto features = static_cast<double>(form_.features);
  const auto classes = static_cast<double>(form_.classes);
  const auto coordinates = static_cast<double>(depth);
  const double narrowing = arithmetic_ == DataType::float32 ? 1 : 0.5;
  const double bounds = work.products * integer_product_cost + work.stages * stage_overhead;
  const double distances = work.measured * (class_cost_ + feature_overhead * features);
  return (narrowing * bounds + distances) / work.rows +
         features * (coordinates + feature_overhead) +
         classes * (std::min(classes, coordinates) + narrowing * pair_overhead);
}

double PruningPlan::making_cost(Index depth) const {
  if (filter_ && filter_->depth == depth) return 0;
  const auto features = static_cast<double>(form_.features);
  const auto classes = static_cast<double>(form_.classes);
  const auto coordinates = static_cast<double>(depth);
  const double basis = (8 + std::min(classes, 32.0) * class_cost_ / (features * features)) *
                       features * features * features;
  const double triangle =
      coordinates * (class_cost_ + coordinates * (features / 2 + coordinates / 2 + 100));
  return making_product_cost * (arithmetic_ == DataType::float32 ? 1 : 0.5) *
         (basis + classes * triangle);
}

// Since the best directions come first, a bound reaches a part p of its distance after about p^1.5
// of the coordinates. That holds for sentence embeddings, and for classes scattered at random.
PruningWork PruningPlan::expected_work(const std::vector<float>& reaches, Index depth) const {
  constexpr double lost_to_slack = 0.03;
  PruningWork work{.rows =
                       static_cast<double>(reaches.size()) / static_cast<double>(form_.classes)};
  const auto features = static_cast<double>(form_.features);
  for (const float reach : reaches) {
    const double part = (reach < 0 ? 0 : reach) + lost_to_slack;
    const double needed = part < 1 ? features * part * std::sqrt(part) : features + filter_stage;
    const Index stages = std::min(static_cast<Index>(needed) + filter_stage, depth) / filter_stage;
    work.stages += static_cast<double>(stages);
    work.products += static_cast<double>(filter_stage_start(stages));
    work.measured += needed > static_cast<double>(depth) ? 1 : 0;
  }
  // For the room that is left in tiles, and for wrong guesses.
  work.measured += work.rows / 2;
  return work;
}

// A row of one class is taken to lie at the usual distance from its mean, in any covariance.
PruningOutlook PruningPlan::outlook() const {
  if (deepest_ == 0) return {};
  std::vector<Index> sample;
  for (Index k = 0; k < form_.classes; k += 1 + form_.classes / 16) {
    if (form_.bias[k] == 0 && std::isfinite(form_.offsets[k])) sample.push_back(k);
  }
  if (sample.size() < 2) return {};
  const auto features = static_cast<double>(form_.features);
  const double vanishing =
      arithmetic_ == DataType::float32 ? vanishing_exponent<float> : vanishing_exponent<double>;
  std::vector<float> reaches;
  for (const Index k : sample) {
    std::vector<double> shifts;
    for (const Index own : sample) {
      shifts.insert(shifts.end(), form_.mean_of(own).begin(), form_.mean_of(own).end());
      add_scaled(std::span(shifts).last(form_.features), form_.mean_of(k), -1);
    }
    const std::vector<double> whitened =
        Covariance(form_.model->data(), k).whiten(std::move(shifts));
    for (Index i = 0; i < std::ssize(sample); ++i) {
      const auto shift = Rows(whitened, form_.features)[i];
      const double reach = features + 2 * (form_.offsets[k] - form_.offsets[sample[i]] - vanishing);
      if (sample[i] != k)
        reaches.push_back(
            static_cast<float>(std::max(0.0, reach) / (features + dot(shift, shift))));
    }
  }
  // Assumed, not measured: threads idle once their rows have left, and blocks are part empty.
  constexpr double inefficiency = 4;
  PruningWork work = expected_work(reaches, deepest_);
  work.measured += work.rows;
  return {inefficiency * cost_a_row(work, deepest_) / full_cost_, 2 * making_cost(deepest_)};
}

void PruningPlan::review(const NeededClasses& needed, double known_rows, const Probe& probe,
                         History& history) {
  const Index present = filter_ ? filter_->depth : 0;
  const auto pays = [&](Index depth, double cost) {
    return cost < worthwhile * full_cost_ && making_cost(depth) <= known_rows * (full_cost_ - cost);
  };
  const Index shallowest = std::max(present, filter_stage);
  const PruningWork least{.rows = 1, .measured = static_cast<double>(needed.guesses())};
  history.prunes = false;
  if (deepest_ == 0 || !pays(shallowest, cost_a_row(least, shallowest))) return;

  const std::vector<float> reaches = probe();
  Index best = 0;
  double least_total = std::numeric_limits<double>::infinity();
  for (Index depth = shallowest;;
       depth = std::min(deepest_, depth + (depth / (8 * filter_stage) + 1) * filter_stage)) {
    const double cost = cost_a_row(expected_work(reaches, depth), depth);
    // A scorer that is kept will see more rows, so it takes the deepest filter once that pays.
    const double total =
        !serves_one_job_ && depth == deepest_ ? 0 : making_cost(depth) + known_rows * cost;
    if (pays(depth, cost) && total < least_total) {
      best = depth;
      least_total = total;
    }
    if (depth == deepest_) break;
  }
  if (best > present) {
    filter_ = nullptr;
    filter_ = make_class_filter(form_, arithmetic_, best);
    if (!filter_) deepest_ = 0;
  }
  history.prunes = best > 0;
}

PruningPlan::Step PruningPlan::next(const NeededClasses& needed, Index rows, Index job_rows,
                                    const Probe& probe) {
  constexpr double least_between_reviews = 4096;
  constexpr double most_between_reviews = 1 << 22;
  const std::scoped_lock lock(mutex_);
  History& history = histories_[needed];
  const auto job = static_cast<double>(job_rows);
  const double known_rows =
      serves_one_job_ ? std::max(job, history.rows) : 1.25 * job + history.rows;
  // A job that is larger than all before it does not wait for the next review.
  if (history.rows >= history.next_review ||
      (!history.prunes && known_rows > 4 * history.known_rows)) {
    // Isolated, so that this thread takes on no outside task that would want the lock.
    tbb::this_task_arena::isolate([&] { review(needed, known_rows, probe, history); });
    history.known_rows = known_rows;
    history.next_review =
        history.rows + std::clamp(std::max(history.rows, static_cast<double>(rows)),
                                  least_between_reviews, most_between_reviews);
  }
  const bool prunes = history.prunes && filter_;
  // Enough rows to fill each class's tiles, while their distances take at most 32 MiB.
  const Index stretch = std::clamp<Index>((Index{1} << 22) / form_.classes, 256, 16384);
  const Index most = prunes ? stretch : static_cast<Index>(most_between_reviews);
  const Index taken = rows / ((rows + most - 1) / most);
  history.rows += static_cast<double>(taken);
  return {taken, prunes ? filter_ : nullptr};
}

void PruningPlan::record(const NeededClasses& needed, const ClassFilter& filter,
                         const PruningWork& work) {
  const std::scoped_lock lock(mutex_);
  // A few rows fill no tile, whether or not they are pruned.
  constexpr double fewest_rows = 64;
  if (work.rows >= fewest_rows && cost_a_row(work, filter.depth) > full_cost_)
    histories_[needed].prunes = false;
}

}  // namespace batchbayes::detail
