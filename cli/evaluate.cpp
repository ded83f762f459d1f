#include <fmt/core.h>

#include <cmath>

#include "arguments.hpp"
#include "printing.hpp"
#include "scoring_job.hpp"

namespace batchbayes::cli {
namespace {

Json to_json(const ClassMetrics& metrics) {
  return {{"support", json_count(metrics.support)},
          {"precision", metrics.precision},
          {"recall", metrics.recall},
          {"f1", metrics.f1}};
}

Json to_json(const Evaluation& evaluation) {
  const Index classes = std::ssize(evaluation.classes());
  Json per_class = Json::array();
  for (Index k = 0; k < classes; ++k) {
    Json& entry = per_class.emplace_back(Json{{"class", evaluation.classes()[k]}});
    entry.update(to_json(evaluation.class_metrics(k)));
    entry["auc"] = evaluation.roc_curves()[k].area();
  }
  Json json{{"rows", evaluation.rows()},
            {"errors", json_count(evaluation.errors())},
            {"accuracy", evaluation.accuracy()},
            {"log_loss", evaluation.log_loss()},
            {"auc", evaluation.auc()},
            {"classes", evaluation.classes()},
            {"confusion", json_rows(evaluation.confusion(), classes, json_count)},
            {"per_class", per_class},
            {"macro", to_json(evaluation.macro_average())},
            {"weighted", to_json(evaluation.weighted_average())}};
  if (const auto loss = evaluation.mean_loss()) json["mean_loss"] = *loss;
  return json;
}

std::string share_text(double share) {
  return std::isnan(share) ? "-" : fmt::format("{:.4f}", share);
}

std::string count_text(double count) { return fmt::format("{:.12g}", count); }

void print_confusion(const Evaluation& evaluation) {
  constexpr Index most_classes = 30;
  const std::vector<std::string>& names = evaluation.classes();
  const Index classes = std::ssize(names);
  if (classes > most_classes) {
    fmt::print("The confusion matrix of {} classes is too wide to print; --json has it.\n",
               classes);
    return;
  }
  TextTable table{{"true \\ predicted"}};
  for (Index k = 0; k < classes; ++k) {
    table[0].push_back(names[k]);
    auto& row = table.emplace_back(1, names[k]);
    for (const double count : evaluation.confusion().subspan(k * classes, classes)) {
      row.push_back(count_text(count));
    }
  }
  print_table(table);
}

void print_summary(const Evaluation& evaluation) {
  TextTable figures{{"rows", std::to_string(evaluation.rows())},
                    {"errors", count_text(evaluation.errors())},
                    {"accuracy", share_text(evaluation.accuracy())},
                    {"log loss", share_text(evaluation.log_loss())},
                    {"auc", share_text(evaluation.auc())}};
  if (const auto loss = evaluation.mean_loss()) figures.push_back({"mean loss", share_text(*loss)});
  print_table(figures);
  fmt::print("\n");
  TextTable table{{"class", "support", "precision", "recall", "f1", "auc"}};
  const auto add_row = [&](const std::string& name, const ClassMetrics& metrics, double auc) {
    table.push_back({name, count_text(metrics.support), share_text(metrics.precision),
                     share_text(metrics.recall), share_text(metrics.f1), share_text(auc)});
  };
  for (Index k = 0; k < std::ssize(evaluation.classes()); ++k) {
    add_row(evaluation.classes()[k], evaluation.class_metrics(k),
            evaluation.roc_curves()[k].area());
  }
  add_row("(macro)", evaluation.macro_average(), evaluation.auc());
  add_row("(weighted)", evaluation.weighted_average(), NAN);
  print_table(table);
  fmt::print("\n");
  print_confusion(evaluation);
}

class Evaluate final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {"evaluate", "Compare a model's predictions with the true classes",
            "batchbayes evaluate iris.model test.csv --json"};
  }

  Arguments arguments() override {
    return job_.arguments_around(
        joined({label_arguments(job_.read_options),
                {{"--positive", [&](const std::string& name) { positive_ = name; }, "CLASS",
                  "Of two classes, the one that the AUC is of; default: the second"},
                 {"--report", &report_file_, "FILE", "Also write an HTML page with plots"},
                 json_argument(json_)}}));
  }

  void run() override {
    const Model model = load_model(job_.model_file);
    ReadOptions& options = job_.read_options;
    if (options.label.empty() && options.label_files.empty()) {
      options.label = model.schema().label;
      if (options.label.empty()) {
        throw UsageError("the true classes are not given; add --labels FILE.npy or --label COLUMN");
      }
    }
    job_.check_is_no_input(report_file_);
    Evaluation evaluation(
        model.classes(),
        {.loss = job_.loss_table(model), .positive = positive_, .execution = job_.execution});
    std::optional<Report> report;
    if (!report_file_.empty()) report.emplace(report_file_, model, job_.execution);
    job_.run(
        model, {.log_proba = true}, [&](const TableBatch& batch, const AnyPredictions& results) {
          std::visit([&](const auto& some) { evaluation.add(batch.labels(), some, batch.weights); },
                     results);
          if (report)
            report->add(batch.x(), evaluation.class_indices(batch.labels()), batch.weights);
        });
    if (evaluation.needs_second_pass()) read_again(model, evaluation);
    if (evaluation.total_weight() == 0) {
      throw DataError(fmt::format("{} has no row of positive weight; give labelled rows",
                                  job_.data_files[0].string()));
    }
    if (std::isinf(evaluation.log_loss())) {
      warn({},
           "the log loss is infinite (null in JSON): some rows are impossible in their true class");
    }
    if (report) report->write(evaluation);
    if (json_) {
      print_json(to_json(evaluation));
    } else {
      print_summary(evaluation);
    }
  }

 private:
  void read_again(const Model& model, Evaluation& evaluation) const {
    for (const std::filesystem::path& file : job_.data_files) {
      if (std::filesystem::is_regular_file(file)) continue;
      throw DataError(fmt::format(
          "an exact AUC of this many rows reads them twice, and {} is a pipe; save it to a file",
          file.string()));
    }
    ScoringJob again = job_;
    again.cross_check_rows = 0;
    again.read_options.on_warning =
        again.execution.on_warning = [](const std::string& /*given already*/) {};
    again.run(
        model, {.log_proba = true}, [&](const TableBatch& batch, const AnyPredictions& results) {
          std::visit(
              [&](const auto& some) { evaluation.add_again(batch.labels(), some, batch.weights); },
              results);
        });
  }

  ScoringJob job_;
  std::optional<std::string> positive_;
  std::filesystem::path report_file_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> evaluate_command() { return std::make_unique<Evaluate>(); }

}  // namespace batchbayes::cli
