// The job that writes labelled rows drawn from a generative model.
#include <deque>

#include <batchbayes/sampler.hpp>

#include "core/base/say.hpp"
#include "io/tables/table_sink.hpp"
#include "jobs/files.hpp"
#include "jobs/idle_options.hpp"
#include "jobs/table_output.hpp"

namespace batchbayes::jobs {
namespace {

bool has_categories(const Model& model, Index feature) {
  return !model.categories().empty() && !model.categories()[feature].empty();
}

TableLayout layout_of(const Model& model) {
  TableLayout layout{{}, model.classes(), model.schema().text_labels};
  for (Index j = 0; j < model.feature_count(); ++j) {
    layout.columns.push_back({model.features()[j], DataType::float64});
    if (has_categories(model, j)) layout.columns.back().type = std::make_shared<TextColumn>();
  }
  layout.columns.push_back(
      {model.schema().label.empty() ? "label" : model.schema().label, OutputColumn::ClassIndex()});
  return layout;
}

void write(const Model& model, const Sample& sample, Part part, TableWriter& writer) {
  const Index rows = std::ssize(sample.labels);
  std::deque<TextColumn> texts;
  std::vector<ColumnGroup> groups;
  for (Index j = 0; j < sample.features; ++j) {
    if (!has_categories(model, j)) {
      groups.push_back({&sample.values[j], 1, sample.features});
      continue;
    }
    TextColumn& names = texts.emplace_back();
    for (Index row = 0; row < rows; ++row)
      names.push_back(
          model.categories()[j][static_cast<Index>(sample.values[row * sample.features + j])]);
    groups.push_back({&names});
  }
  groups.push_back({sample.labels.data()});
  writer.write(groups, rows, {}, part);
}

}  // namespace

Summary sample(Request request) {
  const Index rows = request.sample_rows;
  if (rows < 0) throw UsageError(say("[[rows]] is negative; give the number of rows to draw"));
  Pipeline pipeline(request);
  const Model model = model_to_apply(request);
  warn_of_idle_options(Verb::sample, request, nullptr);
  request.execution.expected_rows = rows;
  const Sampler sampler(model, request.sample_seed, request.sample_class, request.execution);
  TableWriter writer =
      open_writer(request, layout_of(model),
                  {{"rows", std::to_string(rows)},
                   {"seed", std::to_string(static_cast<Index>(request.sample_seed))},
                   {"class", request.sample_class.value_or("")}},
                  nullptr);
  pipeline.run(
      rows, model.feature_count(), writer, [&](Index first, Index count, Part part) -> WriteStep {
        return [&, part, drawn = sampler.rows(first, count)] { write(model, drawn, part, writer); };
      });
  return finish_table(request, writer, pipeline, sampler.backend());
}

}  // namespace batchbayes::jobs
