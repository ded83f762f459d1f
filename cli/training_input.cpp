#include "training_input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "terminal.hpp"

namespace batchbayes::cli {

namespace fs = std::filesystem;

Arguments TrainingInput::arguments_around(const Arguments& own) {
  const auto set_model = [&](const std::string& name) {
    options.model = parse_model_kind(name);
    has_model_ = true;
  };
  const auto set_binarize = [&](const std::string& text) {
    options.binarize = parse_number("--binarize", text);
    has_binarize_ = true;
  };
  Argument data = data_argument(data_);
  data.help += "; and .stats files";
  return joined(
      {{data,
        {"--model", set_model, "NAME",
         "qda, lda, gaussian-nb, bernoulli-nb, categorical-nb, multinomial-nb, naive-bayes or "
         "logistic; default: that of the .stats files"},
        {"-o,--output", &output, "FILE", "Where the result goes", needs_output}},
       label_arguments(read_options_),
       {{"--features", &read_options_.features, "A,B", "Default: every other column"},
        {"--ignore", &read_options_.ignore, "A,B", "Columns to leave out"},
        {"--unit-length", &options.unit_length, "",
         "Scale each row to length 1, now and in scoring"},
        {"--binarize", set_binarize, "T", "A Bernoulli feature is 1 above this; default: 0"},
        {"--gaussian", &families_[Family::gaussian], "A,B",
         "naive-bayes: these features are Gaussian"},
        {"--bernoulli", &families_[Family::bernoulli], "A,B", "naive-bayes: these are Bernoulli"},
        {"--categorical", &families_[Family::categorical], "A,B",
         "naive-bayes: these are categorical"}},
       own,
       input_arguments(read_options_),
       execution_arguments(execution)});
}

void TrainingInput::prepare() {
  check_output_is_no_input(output, data_);
  const Paths files = list_data_files(data_, print_warning);
  for (const Paths& inputs : {files, read_options_.label_files})
    check_output_is_no_input(output, inputs);
  if (const fs::path folder = output.parent_path(); !folder.empty() && !fs::is_directory(folder))
    throw FileError(fmt::format("cannot write {}: there is no folder {}; create it first",
                                output.string(), folder.string()));

  for (const auto& [family, names] : families_) {
    for (const std::string& name : names) read_options_.families.emplace_back(name, family);
  }
  std::set<fs::path> seen;
  for (const fs::path& file : files) {
    if (!seen.insert(fs::weakly_canonical(file)).second)
      print_warning(fmt::format("{} is given twice, so its rows count twice", file.string()));
    is_statistics_file(file) ? add_statistics(file) : tables_.push_back(file);
  }
  if (!has_model_)
    throw UsageError("the model is not given; add --model qda, or another that --help lists");
  options.validate();
  read_options_.model = options.model;
  read_options_.threads = execution.threads;
  if (saved_) schema_ = saved_->schema();
  if (!tables_.empty()) open_tables();
}

std::vector<std::string> TrainingInput::chosen_features(const Schema& saved) const {
  std::vector<std::string> features =
      read_options_.features.empty() ? saved.features : read_options_.features;
  for (const std::string& name : read_options_.ignore) {
    const auto is_meant = [&](const std::string& feature) {
      return feature == name || feature.starts_with(name + "[");
    };
    if (std::erase_if(features, is_meant) == 0 && !saved_)
      print_warning(
          fmt::format("the statistics have no feature '{}' for --ignore to leave out", name));
  }
  return features;
}

void TrainingInput::add_statistics(const fs::path& file) {
  if (shard.count > 1)
    throw UsageError("--shard shares out rows, which .stats files do not have; leave it out");
  if (!read_options_.families.empty())
    throw UsageError(
        "the families in .stats files are settled; give them to `batchbayes stats` instead");
  Statistics statistics = load_statistics(file);
  if (!std::exchange(has_model_, true)) options.model = statistics.kind();
  try {
    if (!statistics.classes().empty() && std::exchange(has_binarize_, true) &&
        statistics.binarize() != options.binarize)
      throw DataError(fmt::format("it was counted at --binarize {}; gather it again at {}",
                                  statistics.binarize(), options.binarize));
    if (!statistics.classes().empty()) options.binarize = statistics.binarize();
    if (options.unit_length && !statistics.unit_length())
      throw DataError("it is of rows as they came; gather it again with --unit-length");
    options.unit_length = statistics.unit_length();
    statistics.reduce_to(options.statistics_kind());
    const std::vector<std::string> features = chosen_features(statistics.schema());
    if (saved_ && features.size() > saved_->schema().features.size())
      throw DataError(
          "it has more features than the statistics before it; choose those that all have with "
          "--features or --ignore");
    statistics.select(saved_ ? saved_->schema().features : features);
    if (saved_) return saved_->merge(statistics);
    saved_ = std::move(statistics);
  } catch (const Error& error) {
    throw DataError(fmt::format("{}: {}", file.string(), error.what()));
  }
}

void TrainingInput::open_tables() {
  ReadOptions& how = read_options_;
  if (schema_.features.empty()) {
    reader_ = std::make_unique<TableReader>(tables_, how);
    schema_ = reader_->schema();
  } else {
    if (how.label.empty() && how.label_files.empty()) how.label = schema_.label;
    how.features.clear();
    reader_ = std::make_unique<TableReader>(tables_, how, schema_);
  }
  if (how.label.empty() && schema_.label.empty() && how.label_files.empty())
    throw UsageError("the classes are not given; add --label COLUMN or --labels FILE.npy");
  execution.expected_rows = reader_->estimated_rows() / shard.count;
  if (shard.count > 1)
    reader_->read_only(usual_part_rows(reader_->estimated_rows()),
                       [this](Part part) { return shard.has(part); });
}

void TrainingInput::read(StreamedJob& job, const BatchSink& sink) {
  if (!reader_) {
    if (!std::all_of(tables_.begin(), tables_.end(), can_be_read_twice))
      throw DataError(options.model == ModelKind::logistic
                          ? "the rows do not fit in memory, and a pipe cannot be read again; save "
                            "it to a file, or raise --resident-bytes"
                          : "Ledoit-Wolf reads the rows twice, which a pipe does not allow; save "
                            "it to a file, or use --shrinkage oas");
    read_options_.on_warning = [](const std::string& /*given already*/) {};
    open_tables();
  }
  const std::unique_ptr<TableReader> reader = std::move(reader_);
  job.run(*reader, 0, [&](TableBatch& batch) {
    job.count_bad_rows(batch);
    batch.remove_bad_rows();
    sink(batch.x(), batch.labels(), batch.weights);
    return WriteStep();
  });
}

Statistics TrainingInput::gather(StreamedJob& job) {
  if (!tables_.empty()) {
    Accumulator accumulator(options, schema_, execution);
    read(job, [&](const MatrixView& x, const LabelView& labels, const WeightView& weights) {
      accumulator.add(x, labels, weights);
    });
    execution.backend = accumulator.backend();
    Statistics fresh = std::move(accumulator).statistics();
    if (!saved_) return fresh;
    saved_->merge(fresh);
  }
  return std::move(saved_.value());
}

Index rows_in(const Statistics& statistics) {
  Index rows = 0;
  for (Index k = 0; k < std::ssize(statistics.classes()); ++k) rows += statistics.rows(k);
  return rows;
}

}  // namespace batchbayes::cli
