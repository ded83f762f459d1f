#include <fmt/core.h>

#include "model_arguments.hpp"
#include "terminal.hpp"
#include "training_input.hpp"

namespace batchbayes::cli {
namespace {

class Fit final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {"fit", "Fit a model to labelled rows",
            "batchbayes fit iris.csv --model qda --label species -o iris.model"};
  }

  Arguments arguments() override { return input_.arguments_around(model_arguments()); }

  void run() override {
    StreamedJob job(execution_);
    input_.prepare();
    job.compute([&] { needs_passes() ? fit_in_passes(job) : fit_from_statistics(job); });
    const Model& model = model_.value();
    job.write([&] { save_model(model, input_.output); });
    for (const std::string& line : describe_choices(model, 50)) print_note(line);
    job.report(
        fmt::format("fitted {} to {} rows, {} features and {} classes", to_string(model.kind()),
                    rows_, model.feature_count(), model.class_count()),
        execution_.backend, input_.output);
  }

 private:
  [[nodiscard]] bool needs_passes() const {
    const bool needs_fourth_moments = options_.shrinkage_rule == ShrinkageRule::ledoit_wolf ||
                                      options_.shrinkage_rule == ShrinkageRule::by_class;
    return options_.model == ModelKind::logistic ||
           (needs_fourth_moments && !input_.has_statistics());
  }

  void fit_from_statistics(StreamedJob& job) {
    const bool has_saved = input_.has_statistics();
    Statistics statistics = input_.gather(job);
    count_rows(job, has_saved ? rows_in(statistics) : job.rows() - job.bad_rows());
    model_ = fit(std::move(statistics), options_, execution_);
  }

  void fit_in_passes(StreamedJob& job) {
    const auto source = [&](const BatchSink& sink) {
      input_.read(job, sink);
      if (rows_ == 0) count_rows(job, job.rows() - job.bad_rows());
    };
    model_ = fit(source, input_.schema(), options_, execution_, &execution_.backend);
  }

  void count_rows(const StreamedJob& job, Index rows) {
    input_.report_bad_rows(job);
    if (rows == 0) throw DataError("the data has no rows that can be used; give labelled rows");
    rows_ = rows;
  }

  Arguments model_arguments() {
    const auto set_class_weights = [&](const std::string& text) {
      options_.balanced_classes = text == "balanced";
      if (!options_.balanced_classes)
        options_.class_weights = parse_numbers("--class-weights", text);
    };
    return joined(
        {{{"--pooling", &options_.pooling, "P", "0 to 1: toward the covariance of all classes"},
          {"--shrinkage",
           [&](const std::string& text) {
             options_.shrinkage = parse_shrinkage(text, options_).value_or(0);
           },
           "G",
           "0 to 1, ledoit-wolf, oas, or auto for scikit-learn's: toward the shrinkage target"}},
         gaussian_arguments(options_),
         {{"--alpha", &options_.alpha, "A",
           "Added to each count of a discrete feature; default: 1"},
          {"--l2", &options_.l2, "X", "logistic: the penalty, 1 / C; default: 0"},
          {"--class-weights", set_class_weights, "W,V",
           "logistic: balanced, or one for each class"},
          {"--tolerance", &options_.tolerance, "T",
           "logistic: of the standardised gradient; default: 1e-6"},
          {"--max-iterations", &options_.max_iterations, "N", "logistic: default 1000"},
          {"--resident-bytes", &execution_.resident_bytes, "N",
           "logistic: keep no more of the rows in memory than this"}}});
  }

  TrainingInput input_;
  FitOptions& options_ = input_.options;
  Execution& execution_ = input_.execution;

  std::optional<Model> model_;
  Index rows_ = 0;
};

}  // namespace

std::unique_ptr<Command> fit_command() { return std::make_unique<Fit>(); }

}  // namespace batchbayes::cli
