#include <fmt/format.h>

#include "model_input.hpp"
#include "terminal.hpp"

namespace batchbayes::cli {
namespace {

class Project final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {"project", "Project rows onto an LDA model's Fisher components",
            "batchbayes project lda.model iris.csv --components 2 --keep species"};
  }

  Arguments arguments() override {
    return input_.arguments_around(joined({output_.arguments(),
                                           {{"--components", &components_, "N", "Default: all"},
                                            keep_argument(input_.read_options)}}));
  }

  void run() override {
    StreamedJob job(input_.execution, output_.is_printed());
    input_.prepare(output_.path);
    const Model model = load_model(input_.model_file);
    TableReader reader = input_.open_reader(model);
    const Projector projector(model, components_, input_.execution);
    const Index components = projector.projection().components();

    TableLayout layout{input_.kept_columns(reader)};
    for (Index c = 1; c <= components; ++c)
      layout.columns.push_back({fmt::format("component_{}", c), DataType::float64});
    TableWriter writer = input_.open_writer(output_, layout);
    read_for(writer, reader);
    Backend backend = input_.execution.backend;
    job.run(reader, components, [&](TableBatch& batch) -> WriteStep {
      job.count_bad_rows(batch);
      backend = projector.backend_for(batch.x());
      return [&, coordinates = projector.project(batch.x())] {
        std::vector<ColumnGroup> groups;
        groups.reserve(batch.kept.size() + 1);
        for (const SharedColumn& kept : batch.kept) groups.push_back({kept.get()});
        groups.push_back({coordinates.data(), components});
        writer.write(groups, batch.rows, batch.bad_rows, batch.part);
      };
    });
    print_note(fmt::format("variance explained: {:.4f}",
                           fmt::join(projector.projection().variance_explained, ", ")));
    output_.finish(writer, job, "projected", backend);
  }

 private:
  ModelInput input_;
  TableOutput output_;
  Index components_ = 0;
};

}  // namespace

std::unique_ptr<Command> project_command() { return std::make_unique<Project>(); }

}  // namespace batchbayes::cli
