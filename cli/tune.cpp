#include <fmt/core.h>

#include <cmath>

#include "model_arguments.hpp"
#include "printing.hpp"
#include "terminal.hpp"
#include "training_input.hpp"

namespace batchbayes::cli {
namespace {

Json shrinkage_of(const Tuning& tuning, double shrinkage) {
  const ShrinkageRule rule = tuning.model.options().shrinkage_rule;
  return rule == ShrinkageRule::fixed ? Json(shrinkage) : Json(to_string(rule));
}

std::string shrinkage_text(const Tuning& tuning, double shrinkage) {
  const Json value = shrinkage_of(tuning, shrinkage);
  return value.is_string() ? value.get<std::string>() : fmt::format("{:g}", shrinkage);
}

Json to_json(const Tuning& tuning, const Trial& trial) {
  Json json{{"pooling", trial.pooling},
            {"shrinkage", shrinkage_of(tuning, trial.shrinkage)},
            {"shrinkage_target", to_string(tuning.model.options().shrinkage_target)}};
  if (!trial.problem.empty()) {
    json["problem"] = trial.problem;
    return json;
  }
  json["errors"] = json_count(trial.errors);
  json["accuracy"] = 1 - trial.errors / tuning.weight;
  json["log_loss"] = trial.log_loss;
  return json;
}

Json to_json(const Tuning& tuning) {
  Json json{{"model", to_string(tuning.model.kind())},
            {"rows", tuning.fold_of_row.size()},
            {"folds", tuning.folds},
            {"best", to_json(tuning, tuning.trials[tuning.best])},
            {"grid", Json::array()},
            {"failed", Json::array()}};
  for (const Trial& trial : tuning.trials)
    json[trial.problem.empty() ? "grid" : "failed"].push_back(to_json(tuning, trial));
  return json;
}

void print_grid(const Tuning& tuning) {
  const bool pools = tuning.model.kind() != ModelKind::lda;
  TextTable table{{"shrinkage"}};
  for (const double pooling : tuning.poolings)
    table[0].push_back(pools ? fmt::format("pooling {:g} ", pooling) : "lda ");
  std::string problem;
  for (std::size_t g = 0; g < tuning.shrinkages.size(); ++g) {
    table.push_back({shrinkage_text(tuning, tuning.shrinkages[g])});
    for (std::size_t at = g; at < tuning.trials.size(); at += tuning.shrinkages.size()) {
      const Trial& trial = tuning.trials[at];
      if (problem.empty()) problem = trial.problem;
      table.back().push_back(trial.problem.empty()
                                 ? fmt::format("{:.10g} ({:.4g}){}", trial.errors, trial.log_loss,
                                               &trial == &tuning.trials[tuning.best] ? '*' : ' ')
                                 : "fails ");
    }
  }
  fmt::print("errors (log loss) of {} rows in {} folds\n\n", tuning.fold_of_row.size(),
             tuning.folds);
  print_table(table);
  const Trial& best = tuning.trials[tuning.best];
  fmt::print("\n* best: {}--shrinkage {}, with an accuracy of {:.4f}\n",
             pools ? fmt::format("--pooling {:g} ", best.pooling) : "",
             shrinkage_text(tuning, best.shrinkage), 1 - best.errors / tuning.weight);
  if (!problem.empty()) fmt::print("the first that fails: {}\n", problem);
}

class Tune final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {"tune", "Choose pooling and shrinkage by cross-validation, and fit with the best",
            "batchbayes tune wine.csv --model qda --label cultivar --folds loo -o best.model"};
  }

  Arguments arguments() override {
    input_.needs_output = false;
    const auto set_shrinkages = [&](const std::string& text) {
      const bool is_list = text.find(',') != std::string::npos;
      how_.shrinkages = is_list ? parse_numbers("--shrinkage", text)
                                : std::vector{parse_shrinkage(text, input_.options).value_or(0)};
    };
    return input_.arguments_around(joined(
        {{{"--folds", [&](const std::string& text) { how_.folds = parse_folds(text); }, "N",
           "Or loo, to leave out one row at a time; default: 5"},
          {"--seed", &seed_, "N", "Of the shuffle within each class; default: 0"},
          {"--criterion", [&](const std::string& name) { how_.criterion = parse_criterion(name); },
           "NAME", "errors (default) or log-loss"},
          {"--report", &report_file_, "FILE", "Also write an HTML page that draws the grid"},
          json_argument(json_),
          {"--pooling",
           [&](const std::string& text) { how_.poolings = parse_numbers("--pooling", text); },
           "P,Q", "The values to try; default: five from 0 to 1"},
          {"--shrinkage", set_shrinkages, "G,H",
           "The values to try, or one rule; default: ten from 0 to 1"}},
         gaussian_arguments(input_.options)}));
  }

  void run() override {
    how_.seed = seed_;
    if (how_.poolings.size() == 1) input_.options.pooling = how_.poolings[0];
    StreamedJob job(input_.execution);
    input_.prepare();
    check_output_is_no_input(report_file_, input_.tables());
    if (input_.has_statistics())
      throw UsageError("tuning holds out rows, which .stats files do not have; give it the tables");
    if (!report_file_.empty() &&
        std::filesystem::weakly_canonical(std::filesystem::absolute(report_file_)) ==
            std::filesystem::weakly_canonical(std::filesystem::current_path() / input_.output))
      throw UsageError("--report and --output name the same file; choose two names");
    std::optional<Tuning> result;
    job.compute([&] {
      result = tune([&](const BatchSink& sink) { input_.read(job, sink); }, input_.schema(),
                    input_.options, how_, input_.execution);
    });
    const Tuning& tuning = result.value();
    input_.report_bad_rows(job);
    job.write([&] {
      if (!input_.output.empty()) save_model(tuning.model, input_.output);
      json_ ? print_json(to_json(tuning)) : print_grid(tuning);
      std::fflush(stdout);
      if (!report_file_.empty()) write_tuning_report(tuning, report_file_);
    });
    for (const std::string& line : describe_choices(tuning.model, 50)) print_note(line);
    job.report(fmt::format("tried {} settings on {} rows", tuning.trials.size(),
                           tuning.fold_of_row.size()),
               tuning.backend, input_.output);
  }

 private:
  static Index parse_folds(const std::string& text) {
    if (text == "loo") return TuneOptions::leave_one_out;
    const bool is_count = !text.empty() && text.size() < 18 &&
                          text.find_first_not_of("0123456789") == std::string::npos;
    if (is_count && std::stoll(text) >= 2) return std::stoll(text);
    throw UsageError(fmt::format(
        "--folds is '{}'; give 2 or more, or loo to leave out one row at a time", text));
  }

  static Criterion parse_criterion(const std::string& name) {
    if (name == "errors" || name == "log-loss")
      return name == "errors" ? Criterion::errors : Criterion::log_loss;
    throw UsageError(fmt::format("--criterion is '{}'; give errors or log-loss", name));
  }

  TrainingInput input_;
  TuneOptions how_;
  std::int64_t seed_ = 0;
  std::filesystem::path report_file_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> tune_command() { return std::make_unique<Tune>(); }

}  // namespace batchbayes::cli
