#include "jobs/idle_options.hpp"

#include <algorithm>

#include "core/base/say.hpp"
#include "io/files/format.hpp"

namespace batchbayes::jobs {
namespace {

using enum Option::Need;

/// Why a job lacks what some options need.
using Lacks = std::map<Option::Need, Diagnostic>;

void add_lacks_of_input(const Request& request, const TableReader* reader, Lacks& lacks) {
  const bool may_be_any = !request.outliers.files.empty();
  const bool has_csv = may_be_any || (reader != nullptr && reader->may_read_csv());
  const bool has_libsvm = may_be_any || (reader != nullptr && reader->may_read_libsvm());
  if (reader == nullptr) lacks[rows] = "statistics files have settled it";
  if (!may_be_any && (reader == nullptr || request.data.stream))
    lacks[files] = "no table is read from a file";
  if (!has_csv) lacks[csv_input] = "no input is CSV";
  if (!has_libsvm) lacks[libsvm_input] = "no input is LIBSVM";
  if (!has_csv && !has_libsvm && (reader == nullptr || !reader->may_read_json()))
    lacks[text_input] = "no input is a text file";
}

void add_lacks_of_output(const Request& request, Lacks& lacks) {
  const auto format = TableWriter::is_folder(request.output)
                          ? detail::Format::parquet
                          : detail::format_by_name(request.output).value_or(detail::Format::csv);
  if (format != detail::Format::csv) lacks[csv_output] = "the output is not CSV";
  if (format != detail::Format::npy) lacks[npy_output] = "the output is not NPY";
}

void add_lacks_of_work(Verb verb, const Request& request, const TableReader* reader, Lacks& lacks) {
  const Execution& execution = request.execution;
  const FitOptions& fit = request.fit;
  if (execution.backend == Backend::cpu || execution.backend == Backend::reference)
    lacks[gpu] = say("[[backend={}]] uses no GPU", to_string(execution.backend));
  const bool may_choose =
      (verb == Verb::predict || verb == Verb::evaluate) && execution.backend != Backend::reference;
  if (!may_choose && execution.precision != Precision::f64)
    lacks[choice_of_arithmetic] = "this job works in float64";
  if (fit.shrinkage_rule == ShrinkageRule::by_class)
    lacks[shrinkage] = say("[[shrinkage=auto]] has a target of its own");
  const bool tries_some = verb == Verb::tune && request.tune.shrinkages != std::vector{0.0};
  if (fit.shrinkage_rule == ShrinkageRule::fixed && fit.shrinkage == 0 && !tries_some)
    lacks[shrinkage] = "nothing is shrunk";
  if (request.tune.folds == TuneOptions::leave_one_out)
    lacks[shuffle] = "leaving out one row at a time needs no shuffle";
  if (traits_of(fit.model).generative && !fit.calibrate &&
      !(fit.keep_statistics && fit.shrinkage_rule != ShrinkageRule::fixed) &&
      (reader == nullptr || !needs_preparation(reader->schema(), fit)))
    lacks[passes] = "this fit keeps no rows";
  if (verb == Verb::predict && !request.threshold)
    lacks[threshold] = say("there is no [[threshold]]");
}

void warn_of(const Lacks& lacks, const Request& request) {
  for (const Request::Stated& option : request.stated) {
    if (const auto lack = lacks.find(option.needs); lack != lacks.end() && !option.is_empty)
      warn(request.execution.on_warning,
           say("[[{}]] has no effect, since {}", option.name, lack->second));
  }
}

}  // namespace

void warn_of_idle_options(Verb verb, const Request& request, const TableReader* reader) {
  Lacks lacks;
  add_lacks_of_input(request, reader, lacks);
  add_lacks_of_output(request, lacks);
  add_lacks_of_work(verb, request, reader, lacks);
  warn_of(lacks, request);
  const auto is_stated = [&](std::string_view name) {
    return std::ranges::count(request.stated, name, &Request::Stated::name) > 0;
  };
  if (is_stated("header") && is_stated("no_header"))
    warn(request.execution.on_warning,
         say("[[header]] and [[no_header]] contradict each other, so one has no effect"));
  for (const Request::Stated& option : request.stated) {
    if (option.is_empty)
      warn(request.execution.on_warning, say("[[{}]] is empty, so it has no effect", option.name));
  }
}

void warn_of_idle_options(const Request& request, Backend chosen) {
  if (chosen != Backend::cuda)
    warn_of({{gpu, say("the job ran on the CPU; [[backend=cuda]] insists on a GPU")}}, request);
}

void warn_of_idle_options(const Request& request, const Model& fitted) {
  const std::vector<Family>& families = fitted.schema().families;
  if (traits_of(fitted.kind()).prepares_columns() && families.empty())
    warn_of({{category, "no column is categorical"}}, request);
  if (families.empty() || fitted.preparation()) return;
  const auto gaussians = std::ranges::count(families, Family::gaussian);
  Lacks lacks;
  if (gaussians == 0) lacks[gaussian_feature] = "no feature is Gaussian";
  if (gaussians == std::ssize(families)) lacks[discrete_feature] = "every feature is Gaussian";
  if (std::ranges::count(families, Family::bernoulli) == 0)
    lacks[bernoulli_feature] = say("no feature is named by [[bernoulli]]");
  warn_of(lacks, request);
}

}  // namespace batchbayes::jobs
