

#include <deque>

#include "table_output.hpp"

namespace batchbayes::cli {
namespace {

bool has_categories(const Model& model, Index feature) {
  return !model.categories().empty() && !model.categories()[feature].empty();
}

TableLayout layout_of(const Model& model) {
  TableLayout layout{{}, model.classes()};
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

class DrawSample final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {"sample", "Draw labelled rows from a generative model",
            "batchbayes sample iris.model --rows 1000 --seed 1"};
  }

  Arguments arguments() override {
    return joined({{model_argument(model_file_)},
                   output_.arguments(),
                   {{"--rows", &rows_, "N", "How many", true},
                    {"--seed", &seed_, "N", "The same seed gives the same rows; default: 0"},
                    {"--class", [&](const std::string& name) { only_class_ = name; }, "NAME",
                     "Draw this class only"}},
                   execution_arguments(execution_)});
  }

  void run() override {
    if (rows_ < 0) throw UsageError("--rows is negative; give the number of rows to draw");
    StreamedJob job(execution_, output_.is_printed());
    const Model model = load_model(model_file_);
    execution_.expected_rows = rows_;
    const Sampler sampler(model, seed_, only_class_, execution_);
    TableWriter writer = output_.open(layout_of(model), model_file_, execution_, [&] {
      return JobFacts{{"--rows", std::to_string(rows_)},
                      {"--seed", std::to_string(seed_)},
                      {"--class", only_class_.value_or("")}};
    });
    job.run(rows_, model.feature_count(), writer,
            [&](Index first, Index count, Part part) -> WriteStep {
              return [&, part, sample = sampler.rows(first, count)] {
                write(model, sample, part, writer);
              };
            });
    output_.finish(writer, job, "drew", sampler.backend());
  }

 private:
  std::filesystem::path model_file_;
  TableOutput output_;
  Index rows_ = 0;
  std::int64_t seed_ = 0;
  std::optional<std::string> only_class_;
  Execution execution_;
};

}  // namespace

std::unique_ptr<Command> sample_command() { return std::make_unique<DrawSample>(); }

}  // namespace batchbayes::cli
