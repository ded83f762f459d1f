// The options of each verb. Those of the fit itself have their table in core/base/fit_options.cpp.
#include <algorithm>
#include <charconv>

#include <batchbayes/jobs.hpp>

#include "core/base/say.hpp"

namespace batchbayes::jobs {
namespace {

using Type = OptionField::Type;
using Need = Option::Need;

Options joined(std::initializer_list<Options> groups) {
  Options all;
  for (const Options& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

Options needing(Need need, Options options) {
  for (Option& option : options) option.needs = need;
  return options;
}

/// -1 unless it is a whole number.
Index parse_count(std::string_view text) {
  Index value = -1;
  return std::from_chars(text.begin(), text.end(), value).ptr == text.end() ? value : -1;
}

OptionField one_character(std::optional<char>& field) {
  return {Type::text, [&field](std::string_view name, const OptionValue& value) {
            const auto text = option_as<std::string>(name, value);
            const bool is_tab = text == "tab" || text == "\\t";
            if (text.size() != 1 && !is_tab && text != "space")
              throw UsageError(say("[[{}]] is '{}'; give one character, tab or space", name, text));
            field = is_tab ? '\t' : text == "space" ? ' ' : text[0];
          }};
}

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  const Shard shard{parse_count(text.substr(0, slash)),
                    slash == std::string_view::npos ? 0 : parse_count(text.substr(slash + 1))};
  if (shard.index >= 0 && shard.index < shard.count) return shard;
  throw UsageError(say("[[shard]] is '{}'; give I/N with I from 0 to N - 1, such as 0/4", text));
}

Index parse_folds(std::string_view text) {
  if (text == "loo") return TuneOptions::leave_one_out;
  if (parse_count(text) >= 2) return parse_count(text);
  throw UsageError(
      say("[[folds]] is '{}'; give 2 or more, or loo to leave out one row at a time", text));
}

Criterion parse_criterion(std::string_view name) {
  if (name == "errors") return Criterion::errors;
  if (name == "log-loss") return Criterion::log_loss;
  if (name == "auc") return Criterion::auc;
  throw UsageError(say("[[criterion]] is '{}'; give errors, log-loss or auc", name));
}

bool is_column_major(std::string_view order) {
  if (order == "C" || order == "F") return order == "F";
  throw UsageError(say("[[npy_order]] is C for rows, or F for columns; give one of those"));
}

Options input_options(ReadOptions& read) {
  CsvOptions& csv = read.csv;
  const auto set_no_header = [&csv](std::string_view name, const OptionValue& value) {
    csv.header = !option_as<bool>(name, value);
  };
  return joined(
      {needing(
           Need::rows,
           {{"on_bad_row",
             {&read.on_bad_row, parse_on_bad_row},
             "WHAT",
             "For a missing, infinite or unreadable value: error, skip, or null for empty results"},
            {"missing", &csv.missing, "A,B",
             "More values that stand for a missing one; a model remembers them"}}),
       needing(Need::files,
               {{"format", &read.format, "NAME",
                 "csv, libsvm, jsonl, parquet, arrow or npy; default: found from each file"}}),
       needing(Need::libsvm_input,
               {{"index_base", &read.index_base, "0|1", "LIBSVM: the first index"}}),
       needing(Need::text_input, {{"encoding", &csv.encoding, "NAME",
                                   "CSV, LIBSVM, JSON: for example windows-1252 or utf-16le"}}),
       needing(Need::csv_input,
               {{"delimiter", one_character(csv.delimiter), "C",
                 "CSV: what parts the columns; default: found from the file"},
                {"decimal", one_character(csv.decimal), "C", "CSV: the decimal mark, . or ,"},
                {"header", &csv.header, "", "CSV: the first line holds names"},
                {"no_header", {Type::flag, set_no_header}, "", "CSV: the columns are x1, x2, ..."},
                {"skip_rows", &csv.skip_rows, "N", "CSV: the lines above the header"},
                {"exact_categories", &csv.exact_categories, "",
                 "CSV: NA, null and the like are categories, not missing values"}})});
}

Options label_options(ReadOptions& read) {
  return needing(Need::rows,
                 {{"label", &read.label, "COLUMN", "The column that holds the classes"},
                  {"labels", &read.label_files, "FILE", "An NPY file of classes, one a row"},
                  {"weight", &read.weight, "COLUMN", "The column that holds row weights"}});
}

Options execution_options(Execution& execution) {
  return joined(
      {{{"backend", {&execution.backend, parse_backend}, "NAME", "auto, cpu, cuda or reference"},
        {"threads", &execution.threads, "N", "Default: every core that the process may use"},
        {"batch_rows", &execution.batch_rows, "N", "Rows to work on at once"}},
       needing(Need::choice_of_arithmetic, {{"precision",
                                             {&execution.precision, parse_precision},
                                             "NAME",
                                             "Of scoring: auto, f64, f32 or tf32"}}),
       needing(Need::gpu,
               {{"device", &execution.device, "N", "Which GPU, from 0"},
                {"gpu_kernels",
                 {&execution.gpu_kernels, parse_gpu_kernels},
                 "NAME",
                 "auto for the fastest on this card, fma, tensor, library or pruned"}})});
}

Option output_option(Request& request, std::string_view help) {
  return {
      .name = "output", .field = &request.output, .value_name = "FILE", .help = help, .alias = "o"};
}

Options table_output_options(Request& request) {
  WriteOptions& write = request.write;
  return joined(
      {{output_option(request,
                      "A .csv, .csv.gz, .tsv, .parquet, .arrow or .npy file, or DIR/ for Parquet "
                      "parts; default: CSV on standard output"),
        {"resume", &write.folder.resume, "", "For a folder: keep the parts that are finished"},
        {"shard",
         {&write.folder.shard, parse_shard},
         "I/N",
         "For a folder: do only share I, from 0, of N"},
        {"part_rows", &write.folder.part_rows, "N", "For a folder: the input rows of each part"},
        {"partition_by", &write.folder.partition_by, "A,B",
         "For a folder: write key=value folders, by input columns or by the prediction"},
        {"overwrite", &write.folder.overwrite, "",
         "For a folder: replace an earlier job's output, once this one is whole"}},
       needing(Need::csv_output, {{"exact_text", &write.exact_text, "",
                                   "CSV: leave text that a spreadsheet would run as it is"}}),
       needing(Need::npy_output,
               {{"npy_type", &write.npy_type, "TYPE", "NPY: for example float16, int32 or '>f8'"},
                {"npy_order",
                 {&write.npy_column_major, is_column_major},
                 "C|F",
                 "NPY: by rows (default) or by columns"}})});
}

Option family_option(ReadOptions& read, Family family) {
  const auto add = [&read, family](std::string_view name, const OptionValue& value) {
    for (const std::string& column : option_as<std::vector<std::string>>(name, value))
      read.families.emplace_back(column, family);
  };
  if (family == Family::categorical)
    return {
        "categorical",
        {Type::list, add},
        "A,B",
        "Take these columns as categories, like those of text (qda, lda, logistic, naive-bayes)"};
  return {.name = to_string(family),
          .field = {Type::list, add},
          .value_name = "A,B",
          .help = "These features are of that family",
          .applies_to = &ModelTraits::mixes_families};
}

/// The rows of the fit's table that the verb has a use for.
Options model_options(Verb verb, Request& request) {
  Options options = fit_option_table(request.fit);
  std::erase_if(options, [verb](const Option& option) {
    if (!option.part_of.empty()) return true;
    if (verb == Verb::fit || option.shapes_statistics) return false;
    const auto is_tuned_with = [&](const ModelTraits& model) {
      return (model.has_only_gaussians() || model.is_discriminative()) &&
             (option.applies_to == nullptr || (model.*option.applies_to)());
    };
    return verb == Verb::stats || option.name == "pooling" || option.name == "shrinkage" ||
           option.name == "l2" || std::ranges::none_of(all_models(), is_tuned_with);
  });
  for (const Option& option : options) request.unstated.insert(option.name);
  return options;
}

Options tuning_options(Request& request) {
  TuneOptions& tune = request.tune;
  // One word is a rule, which only the fit's own option can tell from a number.
  const auto set_shrinkages = [&request](std::string_view name, const OptionValue& value) {
    const bool is_list = option_as<std::string>(name, value).find(',') != std::string::npos;
    if (!is_list) find_option(fit_option_table(request.fit), name)->set(value);
    request.tune.shrinkages = is_list ? option_as<std::vector<double>>(name, value)
                                      : std::vector{std::exchange(request.fit.shrinkage, 0)};
  };
  return {{"folds",
           {&tune.folds, parse_folds},
           "N",
           "Or loo, to leave out one row at a time; default: 5"},
          {.name = "seed",
           .field = &tune.seed,
           .value_name = "N",
           .help = "Of the shuffle within each class; default: 0",
           .needs = Need::shuffle},
          {"criterion",
           {&tune.criterion, parse_criterion},
           "NAME",
           "errors (default), log-loss or auc"},
          {"report", &request.report, "FILE", "Also write an HTML page that draws the grid"},
          {"pooling", &tune.poolings, "P,Q", "The values to try; default: five from 0 to 1"},
          {"shrinkage",
           {Type::text, set_shrinkages},
           "G,H",
           "The values to try, or one rule; default: ten from 0 to 1"},
          {"l2", &tune.penalties, "X,Y",
           "logistic: the penalties to try; default: 0.001, 0.01, ... 10000"}};
}

Options learning_options(Verb verb, Request& request, const Options& own) {
  ReadOptions& read = request.read;
  return joined({{output_option(request, "Where the result goes")},
                 label_options(read),
                 {{"features", &read.features, "A,B", "Default: every other column"},
                  {"ignore", &read.ignore, "A,B", "Columns to leave out"}},
                 model_options(verb, request),
                 {family_option(read, Family::gaussian), family_option(read, Family::bernoulli),
                  family_option(read, Family::categorical)},
                 own,
                 input_options(read),
                 execution_options(request.execution)});
}

Options applying_options(Request& request, const Options& own) {
  return joined({own,
                 {{"features", &request.read.features, "A,B",
                   "The columns that hold the model's features, in its order; default: those of "
                   "their names"}},
                 input_options(request.read),
                 execution_options(request.execution)});
}

Options scoring_options(Request& request) {
  const auto set_priors = [&request](std::string_view name, const OptionValue& value) {
    request.uniform_priors = value == OptionValue("uniform");
    if (!request.uniform_priors) request.priors = option_as<std::vector<double>>(name, value);
  };
  return {
      {.name = "marginalise",
       .field = &request.read.marginalise,
       .help = "qda, lda: score a row with missing values on the features that it has",
       .alias = "marginalize"},
      {"loss", &request.loss_file, "FILE",
       "Decide by least risk; a CSV with the header true,<class>,... and any further actions"},
      {"threshold", &request.threshold, "P",
       "Of two classes, decide the positive one from this posterior on"},
      {.name = "positive",
       .field = &request.positive,
       .value_name = "CLASS",
       .help = "Of two classes, the one that thresholds and metrics are of; default: the second",
       .needs = Need::threshold},
      {"priors",
       {Type::text, set_priors},
       "P,Q",
       "uniform, or one for each class, in place of the model's"},
      {"coverage", &request.outputs.coverage, "P",
       "Prediction sets that hold the true class at this rate; it needs a calibrated model"},
      {"cross_check", &request.cross_check_rows, "N",
       "Score N sampled rows again on the reference backend, and compare"}};
}

Options result_options(Outputs& outputs) {
  Options options{
      {"top_k", &outputs.top_k, "N", "The N most probable classes, with their posteriors"}};
  for (const auto& output : real_outputs<double>()) {
    if (!output.help.empty())
      options.push_back({output.name, &(outputs.*output.wanted), "", output.help});
  }
  return options;
}

Options watch_options(WatchOptions& watch) {
  const auto set_limit = [&watch](std::string_view name, const OptionValue& value) {
    const auto text = option_as<std::string>(name, value);
    if (text.ends_with('%')) {
      watch.most_bad_share = option_as<double>(name, text.substr(0, text.size() - 1)) / 100;
      if (*watch.most_bad_share >= 0 && *watch.most_bad_share <= 1) return;
    } else if (parse_count(text) >= 0) {
      watch.most_bad_rows = parse_count(text);
      return;
    }
    throw UsageError(
        say("[[{}]] is '{}'; give a number of rows, or a share such as 1%", name, text));
  };
  return {{"summary", &watch.summary, "FILE",
           "Write JSON of the rows, bad rows, decisions and each column's shift"},
          {"max_bad_rows",
           {Type::text, set_limit},
           "N|P%",
           "Skip bad rows, but fail if there are more"},
          {"rejects", &watch.rejects, "FILE",
           "Skip bad rows, and keep them in this table with their causes"}};
}

Options table_of(Verb verb, Request& request) {
  const Option keep{"keep", &request.read.keep, "A,B", "Input columns to copy to the output"};
  const Option keep_all{"keep_all", &request.read.keep_all, "", "Copy all input columns"};
  switch (verb) {
    case Verb::fit:
      return learning_options(
          verb, request,
          needing(Need::passes,
                  {{"resident_bytes", &request.execution.resident_bytes, "N",
                    "For a fit of several passes: keep no more of the rows in memory than this"}}));
    case Verb::stats:
      return learning_options(verb, request,
                              {{"shard",
                                {&request.write.folder.shard, parse_shard},
                                "I/N",
                                "Take only share I, from 0, of N of the rows"}});
    case Verb::tune:
      return learning_options(verb, request, tuning_options(request));
    case Verb::predict:
      return applying_options(request, joined({table_output_options(request),
                                               {keep, keep_all},
                                               result_options(request.outputs),
                                               scoring_options(request),
                                               watch_options(request.watch)}));
    case Verb::evaluate:
      return applying_options(
          request,
          joined({label_options(request.read),
                  {{"report", &request.report, "FILE", "Also write an HTML page with plots"},
                   {"outliers", &request.outliers.files, "FILE",
                    "Rows of no class: report how well each score tells them from DATA"}},
                  scoring_options(request)}));
    case Verb::calibrate:
      return applying_options(request,
                              joined({{output_option(request, "Where the calibrated model goes")},
                                      label_options(request.read)}));
    case Verb::project:
      return applying_options(
          request,
          joined({table_output_options(request),
                  {{"components", &request.components, "N", "Default: all"}, keep, keep_all}}));
    case Verb::sample:
      break;
  }
  return joined(
      {table_output_options(request),
       {{"rows", &request.sample_rows, "N", "How many"},
        {"seed", &request.sample_seed, "N", "The same seed gives the same rows; default: 0"},
        {"class", &request.sample_class, "NAME", "Draw this class only"}},
       execution_options(request.execution)});
}

}  // namespace

Options options_of(Verb verb, Request& request) {
  Options options = table_of(verb, request);
  for (Option& option : options) {
    const OptionField field = option.field;
    const OptionValue usual = field.get ? field.get() : OptionValue();
    option.field.set = [&request, field, usual, needs = option.needs](std::string_view name,
                                                                      const OptionValue& value) {
      field.set(name, value);
      request.unstated.erase(name);
      // As from an unset variable of the shell.
      const bool is_empty = value == OptionValue("") && name != "missing";
      if (is_empty || usual == OptionValue() || field.get() != usual)
        request.stated.push_back({name, needs, is_empty});
    };
  }
  return options;
}

}  // namespace batchbayes::jobs
