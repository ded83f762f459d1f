#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/report/sections.hpp"

namespace batchbayes::detail {
namespace {

constexpr Index most_tabled_classes = 20;

std::string shade(double share) {
  return fmt::format("rgba(0,114,178,{:.2f})", 0.75 * std::sqrt(share));
}

std::string confusion_table(const Evaluation& evaluation) {
  const std::vector<std::string>& names = evaluation.classes();
  const Index classes = std::ssize(names);
  std::string html = "<table class=matrix><tr><th>";
  for (const std::string& name : names) html += "<th>" + short_name(name);
  for (Index k = 0; k < classes; ++k) {
    html += "<tr><th>" + short_name(names[k]);
    const double support = evaluation.class_metrics(k).support;
    for (const double count : evaluation.confusion().subspan(k * classes, classes)) {
      html += count == 0 ? "<td class=zero>0"
                         : fmt::format(R"(<td style="background:{}">{:.10g})",
                                       shade(count / support), count);
    }
  }
  return html + "</table>";
}

/// Classes are taken in groups, so that no cell is too small to see.
std::string confusion_map(const Evaluation& evaluation, Index group) {
  const Index classes = std::ssize(evaluation.classes());
  const Index side = (classes + group - 1) / group;
  std::vector<double> cells(side * side);
  for (const ConfusionCell& cell : evaluation.confusion_cells())
    cells[cell.actual / group * side + cell.decided / group] += cell.weight;
  std::string svg = fmt::format(
      R"(<svg class=map viewBox="0 0 {0} {0}" role="img" shape-rendering="crispEdges">)", side);
  for (Index row = 0; row < side; ++row) {
    const double total = std::accumulate(&cells[row * side], &cells[row * side] + side, 0.0);
    for (Index column = 0; column < side; ++column) {
      const double count = cells[row * side + column];
      if (count > 0)
        svg += fmt::format(R"(<path d="M{} {}h1v1h-1z" fill="{}"/>)", column, row,
                           shade(count / total));
    }
  }
  return svg + "</svg>";
}

std::string commonest_mistakes(const Evaluation& evaluation) {
  const std::vector<std::string>& names = evaluation.classes();
  std::vector<ConfusionCell> cells = evaluation.confusion_cells();
  std::erase_if(cells, [](const ConfusionCell& cell) { return cell.actual == cell.decided; });
  std::ranges::stable_sort(cells, std::greater(), &ConfusionCell::weight);
  cells.resize(std::min<std::size_t>(cells.size(), 14));
  std::string html = "<table><tr><th>True class<th>Taken for<th>Rows";
  for (const ConfusionCell& cell : cells) {
    html += fmt::format("<tr><th>{}<td>{}<td>{:.10g}", short_name(names[cell.actual]),
                        short_name(names[cell.decided]), cell.weight);
  }
  return html + "</table>";
}

std::string metrics_row(const std::string& name, const ClassMetrics& metrics, double auc) {
  return fmt::format("<tr><th>{}<td>{:.10g}<td>{:.3f}<td>{:.3f}<td>{:.3f}<td>{}", name,
                     metrics.support, metrics.precision, metrics.recall, metrics.f1,
                     std::isnan(auc) ? "" : fmt::format("{:.3f}", auc));
}

}  // namespace

std::string confusion_section(const Evaluation& evaluation) {
  const Index classes = std::ssize(evaluation.classes());
  constexpr std::string_view axes = "True classes run down, and decisions across.";
  if (classes <= most_tabled_classes)
    return section("Confusion matrix", axes, confusion_table(evaluation), classes > 6);
  constexpr Index most_cells = 50;
  const Index group = (classes + most_cells - 1) / most_cells;
  return section("Confusion matrix",
                 group == 1 ? std::string(axes)
                            : fmt::format("{} A cell is {} classes by {}.", axes, group, group),
                 confusion_map(evaluation, group)) +
         section("Commonest mistakes", "The largest entries off the diagonal.",
                 commonest_mistakes(evaluation));
}

std::string classes_section(const Evaluation& evaluation) {
  constexpr std::string_view head =
      "<table><tr><th>Class<th>Rows<th>Precision<th>Recall<th>F1<th>AUC";
  constexpr std::size_t most_shown = 12;
  std::vector<std::pair<double, std::string>> rows;
  std::string all;
  for (Index k = 0; k < std::ssize(evaluation.classes()); ++k) {
    const ClassMetrics metrics = evaluation.class_metrics(k);
    const std::string row = metrics_row(short_name(evaluation.classes()[k]), metrics,
                                        evaluation.roc_curves()[k].area());
    all += row;
    if (metrics.support > 0) rows.emplace_back(metrics.f1, row);
  }
  const std::string averages =
      metrics_row("<em>macro</em>", evaluation.macro_average(), evaluation.auc()) +
      metrics_row("<em>weighted</em>", evaluation.weighted_average(), NAN) + "</table>";
  if (evaluation.classes().size() <= most_tabled_classes)
    return section("Classes", "Each against the rest.", fmt::format("{}{}{}", head, all, averages));
  std::sort(rows.begin(), rows.end());
  std::string worst;
  for (std::size_t i = 0; i < std::min(rows.size(), most_shown); ++i) worst += rows[i].second;
  return section(
      "Classes", "Those of lowest F1.",
      fmt::format("{0}{1}{2}<details><summary>All classes</summary>{0}{3}</table></details>", head,
                  worst, averages, all));
}

}  // namespace batchbayes::detail
