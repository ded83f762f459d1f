#include <fmt/core.h>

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
    options_.uniform_priors = parse_list("--priors", priors_, "uniform", options_.priors);
    options_.balanced_classes =
        parse_list("--class-weights", class_weights_, "balanced", options_.class_weights);
    StreamedJob job(execution_);
    input_.prepare();
    job.compute([&] {
      options_.model == ModelKind::logistic ? fit_in_passes(job) : fit_from_statistics(job);
    });
    const Model& model = model_.value();
    job.write([&] { save_model(model, input_.output); });
    job.report(
        fmt::format("fitted {} to {} rows, {} features and {} classes", to_string(model.kind()),
                    rows_, model.feature_count(), model.class_count()),
        execution_.backend, input_.output);
  }

 private:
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
    return {
        {"--priors", &priors_, "P,Q", "uniform, or one for each class; default: the frequencies"},
        {"--prior-smoothing", &options_.prior_smoothing, "L", "Added to each class's count"},
        {"--divisor", [&](const std::string& name) { options_.divisor = parse_divisor(name); },
         "NAME", "mle (default) or unbiased"},
        {"--pooling", &options_.pooling, "P", "0 to 1: toward the covariance of all classes"},
        {"--shrinkage", &options_.shrinkage, "G", "0 to 1: toward the shrinkage target"},
        {"--shrinkage-target",
         [&](const std::string& name) { options_.shrinkage_target = parse_shrinkage_target(name); },
         "NAME", "identity (default) or diagonal"},
        {"--ridge", &options_.ridge, "R", "0 to 1: toward the unit matrix"},
        {"--var-smoothing",
         [&](const std::string& text) {
           options_.var_smoothing = parse_number("--var-smoothing", text);
         },
         "V", "Naive Bayes: add this share of the largest variance to all"},
        {"--components", &options_.components, "N", "lda: use only the first N Fisher components"},
        {"--alpha", &options_.alpha, "A", "Added to each count of a discrete feature; default: 1"},
        {"--l2", &options_.l2, "X", "logistic: the penalty, 1 / C; default: 0"},
        {"--class-weights", &class_weights_, "W,V", "logistic: balanced, or one for each class"},
        {"--tolerance", &options_.tolerance, "T",
         "logistic: of the standardised gradient; default: 1e-6"},
        {"--max-iterations", &options_.max_iterations, "N", "logistic: default 1000"},
        {"--resident-bytes", &execution_.resident_bytes, "N",
         "logistic: keep no more of the rows in memory than this"}};
  }

  /// Returns whether the list is just `keyword`, and otherwise parses its numbers.
  static bool parse_list(std::string_view option, const std::vector<std::string>& texts,
                         std::string_view keyword, std::vector<double>& values) {
    if (texts.size() == 1 && texts[0] == keyword) return true;
    for (const std::string& text : texts) values.push_back(parse_number(option, text));
    return false;
  }

  TrainingInput input_;
  FitOptions& options_ = input_.options;
  Execution& execution_ = input_.execution;
  std::vector<std::string> priors_;
  std::vector<std::string> class_weights_;
  std::optional<Model> model_;
  Index rows_ = 0;
};

}  // namespace

std::unique_ptr<Command> fit_command() { return std::make_unique<Fit>(); }

}  // namespace batchbayes::cli
