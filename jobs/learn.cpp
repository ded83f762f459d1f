// The jobs that learn from labelled rows: fit, stats and tune.
#include "core/base/say.hpp"
#include "jobs/idle_options.hpp"
#include "jobs/training_input.hpp"

namespace batchbayes::jobs {
namespace {

/// Of positive weight.
Index rows_in(const Statistics& statistics) {
  Index rows = 0;
  for (Index k = 0; k < std::ssize(statistics.classes()); ++k) rows += statistics.rows(k);
  return rows;
}

Diagnostic holds_rows(const std::filesystem::path& file, const Statistics& statistics) {
  return say("{} holds {} of the training rows as they are, so share it only as you would those",
             file.string(), statistics.readable_rows());
}

void save(const Model& model, const Request& request) {
  const Statistics* statistics = model.statistics().get();
  const ShrinkageRule rule = model.options().shrinkage_rule;
  if (statistics != nullptr &&
      (rule == ShrinkageRule::ledoit_wolf || rule == ShrinkageRule::by_class))
    warn(request.execution.on_warning,
         say("[[shrinkage={}]] needs the rows themselves, so a fit that adds to this model may "
             "have to use [[shrinkage=oas]] or a number",
             to_string(rule)));
  if (request.output.empty()) return;
  save_model(model, request.output);
  if (statistics != nullptr && statistics->readable_rows() > 0)
    warn(request.execution.on_warning, holds_rows(request.output, *statistics));
}

}  // namespace

Result<Model> fit(Request request) {
  Pipeline pipeline(request);
  TrainingInput input(Verb::fit, request, pipeline);
  const FitOptions& options = request.fit;
  Execution& execution = request.execution;
  Index rows = 0;
  const auto count_rows = [&](Index count) {
    pipeline.report_bad_rows("left out");
    if (count == 0) throw DataError("the data has no rows that can be used; give labelled rows");
    rows = count;
  };
  const auto fit_in_passes = [&] {
    const auto source = [&](const BatchSink& sink) {
      input.read(sink);
      if (rows == 0) count_rows(pipeline.good_rows());
    };
    Model model = batchbayes::fit(source, input.schema(), options, execution, &execution.backend);
    if (!model.statistics()) return model;
    const auto statistics = std::make_shared<Statistics>(*model.statistics());
    input.record_in(*statistics);
    return model.with_statistics(statistics);
  };
  const auto fit_from_statistics = [&] {
    Statistics statistics = input.gather();
    count_rows(input.has_statistics() ? rows_in(statistics) : pipeline.good_rows());
    return batchbayes::fit(std::move(statistics), options, execution);
  };
  const bool needs_fourth_moments = options.shrinkage_rule == ShrinkageRule::ledoit_wolf ||
                                    options.shrinkage_rule == ShrinkageRule::by_class;
  const bool reads_again =
      needs_fourth_moments || options.calibrate || needs_preparation(input.schema(), options);
  const bool needs_passes =
      traits_of(options.model).is_discriminative() || (reads_again && !input.has_statistics());
  std::optional<Model> model;
  pipeline.compute([&] { model = needs_passes ? fit_in_passes() : fit_from_statistics(); });
  warn_of_idle_options(request, model.value());
  pipeline.write([&] { save(model.value(), request); });
  return {model.value(), pipeline.summary(rows, execution.backend)};
}

Result<Statistics> stats(Request request) {
  if (traits_of(request.fit.model).is_discriminative())
    throw UsageError(
        "logistic regression needs the rows themselves, so it has no statistics; give `batchbayes "
        "fit` all the files");
  Pipeline pipeline(request);
  Statistics statistics = TrainingInput(Verb::stats, request, pipeline).gather();
  if (!request.output.empty()) {
    pipeline.write([&] { save_statistics(statistics, request.output); });
    if (statistics.readable_rows() > 0) pipeline.note(holds_rows(request.output, statistics));
  }
  pipeline.report_bad_rows("left out");
  const Summary summary = pipeline.summary(rows_in(statistics), request.execution.backend);
  return {std::move(statistics), summary};
}

Result<Tuning> tune(Request request) {
  if (request.tune.poolings.size() == 1) request.fit.pooling = request.tune.poolings[0];
  Pipeline pipeline(request);
  TrainingInput input(Verb::tune, request, pipeline);
  if (input.has_statistics())
    throw UsageError("tuning holds out rows, which .stats files do not have; give it the tables");
  std::optional<Tuning> result;
  pipeline.compute([&] {
    result = batchbayes::tune([&](const BatchSink& sink) { input.read(sink); }, input.schema(),
                              request.fit, request.tune, request.execution);
  });
  Tuning& tuning = result.value();
  warn_of_idle_options(request, tuning.model);
  pipeline.report_bad_rows("left out");
  pipeline.write([&] {
    save(tuning.model, request);
    if (!request.report.empty()) write_tuning_report(tuning, request.report);
  });
  const Summary summary = pipeline.summary(std::ssize(tuning.fold_of_row), tuning.backend);
  return {std::move(tuning), summary};
}

}  // namespace batchbayes::jobs
