// The verbs that are jobs of the library. Each runs its job, and prints what came of it.
#include <fmt/format.h>

#include <cstdio>

#include "command.hpp"
#include "flags.hpp"
#include "result_text.hpp"
#include "terminal.hpp"

namespace batchbayes::cli {
namespace {

using jobs::Request;
using jobs::Summary;
using jobs::Verb;

/// The job's last line. `done` is as in "scored 150 rows".
void report(std::string_view done, const Summary& summary, const std::filesystem::path& output) {
  std::vector<std::string_view> kernels(summary.gpu_kernels.size());
  std::ranges::transform(summary.gpu_kernels, kernels.begin(),
                         [](GpuKernels one) { return to_string(one); });
  std::fflush(stdout);
  print_note(
      fmt::format("{} on {}; {}{}{:.2f} s, overlapping reading {:.2f} s, computing {:.2f} s and "
                  "writing {:.2f} s",
                  done, to_string(summary.backend),
                  kernels.empty() ? "" : fmt::format("{} kernels; ", fmt::join(kernels, " and ")),
                  output.empty() ? "" : fmt::format("wrote {}; ", output.string()), summary.seconds,
                  summary.stages.reading, summary.stages.computing, summary.stages.writing));
}

void print_choices(const Model& model) {
  for (const std::string& line : describe_choices(model, 50)) print_note(line);
}

class JobCommand final : public Command {
 public:
  JobCommand(Verb verb, Description description)
      : verb_(verb), description_(std::move(description)) {}

  [[nodiscard]] Description describe() const override { return description_; }

  Options options() override {
    static const std::string tables =
        "CSV (gzipped too), Parquet, Arrow, JSON lines, NPY or LIBSVM files; folders of them; or - "
        "for standard input";
    static const std::string with_statistics =
        tables + "; .stats files; and models that have kept their statistics";
    const bool learns = verb_ == Verb::fit || verb_ == Verb::stats || verb_ == Verb::tune;
    Options options = jobs::options_of(verb_, request_);
    if (verb_ != Verb::sample)
      options.insert(options.begin(),
                     {"DATA", &request_.data.files, "FILE", learns ? with_statistics : tables});
    if (!learns) options.insert(options.begin(), model_argument(request_.model_file));
    if (verb_ == Verb::tune || verb_ == Verb::evaluate) options.push_back(json_option(json_));
    return options;
  }

  void run() override {
    request_.execution.on_warning = print_warning;
    request_.on_note = [](const Diagnostic& note) { print_note(with_flags(note)); };
    request_.on_pass = [this] {
      return [bar = std::make_shared<ProgressBar>(prints_rows_)](
                 Index rows, std::optional<double> share) { bar->update(rows, share); };
    };
    switch (verb_) {
      case Verb::fit:
        return fit();
      case Verb::stats:
        return stats();
      case Verb::tune:
        return tune();
      case Verb::calibrate:
        return calibrate();
      case Verb::evaluate:
        return evaluate();
      case Verb::predict:
        return write_table(jobs::predict, "scored");
      case Verb::project:
        return write_table(jobs::project, "projected");
      case Verb::sample:
        return write_table(jobs::sample, "drew");
    }
  }

 private:
  void require_output() const {
    if (request_.output.empty()) throw UsageError("-o is empty; give the name of a file");
  }

  void fit() const {
    require_output();
    const auto [model, summary] = jobs::fit(request_);
    print_choices(model);
    report(fmt::format("fitted {} to {} rows, {} features and {} classes", to_string(model.kind()),
                       summary.rows, model.feature_count(), model.class_count()),
           summary, request_.output);
  }

  void stats() const {
    require_output();
    const auto [statistics, summary] = jobs::stats(request_);
    report(fmt::format("gathered {} rows, {} features and {} classes for {}", summary.rows,
                       statistics.schema().features.size(), statistics.classes().size(),
                       to_string(statistics.kind())),
           summary, request_.output);
  }

  void tune() const {
    const auto [tuning, summary] = jobs::tune(request_);
    json_ ? print_json(jobs::to_json(tuning)) : print_summary(tuning);
    std::fflush(stdout);
    print_choices(tuning.model);
    report(fmt::format("tried {} settings on {} rows", tuning.trials.size(), summary.rows), summary,
           request_.output);
  }

  void calibrate() const {
    require_output();
    const auto [model, summary] = jobs::calibrate(request_);
    print_note(describe_calibration(model));
    report(fmt::format("calibrated on {} rows", summary.rows), summary, request_.output);
  }

  void evaluate() const {
    auto result = jobs::evaluate(request_);
    json_ ? print_json(jobs::to_json(result)) : print_summary(result.value.evaluation);
    if (auto& outliers = result.value.outliers; outliers && !json_) print_summary(*outliers);
    report(fmt::format("evaluated {} rows", result.summary.rows), result.summary, request_.report);
  }

  void write_table(Summary (*job)(Request), std::string_view done) {
    prints_rows_ = request_.output.empty() || request_.output == "-";
    const Summary summary = job(request_);
    const std::string resumed =
        request_.write.folder.resume
            ? fmt::format("kept {} finished parts, and ", summary.kept_parts)
            : "";
    report(fmt::format("{}{} {} rows", resumed, done, summary.rows), summary,
           prints_rows_ ? "" : request_.output);
  }

  Verb verb_;
  Description description_;
  Request request_;
  bool json_ = false;
  bool prints_rows_ = false;
};

}  // namespace

std::vector<std::unique_ptr<Command>> job_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  const auto add = [&](Verb verb, Command::Description description) {
    commands.push_back(std::make_unique<JobCommand>(verb, std::move(description)));
  };
  add(Verb::fit, {"fit",
                  "Fit a model to labelled rows",
                  "batchbayes fit iris.csv --model qda --label species -o iris.model",
                  {"DATA", "output"}});
  add(Verb::predict, {"predict",
                      "Classify rows",
                      "batchbayes predict iris.model flowers.csv --proba --keep id -o scores.csv",
                      {"MODEL", "DATA"}});
  add(Verb::evaluate, {"evaluate",
                       "Compare a model's predictions with the true classes",
                       "batchbayes evaluate iris.model test.csv --json",
                       {"MODEL", "DATA"}});
  add(Verb::calibrate, {"calibrate",
                        "Make a model's posteriors honest, on rows that it was not fitted to",
                        "batchbayes calibrate iris.model held-out.csv -o calibrated.model",
                        {"MODEL", "DATA", "output"}});
  add(Verb::stats, {"stats",
                    "Gather or merge the statistics that `fit` needs, to fit from later",
                    "batchbayes stats monday.csv --model qda --label species -o monday.stats",
                    {"DATA", "output"}});
  add(Verb::tune,
      {"tune",
       "Choose pooling, shrinkage or a penalty by cross-validation, and fit with the best",
       "batchbayes tune wine.csv --model qda --label cultivar --folds loo -o best.model",
       {"DATA"}});
  add(Verb::project, {"project",
                      "Project rows onto an LDA model's Fisher components",
                      "batchbayes project lda.model iris.csv --components 2 --keep species",
                      {"MODEL", "DATA"}});
  add(Verb::sample, {"sample",
                     "Draw labelled rows from a generative model",
                     "batchbayes sample iris.model --rows 1000 --seed 1",
                     {"MODEL", "rows"}});
  return commands;
}

}  // namespace batchbayes::cli
