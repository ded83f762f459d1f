#include <fmt/core.h>

#include "training_input.hpp"

namespace batchbayes::cli {
namespace {

class Stats final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {"stats", "Gather or merge the statistics that `fit` needs, to fit from later",
            "batchbayes stats monday.csv --model qda --label species -o monday.stats"};
  }

  Arguments arguments() override {
    return input_.arguments_around(
        {shard_argument(input_.shard, "Take only share I, from 0, of N of the rows")});
  }

  void run() override {
    if (input_.options.model == ModelKind::logistic)
      throw UsageError(
          "logistic regression needs the rows themselves, so it has no statistics; give "
          "`batchbayes fit` all the files");
    StreamedJob job(input_.execution);
    input_.prepare();
    const Statistics statistics = input_.gather(job);
    job.write([&] { save_statistics(statistics, input_.output); });
    input_.report_bad_rows(job);
    job.report(fmt::format("gathered {} rows, {} features and {} classes for {}",
                           rows_in(statistics), statistics.schema().features.size(),
                           statistics.classes().size(), to_string(statistics.kind())),
               input_.execution.backend, input_.output);
  }

 private:
  TrainingInput input_;
};

}  // namespace

std::unique_ptr<Command> stats_command() { return std::make_unique<Stats>(); }

}  // namespace batchbayes::cli
