#include "evaluation_text.hpp"

#include <fmt/core.h>

#include <cmath>

namespace batchbayes::cli {
namespace {

Json to_json(const ClassMetrics& metrics) {
  return {{"support", json_count(metrics.support)},
          {"precision", metrics.precision},
          {"recall", metrics.recall},
          {"f1", metrics.f1}};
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

}  // namespace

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

Json to_json(OutlierEvaluation& outliers) {
  Json json{{"rows", outliers.outlier_rows()}};
  for (const OutlierScore& score : outliers.scores()) json["auroc"][score.name] = score.auroc;
  return json;
}

void print_summary(OutlierEvaluation& outliers) {
  TextTable table{{fmt::format("against {} outliers", outliers.outlier_rows()), "AUROC"}};
  for (const OutlierScore& score : outliers.scores())
    table.push_back({score.name, fmt::format("{:.4f}", score.auroc)});
  fmt::print("\n");
  print_table(table);
}

}  // namespace batchbayes::cli
