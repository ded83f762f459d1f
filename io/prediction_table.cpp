#include <fmt/core.h>

#include <batchbayes/prediction_table.hpp>

#include "core/job_context.hpp"

namespace batchbayes {

TableLayout prediction_layout(const Model& model, const Outputs& outputs, DataType type,
                              std::vector<OutputColumn> kept) {
  detail::check_top_k(outputs.top_k, model.class_count());
  std::vector<OutputColumn> columns = std::move(kept);
  columns.push_back({"prediction", OutputColumn::ClassIndex()});
  const auto for_each_class = [&](const std::string& prefix) {
    for (const std::string& name : model.classes()) columns.push_back({prefix + name, type});
  };
  if (outputs.proba) for_each_class("proba_");
  if (outputs.log_proba) for_each_class("log_proba_");
  for (int rank = 1; rank <= outputs.top_k; ++rank) {
    columns.push_back({fmt::format("top{}_class", rank), OutputColumn::ClassIndex()});
    columns.push_back({fmt::format("top{}_proba", rank), type});
  }
  if (outputs.log_density) columns.push_back({"log_density", type});
  if (outputs.mahalanobis) columns.push_back({"mahalanobis", type});
  if (outputs.relative_mahalanobis) columns.push_back({"relative_mahalanobis", type});
  if (outputs.risk) columns.push_back({"risk", type});
  return {std::move(columns), model.classes()};
}

template <Real T>
std::vector<ColumnGroup> prediction_groups(const Model& model, const Outputs& outputs,
                                           const Predictions<T>& predictions,
                                           const std::vector<SharedColumn>& kept) {
  const Index classes = model.class_count();
  std::vector<ColumnGroup> groups;
  const auto add = [&](const auto& values, Index row_stride, Index first, Index width) {
    if (std::ssize(values) != std::ssize(predictions.labels) * row_stride)
      throw UsageError(
          "the predictions lack results that the table has; score and write with the same Outputs");
    groups.push_back({values.empty() ? values.data() : values.data() + first, width, row_stride});
  };
  for (const SharedColumn& column : kept) groups.push_back({column.get()});
  add(predictions.labels, 1, 0, 1);
  if (outputs.proba) add(predictions.proba, classes, 0, classes);
  if (outputs.log_proba) add(predictions.log_proba, classes, 0, classes);
  for (int rank = 0; rank < outputs.top_k; ++rank) {
    add(predictions.top_classes, outputs.top_k, rank, 1);
    add(predictions.top_proba, outputs.top_k, rank, 1);
  }
  if (outputs.log_density) add(predictions.log_density, 1, 0, 1);
  if (outputs.mahalanobis) add(predictions.mahalanobis, 1, 0, 1);
  if (outputs.relative_mahalanobis) add(predictions.relative_mahalanobis, 1, 0, 1);
  if (outputs.risk) add(predictions.risk, 1, 0, 1);
  return groups;
}

template std::vector<ColumnGroup> prediction_groups(const Model&, const Outputs&,
                                                    const Predictions<float>&,
                                                    const std::vector<SharedColumn>&);
template std::vector<ColumnGroup> prediction_groups(const Model&, const Outputs&,
                                                    const Predictions<double>&,
                                                    const std::vector<SharedColumn>&);

}  // namespace batchbayes
