// Whole jobs, from tables to a model, a table or an evaluation. The program's verbs and Python's
// functions are these calls. A job streams its rows, overlaps reading, computing and writing, deals
// with bad rows, and stops when `Execution::poll` throws.
#pragma once

#include <set>

#include <batchbayes/metrics.hpp>
#include <batchbayes/option_table.hpp>
#include <batchbayes/outliers.hpp>
#include <batchbayes/overlap.hpp>
#include <batchbayes/scorer.hpp>
#include <batchbayes/statistics.hpp>
#include <batchbayes/table_reader.hpp>
#include <batchbayes/table_writer.hpp>
#include <batchbayes/tuning.hpp>

namespace batchbayes::jobs {

enum class Verb { fit, stats, tune, predict, evaluate, project, sample, calibrate };

/// Is told the rows of a pass so far, and their share of all if that is known.
using Progress = std::function<void(Index rows, std::optional<double> share)>;

/// The watch on a run of `predict`.
struct WatchOptions {
  std::filesystem::path summary = {};
  std::filesystem::path rejects = {};
  /// Beyond either, the job fails.
  std::optional<Index> most_bad_rows = {};
  std::optional<double> most_bad_share = {};
  /// The rows are one partition of a larger table, so they may all be bad, or unlike the training
  /// rows.
  bool is_of_a_partition = false;
};

/// What a job is to do. It reads only the fields that `options_of` lists for its verb, and those of
/// the first group.
struct Request {
  /// For learning, statistics files and models that have kept theirs may be among the files.
  Tables data = {};
  /// The model to apply; if there is none, that in `model_file`.
  std::optional<Model> model = {};
  std::filesystem::path model_file = {};
  /// Its threads and its handler of warnings serve `read` and `write` too.
  Execution execution = {};
  /// Receives findings that are no warnings, such as that of a cross-check.
  WarningHandler on_note = {};
  /// Called as a pass over the rows begins. What it returns is destroyed as the pass ends.
  std::function<Progress()> on_pass = {};

  ReadOptions read = {};
  /// Where a model, statistics or a table go. A table without a path goes to standard output.
  std::filesystem::path output = {};
  WriteOptions write = {};  ///< Its shard also divides the rows of `stats`.
  std::filesystem::path report = {};

  FitOptions fit = {};
  /// The fit's options that a model among the data is to settle. Statistics files settle only
  /// "model" and "binarize".
  std::set<std::string_view> unstated = {};
  TuneOptions tune = {};

  Outputs outputs = {};  ///< The job itself sets `risk`, `bad_rows` and `marginalise`.
  /// The loss table; if there is none, that in `loss_file`, if any.
  std::optional<LossTable> loss = {};
  std::filesystem::path loss_file = {};
  Index cross_check_rows = 0;
  std::optional<std::string> positive = {};
  Tables outliers = {};
  Index components = 0;

  Index sample_rows = 0;
  std::uint64_t sample_seed = 0;
  std::optional<std::string> sample_class = {};

  /// The options that were set through `options_of`, other than to their defaults.
  struct Stated {
    std::string_view name;
    Option::Need needs;
    bool is_empty;
  };
  std::vector<Stated> stated = {};

  std::optional<double> threshold = {};  ///< See `DecisionRule`.
  /// In place of the model's: one a class, or all the same.
  std::vector<double> priors = {};
  bool uniform_priors = false;
  WatchOptions watch = {};
  std::string model_checksum = {};  ///< The job's own: that of `model_file`.
};

/// The options of a verb, which write to `request`. Those that are not set stay unstated.
Options options_of(Verb verb, Request& request);

/// How a job went.
struct Summary {
  Index rows = 0;        ///< That were used, without those of `kept_parts`.
  Index bad_rows = 0;    ///< Also without those.
  Index kept_parts = 0;  ///< That an earlier run had finished.
  Backend backend = Backend::cpu;
  std::vector<GpuKernels> gpu_kernels = {};
  double seconds = 0;
  StageTimes stages = {};
};

template <class Value>
struct Result {
  Value value;
  Summary summary;
};

struct Scorecard {
  Evaluation evaluation;
  std::optional<OutlierEvaluation> outliers = {};
  Index bad_outlier_rows = 0;
};

/// Each of these three also saves its model or statistics, if there is an `output`.
Result<Model> fit(Request request);
Result<Statistics> stats(Request request);
Result<Tuning> tune(Request request);
/// The model, calibrated on labelled rows that it was not fitted to. It too saves to any `output`.
Result<Model> calibrate(Request request);

Summary predict(Request request);
/// The same table, scored as it is read. It can be read as often as `request.data` can. What is
/// wrong with the options or the columns is thrown here; what is wrong with a row fails the stream,
/// whose message is text, so `spell` words the options in it.
TableStream predict_lazily(Request request, Diagnostic::Speller spell = {});
Result<Scorecard> evaluate(Request request);
Summary project(Request request);
Summary sample(Request request);

/// Throws `UsageError` if writing `output` would destroy an input, or add to an input folder.
void check_output_is_no_input(const std::filesystem::path& output,
                              const std::vector<std::filesystem::path>& inputs);

}  // namespace batchbayes::jobs
