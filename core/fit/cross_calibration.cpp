#include "core/fit/cross_calibration.hpp"

#include <batchbayes/calibration.hpp>
#include <batchbayes/distributed.hpp>

#include "core/base/say.hpp"
#include "core/fit/row_query.hpp"
#include "core/fit/row_sources.hpp"
#include "core/model/model_data.hpp"
#include "core/statistics/survey.hpp"

namespace batchbayes::detail {
namespace {

constexpr Index fold_count = 5;

std::vector<Statistics> gather_folds(const FoldedSource& folds, const Schema& schema,
                                     const FitOptions& options, const Execution& execution) {
  std::vector<Accumulator> accumulators;
  std::vector<BatchSink> sinks;
  for (Index fold = 0; fold < fold_count; ++fold) {
    accumulators.emplace_back(options, schema, execution);
    sinks.emplace_back(
        [&accumulators, fold](const auto&... batch) { accumulators[fold].add(batch...); });
  }
  folds.deal(sinks, [](Index fold) { return fold; });
  std::vector<Statistics> statistics;
  statistics.reserve(fold_count);
  for (Accumulator& one : accumulators) statistics.push_back(std::move(one).statistics());
  return statistics;
}

Statistics merged_without(const std::vector<Statistics>& statistics, Index fold) {
  Statistics others = statistics[(fold + 1) % fold_count];
  for (Index step = 2; step < fold_count; ++step)
    others.merge(statistics[(fold + step) % fold_count]);
  return others;
}

}  // namespace

Model calibrate_by_folds(const Model& model, const BatchSource& source,
                         const Execution& execution) {
  const Schema schema = without_preparation(model.data().schema);
  FitOptions options = without_preparation(model.options());
  options.calibrate = false;
  // The fit of all rows has given the warnings.
  Execution quiet = execution;
  quiet.on_warning = [](const Diagnostic& /*message*/) {};
  quiet.on_iteration = {};
  quiet.precision = Precision::f64;
  const FoldedSource folds(source, fold_count, model.classes());
  const std::vector<Statistics> statistics = traits_of(model.kind()).generative
                                                 ? gather_folds(folds, schema, options, quiet)
                                                 : std::vector<Statistics>();
  const auto fit_without = [&](Index fold) {
    const BatchSource others = folds.all_but(fold);
    try {
      if (statistics.empty()) return fit(others, schema, options, quiet);
      return fit(merged_without(statistics, fold), answerer_of(others, quiet), options, quiet);
    } catch (const FitError& error) {
      throw FitError(say("[[calibrate]] also fits without each fifth of the rows, and then {}",
                         error.diagnostic()));
    }
  };
  Calibrator calibrator(model.classes(), execution);
  for (Index fold = 0; fold < fold_count; ++fold) {
    const Scorer scorer(fit_without(fold), quiet);
    folds.fold(fold)([&](const MatrixView& x, const LabelView& labels, const WeightView& weights) {
      if (execution.poll) execution.poll();
      auto scores = scorer.predict(x, {.log_proba = true, .bad_rows = true});
      std::vector<double> used(weights.values.begin(), weights.values.end());
      used.resize(x.rows, 1);
      // Without smoothing, a row can be impossible in every class of a fit that has not seen it.
      for (const Index row : scores.bad_rows) used[row] = 0;
      calibrator.add(labels, scores, used);
    });
  }
  return calibrator.apply_to(model);
}

}  // namespace batchbayes::detail
