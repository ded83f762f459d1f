#include "jobs/training_input.hpp"

#include <algorithm>

#include "core/base/memory.hpp"
#include "core/base/say.hpp"
#include "core/statistics/statistics_data.hpp"
#include "core/statistics/survey.hpp"
#include "core/statistics/surveyed_statistics.hpp"
#include "io/files/format.hpp"
#include "io/files/places.hpp"
#include "io/models/described_file.hpp"
#include "io/tables/binding/column_finder.hpp"
#include "io/tables/libsvm/svm_source.hpp"
#include "jobs/files.hpp"
#include "jobs/idle_options.hpp"
#include "jobs/provenance.hpp"

namespace batchbayes::jobs {

namespace fs = std::filesystem;

namespace {

bool are_all_among(const std::vector<std::string>& names, const std::vector<std::string>& others) {
  if (names == others) return true;
  const detail::Dictionary known(others);
  return std::ranges::all_of(names,
                             [&](const std::string& name) { return known.find(name).has_value(); });
}

}  // namespace

TrainingInput::TrainingInput(Verb verb, Request& request, Pipeline& pipeline)
    : request_(request), verb_(verb), pipeline_(pipeline) {
  if (request.data.empty()) throw UsageError("no data is given; name at least one file");
  settle_files(request);
  for (const fs::path& output : {request.output, request.report}) {
    if (const fs::path folder = output.parent_path();
        !folder.empty() && !detail::is_stored(output) && !fs::is_directory(folder))
      throw FileError(say("cannot write {}: there is no folder {}; create it first",
                          output.string(), folder.string()));
  }
  const std::vector<fs::path> files = std::exchange(request.data.files, {});
  for (const fs::path& path : files) {
    const auto file = request.data.inputs->look_at(path, request.data.files.empty());
    if (file && detail::format_of(path, *file, request.read) == detail::Format::statistics) {
      add_statistics(request.data.inputs->take(path));
    } else {
      request.data.files.push_back(path);
    }
  }
  if (request.unstated.contains("model"))
    throw UsageError(
        say("the model is not given; add [[model=qda]], or another of {}", model_names()));
  request.fit.validate();
  request.read.model = request.fit.model;
  request.read.binarize = request.fit.binarize;
  if (saved_) take_over_from_saved();
  request.read.imputes = request.fit.impute != Imputation::none;
  request.read.log1p = request.fit.log1p;
  // What cannot be read again is worth more memory.
  if (!request.data.can_be_read_twice() && request.execution.resident_bytes == 0)
    request.execution.resident_bytes = static_cast<Index>(detail::host_memory_bytes() / 4);
  if (!request.data.empty()) open_tables();
  warn_of_idle_options(verb, request, reader_.get());
  if (reader_ && !reader_->unused_folder_columns().empty())
    pipeline.note(
        say("the folders' columns are no features: {}; to use one, name it in "
            "[[categorical]] or [[features]]",
            fmt::to_string(fmt::join(reader_->unused_folder_columns(), ", "))));
  if (reader_ && (saved_ || verb == Verb::stats || request.fit.keep_statistics))
    provenance_ = provenance_of(request, *reader_);
  std::vector<Provenance> all = saved_ ? saved_->provenance() : std::vector<Provenance>();
  if (provenance_) all.push_back(*provenance_);
  check_provenance(all, verb == Verb::fit, request.execution.on_warning);
}

void TrainingInput::widen_saved(const std::vector<std::string>& features) {
  const std::vector<std::string>& own = saved_.value().schema().features;
  if (!saved_->schema().index_base || features == own) return;
  std::vector<std::string> all = own;
  all.insert(all.end(), features.begin(), features.end());
  std::ranges::sort(all, {}, detail::column_number);
  all.erase(std::ranges::unique(all).begin(), all.end());
  if (all.size() > own.size()) saved_->select(all);
}

void TrainingInput::take_over_from_saved() {
  ReadOptions& read = request_.read;
  Statistics& saved = saved_.value();
  if (saved.schema().index_base && read.features.empty()) {
    if (auto shape = detail::scan_svm_shape(request_.data, read)) {
      if (shape->is_base_known && shape->base == 1 && saved.schema().index_base == 0)
        shape->features = detail::numbered_columns(0, std::ssize(shape->features));
      widen_saved(chosen_features({std::move(shape->features)}));
    }
  }
  schema_ = saved.schema();
  // Statistics list the families only where those are mixed.
  if (traits_of(saved.kind()).family == Family::categorical)
    schema_.families.assign(schema_.features.size(), Family::categorical);
  if (const auto& survey = saved.data_in_place().survey) {
    FitOptions& options = request_.fit;
    const FitOptions asked = options;
    survey->data().restore(options);
    // Those that the statistics lack are refused in the fit.
    if (asked.impute != Imputation::none) options.impute = asked.impute;
    if (!asked.log1p.empty()) options.log1p = asked.log1p;
  }
  read.classes = saved.classes();
  read.knows_category = [&saved](Index feature, std::string_view name) {
    return std::ranges::count(saved.categories(feature), name) > 0;
  };
  // To repeat what the statistics were gathered with is no mistake.
  std::erase_if(request_.stated, [&](const Request::Stated& option) {
    const auto agrees = [&](const Provenance& one) {
      return option.name == "weight" ? one.weight == read.weight : one.missing == read.csv.missing;
    };
    if (option.is_empty || !request_.data.empty()) return false;
    if (option.name == "label") return read.label == schema_.label;
    return (option.name == "weight" || option.name == "missing") &&
           std::ranges::all_of(saved.provenance(), agrees);
  });
}

std::vector<std::string> TrainingInput::chosen_features(const Schema& saved) const {
  const ReadOptions& read = request_.read;
  const auto is_feature = [&](std::string_view name) {
    return std::ranges::count(saved.features, name) > 0;
  };
  std::vector<std::string> features =
      read.features.empty() ? saved.features : detail::rejoined(read.features, is_feature);
  for (const std::string& name : detail::rejoined(read.ignore, is_feature)) {
    const auto is_meant = [&](const std::string& feature) {
      return feature == name || feature.starts_with(name + "[");
    };
    if (std::erase_if(features, is_meant) == 0 && !saved_)
      warn(read.on_warning,
           say("the statistics have no feature '{}' for [[ignore]] to leave out", a_feature(name)));
  }
  return features;
}

Statistics TrainingInput::go_on_from(const Model& model, const std::string& name) {
  if (!traits_of(model.kind()).has_statistics())
    throw DataError(
        say("{} is a logistic regression, which cannot take further rows; fit all the rows again",
            name));
  if (!model.statistics())
    throw DataError(
        say("{} is a model without its statistics, so it cannot take further rows; fit it again "
            "with [[keep_statistics]]",
            name));
  if (model.calibration() != nullptr && verb_ == Verb::fit)
    warn(request_.execution.on_warning,
         say("the calibration of {} does not carry over; calibrate the new model", name));
  FitOptions earlier = model.options();
  earlier.keep_statistics = true;
  earlier.calibrate = false;
  const Options from = fit_option_table(earlier);
  const Options to = fit_option_table(request_.fit);
  // Another kind of model has other options.
  const bool is_alike = request_.unstated.contains("model") || request_.fit.model == earlier.model;
  for (std::size_t i = 0; i < to.size() && is_alike; ++i) {
    if (request_.unstated.contains(to[i].part_of.empty() ? to[i].name : to[i].part_of))
      to[i].set(from[i].field.get());
  }
  std::erase_if(request_.unstated, [](std::string_view option) { return option != "binarize"; });
  return *model.statistics();
}

void TrainingInput::add_statistics(detail::InputFile file) {
  const std::string name = file.name();
  FitOptions& options = request_.fit;
  if (request_.write.folder.shard.count > 1)
    throw UsageError(
        say("[[shard]] shares out rows, which .stats files do not have; leave it out"));
  if (!request_.read.families.empty())
    throw UsageError(
        "the families in .stats files are settled; give them to `batchbayes stats` instead");
  Statistics statistics = detail::is_model_file(file)
                              ? go_on_from(detail::load_model(std::move(file)), name)
                              : detail::load_statistics(std::move(file));
  if (request_.unstated.erase("model") > 0) options.model = statistics.kind();
  try {
    if (!statistics.classes().empty()) {
      if (request_.unstated.erase("binarize") == 0 && statistics.binarize() != options.binarize)
        throw DataError(say("it was counted at [[binarize={}]]; gather it again at {}",
                            statistics.binarize(), options.binarize));
      options.binarize = statistics.binarize();
    }
    if (options.unit_length && !statistics.unit_length())
      throw DataError(say("it is of rows as they came; gather it again with [[unit_length]]"));
    options.unit_length = statistics.unit_length();
    detail::check_gathered_for(statistics.data_in_place(), options);
    statistics.reduce_to(options.statistics_kind());
    const std::vector<std::string> features = chosen_features(statistics.schema());
    if (saved_) widen_saved(features);
    if (saved_ && !are_all_among(features, saved_->schema().features))
      throw DataError(
          say("it has more features than the statistics before it, or others; choose those that "
              "all have with "
              "[[features]] or [[ignore]]"));
    statistics.select(saved_ ? saved_->schema().features : features);
    if (saved_) {
      statistics.spell_classes_like(saved_->classes());
      return saved_->merge(statistics);
    }
    saved_ = std::move(statistics);
  } catch (const Error& error) {
    throw DataError(say("{}: {}", name, error.diagnostic()));
  }
}

void TrainingInput::open_tables() {
  ReadOptions& read = request_.read;
  const bool is_settled = !schema_.features.empty();
  if (is_settled) {
    if (read.label.empty() && read.label_files.empty()) read.label = schema_.label;
    read.features.clear();
    if (read.label.empty() && read.label_files.empty() &&
        detail::starts_with_libsvm(request_.data, read))
      read.label = detail::svm_label;
  }
  // LIBSVM files bring their own.
  if (read.label.empty() && read.label_files.empty() &&
      !detail::starts_with_libsvm(request_.data, read))
    throw UsageError(say("the classes are not given; add [[label=COLUMN]] or [[labels=FILE.npy]]"));
  reader_ = std::make_unique<TableReader>(open_reader(request_, is_settled ? &schema_ : nullptr));
  if (!is_settled) schema_ = reader_->schema();
  if (!is_settled && traits_of(request_.fit.model).prepares_columns()) {
    request_.fit.log1p = reader_->options().log1p;
    for (const auto& [name, family] : reader_->options().families)
      request_.fit.categorical.push_back(name);
  }
  schema_.missing = reader_->options().csv.missing;
  const Shard shard = request_.write.folder.shard;
  if (shard.count == 1) return;
  request_.execution.expected_rows = request_.execution.expected_rows / shard.count + 1;
  reader_->read_only(usual_part_rows(reader_->estimated_rows()),
                     [shard](Part part) { return shard.has(part); });
}

void TrainingInput::read(const BatchSink& sink) {
  if (!reader_) {
    const char* kind = request_.data.stream ? "stream" : "pipe";
    if (!request_.data.can_be_read_twice())
      throw DataError(traits_of(request_.fit.model).is_discriminative() || request_.fit.calibrate ||
                              needs_preparation(schema_, request_.fit)
                          ? say("the rows do not fit in memory, and a {} cannot be read again; "
                                "save it to a file, or raise [[resident_bytes]]",
                                kind)
                          : say("Ledoit-Wolf reads the rows twice, which a {} does not allow; save "
                                "it to a file, or use [[shrinkage=oas]]",
                                kind));
    request_.read.on_warning = ignore_warning;
    open_tables();
  }
  const std::unique_ptr<TableReader> reader = std::move(reader_);
  pipeline_.run(*reader, 0, [&](TableBatch& batch) {
    pipeline_.count_bad_rows(batch);
    batch.remove_bad_rows();
    sink(batch.x(), batch.labels(), batch.weights);
    return WriteStep();
  });
}

void TrainingInput::record_in(Statistics& statistics) const {
  if (provenance_) statistics.record(*provenance_);
}

Statistics TrainingInput::gather() {
  if (!request_.data.empty()) {
    Accumulator accumulator(request_.fit, schema_, request_.execution);
    read([&](const MatrixView& x, const LabelView& labels, const WeightView& weights) {
      accumulator.add(x, labels, weights);
    });
    request_.execution.backend = accumulator.backend();
    Statistics fresh = std::move(accumulator).statistics();
    record_in(fresh);
    if (!saved_) return fresh;
    saved_->merge(fresh);
  }
  return std::move(saved_.value());
}

}  // namespace batchbayes::jobs
