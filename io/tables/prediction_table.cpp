#include <fmt/core.h>

#include <batchbayes/prediction_table.hpp>

#include "core/rows/checks.hpp"

namespace batchbayes {

TableLayout prediction_layout(const Model& model, const Outputs& outputs, DataType type,
                              std::vector<OutputColumn> kept) {
  detail::check_top_k(outputs.top_k, model.class_count());
  std::vector<OutputColumn> columns = std::move(kept);
  columns.push_back({"prediction", OutputColumn::ClassIndex()});
  const auto add_reals = [&](bool by_class) {
    for (const auto& output : real_outputs<double>()) {
      if (!(outputs.*output.wanted) || output.by_class != by_class) continue;
      if (!by_class) columns.push_back({std::string(output.column), type});
      for (Index k = 0; by_class && k < model.class_count(); ++k)
        columns.push_back({fmt::format("{}_{}", output.column, model.classes()[k]), type});
    }
  };
  add_reals(true);
  for (int rank = 1; rank <= outputs.top_k; ++rank) {
    columns.push_back({fmt::format("top{}_class", rank), OutputColumn::ClassIndex()});
    columns.push_back({fmt::format("top{}_proba", rank), type});
  }
  add_reals(false);
  return {std::move(columns), model.classes(), model.schema().text_labels};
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
  const auto add_reals = [&](bool by_class) {
    const Index width = by_class ? classes : 1;
    for (const RealOutput<T>& output : real_outputs<T>()) {
      if (outputs.*output.wanted && output.by_class == by_class)
        add(predictions.*output.results, width, 0, width);
    }
  };
  for (const SharedColumn& column : kept) groups.push_back({column.get()});
  add(predictions.labels, 1, 0, 1);
  add_reals(true);
  for (int rank = 0; rank < outputs.top_k; ++rank) {
    add(predictions.top_classes, outputs.top_k, rank, 1);
    add(predictions.top_proba, outputs.top_k, rank, 1);
  }
  add_reals(false);
  return groups;
}

template std::vector<ColumnGroup> prediction_groups(const Model&, const Outputs&,
                                                    const Predictions<float>&,
                                                    const std::vector<SharedColumn>&);
template std::vector<ColumnGroup> prediction_groups(const Model&, const Outputs&,
                                                    const Predictions<double>&,
                                                    const std::vector<SharedColumn>&);

}  // namespace batchbayes
