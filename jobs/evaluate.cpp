// The job that compares a model's predictions with the true classes.
#include <cmath>

#include <batchbayes/report.hpp>

#include "core/base/say.hpp"
#include "io/tables/libsvm/svm_source.hpp"
#include "jobs/batch_scorer.hpp"
#include "jobs/files.hpp"
#include "jobs/idle_options.hpp"

namespace batchbayes::jobs {
namespace {

/// Gives `use` each batch, without its bad rows, and the results.
template <class Use>
Backend score_all(Request request, Pipeline& pipeline, const Outputs& outputs, Use use) {
  TableReader reader = open_reader(request, &request.model.value().schema());
  warn_of_idle_options(Verb::evaluate, request, &reader);
  BatchScorer scorer(request, reader, outputs);
  pipeline.run_ahead(reader, scorer.results_a_row(), [&](TableBatch& batch) {
    return [&, scored = batch.bad_rows.empty() ? scorer.start(batch) : nullptr] {
      AnyPredictions results = scored ? scored() : AnyPredictions();
      // Only scoring shows that a row is impossible in every class.
      while (!batch.bad_rows.empty()) {
        pipeline.count_bad_rows(batch);
        batch.remove_bad_rows();
        results = scorer.score(batch);
      }
      std::visit([&](const auto& some) { use(batch, some); }, results);
      return WriteStep();
    };
  });
  scorer.finish(pipeline);
  return scorer.backend();
}

void score_outliers(Request request, Pipeline& pipeline, Scorecard& card) {
  request.data = request.outliers;
  request.stated.clear();
  request.read.label.clear();
  request.read.label_files.clear();
  request.read.weight.clear();
  OutlierEvaluation& outliers = card.outliers.emplace(request.model.value());
  score_all(request, pipeline, outliers.outputs(),
            [&](const TableBatch& /*batch*/, const auto& results) { outliers.add(results, true); });
  pipeline.report_bad_rows("left out of the outliers");
  if (outliers.outlier_rows() == 0)
    throw DataError(
        say("{} has no row that can be used; give [[outliers]] some", request.data.name()));
  card.bad_outlier_rows = pipeline.bad_rows();
}

void score_again(Request request, Pipeline& pipeline, const Outputs& outputs,
                 Evaluation& evaluation) {
  if (!request.data.can_be_read_twice())
    throw DataError(
        say("an exact AUC of this many rows reads them twice, which a {} does not allow; save it "
            "to a file",
            request.data.stream ? "stream" : "pipe"));
  request.cross_check_rows = 0;
  request.read.on_warning = request.execution.on_warning = ignore_warning;
  score_all(std::move(request), pipeline, outputs,
            [&](const TableBatch& batch, const auto& results) {
              evaluation.add_again(batch.labels(), results, batch.weights);
            });
}

}  // namespace

Result<Scorecard> evaluate(Request request) {
  Pipeline pipeline(request);
  const Model model = model_to_apply(request);
  ReadOptions& read = request.read;
  if (read.label.empty() && read.label_files.empty()) {
    read.label = model.schema().label;
    if (read.label.empty() && detail::starts_with_libsvm(request.data, read))
      read.label = detail::svm_label;
    if (read.label.empty())
      throw UsageError(
          say("the true classes are not given; add [[labels=FILE.npy]] or [[label=COLUMN]]"));
  }
  settle_loss_table(request);
  Scorecard card{Evaluation(
      model.classes(),
      {.loss = request.loss, .positive = request.positive, .execution = request.execution})};
  Evaluation& evaluation = card.evaluation;
  std::optional<Report> report;
  if (!request.report.empty()) report.emplace(request.report, model, request.execution);

  if (!request.outliers.empty()) score_outliers(request, pipeline, card);
  const Outputs outputs = card.outliers ? card.outliers->outputs() : Outputs{.log_proba = true};
  const Backend backend =
      score_all(request, pipeline, outputs, [&](const TableBatch& batch, const auto& results) {
        if (card.outliers) card.outliers->add(results, false, batch.weights);
        evaluation.add(batch.labels(), results, batch.weights);
        if (report) report->add(batch.x(), evaluation.class_indices(batch.labels()), batch.weights);
      });
  request.execution.backend = backend;
  if (evaluation.needs_second_pass()) score_again(request, pipeline, outputs, evaluation);

  pipeline.report_bad_rows("left out");
  if (evaluation.total_weight() == 0)
    throw DataError(
        say("{} has no row of positive weight; give labelled rows", request.data.name()));
  if (std::isinf(evaluation.log_loss()))
    warn(request.execution.on_warning,
         "the log loss is infinite (null in JSON): some rows are impossible in their true class");
  pipeline.compute([&] { std::ignore = evaluation.roc_curves(); });
  if (report) pipeline.write([&] { report->write(evaluation); });
  const Summary summary = pipeline.summary(evaluation.rows(), backend);
  return {std::move(card), summary};
}

}  // namespace batchbayes::jobs
