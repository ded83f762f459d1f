#include "jobs/prediction.hpp"

#include <fmt/format.h>

#include <batchbayes/prediction_table.hpp>

#include "jobs/files.hpp"
#include "jobs/idle_options.hpp"

namespace batchbayes::jobs {
namespace {

JobFacts settle_decisions(Request& request) {
  settle_loss_table(request);
  request.outputs.risk = request.loss.has_value();
  JobFacts facts = input_facts(request);
  facts["loss"] = request.loss ? fmt::to_string(fmt::join(request.loss->losses, ",")) : "";
  facts["marginalise"] = request.read.marginalise ? "yes" : "no";
  return facts;
}

}  // namespace

Prediction::Prediction(Request request, const SinkMaker& make_sink)
    : request_(std::move(request)),
      model_(model_to_apply(request_)),
      facts_(settle_decisions(request_)),
      reader_(open_reader(request_, &model_.schema())),
      scorer_(request_, reader_, request_.outputs),
      writer_([&] {
        const TableLayout layout = prediction_layout(
            model_, request_.outputs, scorer_.result_type(), kept_columns(request_, reader_));
        return open_writer(request_, layout, facts_, make_sink ? make_sink(layout) : nullptr);
      }()) {
  warn_of_idle_options(Verb::predict, request_, &reader_);
  read_for(writer_, reader_, request_.execution);
}

ComputeStep Prediction::start(TableBatch& batch) {
  return [&, scored = scorer_.start(batch)]() -> WriteStep {
    const auto results = std::make_shared<AnyPredictions>(scored());
    pipeline_.count_bad_rows(batch);
    return [&, results] {
      const auto groups = std::visit(
          [&](const auto& some) {
            return prediction_groups(model_, request_.outputs, some, batch.kept);
          },
          *results);
      writer_.write(groups, batch.rows, batch.bad_rows, batch.part);
    };
  };
}

void Prediction::run() {
  pipeline_.run_ahead(reader_, scorer_.results_a_row(),
                      [&](TableBatch& batch) { return start(batch); });
}

bool Prediction::run_one_batch() {
  if (request_.execution.poll) request_.execution.poll();
  if (!reader_.read(batch_, pipeline_.batch_rows(reader_.values_a_row() + scorer_.results_a_row())))
    return false;
  try {
    start(batch_)()();
  } catch (const BadRowError& error) {
    throw reader_.locate(error, batch_);
  }
  return true;
}

Summary Prediction::finish() {
  scorer_.finish(pipeline_);
  return finish_table(request_, writer_, pipeline_, scorer_.backend());
}

Summary predict(Request request) {
  Prediction prediction(std::move(request));
  prediction.run();
  return prediction.finish();
}

}  // namespace batchbayes::jobs
