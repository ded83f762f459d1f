#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "evaluation_text.hpp"
#include "model_input.hpp"
#include "scoring_job.hpp"
#include "terminal.hpp"

namespace batchbayes::cli {
namespace {

class Evaluate final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {"evaluate", "Compare a model's predictions with the true classes",
            "batchbayes evaluate iris.model test.csv --json"};
  }

  Arguments arguments() override {
    return input_.arguments_around(
        joined({label_arguments(input_.read_options),
                {{"--positive", [&](const std::string& name) { positive_ = name; }, "CLASS",
                  "Of two classes, the one that the AUC is of; default: the second"},
                 {"--report", &report_file_, "FILE", "Also write an HTML page with plots"},
                 json_argument(json_)},
                scoring_.arguments()}));
  }

  void run() override {
    StreamedJob job(input_.execution);
    input_.prepare(report_file_);
    check_output_is_no_input(report_file_, {scoring_.loss_file});
    const Model model = load_model(input_.model_file);
    ReadOptions& options = input_.read_options;
    if (options.label.empty() && options.label_files.empty()) {
      options.label = model.schema().label;
      if (options.label.empty())
        throw UsageError("the true classes are not given; add --labels FILE.npy or --label COLUMN");
    }
    loss_ = scoring_.loss_table(model);
    Evaluation evaluation(model.classes(),
                          {.loss = loss_, .positive = positive_, .execution = input_.execution});
    std::optional<Report> report;
    if (!report_file_.empty()) report.emplace(report_file_, model, input_.execution);

    const Backend backend = pass(job, model, [&](const TableBatch& batch, const auto& results) {
      evaluation.add(batch.labels(), results, batch.weights);
      if (report) report->add(batch.x(), evaluation.class_indices(batch.labels()), batch.weights);
    });
    if (evaluation.needs_second_pass()) read_again(job, model, evaluation);
    job.report_bad_rows(options.on_bad_row, "left out");
    if (evaluation.total_weight() == 0)
      throw DataError(fmt::format("{} has no row of positive weight; give labelled rows",
                                  input_.data[0].string()));
    if (std::isinf(evaluation.log_loss()))
      print_warning(
          "the log loss is infinite (null in JSON): some rows are impossible in their true class");
    job.compute([&] { std::ignore = evaluation.roc_curves(); });
    job.write([&] {
      if (report) report->write(evaluation);
      if (!json_) return print_summary(evaluation);
      Json json = to_json(evaluation);
      json["bad_rows"] = job.bad_rows();
      print_json(json);
    });
    std::fflush(stdout);
    job.report(fmt::format("evaluated {} rows", evaluation.rows()), backend, report_file_);
  }

 private:
  /// Gives `use` each batch, without its bad rows, and the results.
  template <class Use>
  Backend pass(StreamedJob& job, const Model& model, Use use) {
    TableReader reader = input_.open_reader(model);
    const Outputs outputs{.log_proba = true,
                          .bad_rows = input_.read_options.on_bad_row != OnBadRow::error};
    BatchScorer scorer(model, reader, loss_, scoring_.cross_check_rows, outputs, input_.execution);
    job.run(reader, scorer.results_a_row(), [&](TableBatch& batch) {
      AnyPredictions results;
      // Only scoring shows that a row is impossible in every class.
      do {
        job.count_bad_rows(batch);
        batch.remove_bad_rows();
        results = scorer.score(batch);
      } while (!batch.bad_rows.empty());
      std::visit([&](const auto& some) { use(batch, some); }, results);
      return WriteStep();
    });
    scorer.finish();
    return scorer.backend();
  }

  void read_again(StreamedJob& job, const Model& model, Evaluation& evaluation) {
    if (!std::all_of(input_.data.begin(), input_.data.end(), can_be_read_twice))
      throw DataError(
          "an exact AUC of this many rows reads them twice, which a pipe does not allow; save it "
          "to a file");
    scoring_.cross_check_rows = 0;
    input_.read_options.on_warning =
        input_.execution.on_warning = [](const std::string& /*given already*/) {};
    pass(job, model, [&](const TableBatch& batch, const auto& results) {
      evaluation.add_again(batch.labels(), results, batch.weights);
    });
  }

  ModelInput input_;
  ScoringOptions scoring_;
  std::optional<LossTable> loss_;
  std::optional<std::string> positive_;
  std::filesystem::path report_file_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> evaluate_command() { return std::make_unique<Evaluate>(); }

}  // namespace batchbayes::cli
