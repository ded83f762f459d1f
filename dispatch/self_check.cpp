#include "dispatch/self_check.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <random>

#include <batchbayes/fit.hpp>

#include "core/fit/estimation.hpp"
#include "core/model/forms.hpp"
#include "core/model/precision_policy.hpp"
#include "cpu/reference/reference_backend.hpp"

namespace batchbayes::detail {
namespace {

/// TF32 promises nothing, but this tells a coarse answer from a wrong one.
constexpr double tf32_bound = 0.05;

struct TinyJob {
  Index rows;
  Index features;
  std::int32_t classes;
  std::vector<float> values;
  std::vector<std::int32_t> codes;
  std::vector<std::int32_t> class_of_code;

  TinyJob(Index row_count, Index feature_count, std::int32_t class_count = 3, float spacing = 0.5)
      : rows(row_count), features(feature_count), classes(class_count), class_of_code(classes) {
    std::iota(class_of_code.begin(), class_of_code.end(), 0);
    std::mt19937 random;
    std::uniform_real_distribution<float> noise(0, 2);
    for (std::int32_t row = 0; row < rows; ++row) {
      codes.push_back(row % classes);
      for (Index j = 0; j < features; ++j) {
        values.push_back(noise(random) + static_cast<float>((row + j) % classes) * spacing);
      }
    }
  }

  [[nodiscard]] Model fit(const ComputeBackend& backend, ModelKind kind) const {
    const MatrixView x(values, features);
    const auto accumulator =
        backend.make_compact_accumulator(scatter_shape_for(kind), features, 0, false);
    accumulator->add({x, codes, MemorySpace::host, class_of_code, classes, {}});
    StatisticsData statistics{
        kind,   Schema::numbered(features), Schema::numbered(classes).features,
        x.type, accumulator->release(),     {}};
    return estimate_model(statistics, {.model = kind, .shrinkage = rows < features ? 0.5 : 0},
                          backend);
  }

  /// Posteriors. QDA's may saturate, so its distances follow.
  [[nodiscard]] std::vector<double> score(const ComputeBackend& backend, const Model& model,
                                          DataType arithmetic = DataType::float64) const {
    ScoreForms forms{std::make_shared<ScoreForm>(make_score_form(model, DataType::float64)), {}};
    if (arithmetic == DataType::float32)
      forms.float32 = std::make_shared<ScoreForm>(make_float32_form(model, Precision::f32).value());
    std::vector<double> results(rows * (classes + 1));
    double* distances = model.kind() == ModelKind::qda ? &results[rows * classes] : nullptr;
    backend.make_scorer(forms, 0)->score({values, features},
                                         {.proba = results.data(), .mahalanobis = distances});
    return results;
  }

  /// Counts of the values above 1, and then the sums of a logistic pass.
  [[nodiscard]] std::vector<double> sums(const ComputeBackend& backend) const {
    const LabelledBatch batch{{values, features}, codes,   MemorySpace::host,
                              class_of_code,      classes, {}};
    std::vector<double> all =
        backend.make_counter(0)->count(batch, {features, {Transform::above}, 1}).table;
    const std::vector<double> point(values.begin(), values.begin() + classes * features);
    const std::span<const double> some = point;
    LogisticSums logistic(features, classes);
    backend.make_objective(0)->add(
        batch, 0, {some.first(features), point, some.first(classes), some.last(classes)}, logistic);
    all.insert(all.end(), logistic.values.begin(), logistic.values.end());
    return all;
  }
};

void compare(const std::vector<double>& found, const std::vector<double>& expected, double bound,
             std::string_view what) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(found[i] - expected[i]) <= bound) continue;
    throw BackendError(fmt::format("{} gave {} instead of {}", what, found[i], expected[i]));
  }
}

std::vector<std::pair<TinyJob, ModelKind>> jobs_for(KernelVariant variant) {
  const TinyJob narrow(60, 5);
  const TinyJob low_rank(12, 64);
  std::vector jobs{std::pair{narrow, ModelKind::qda},
                   {narrow, ModelKind::lda},
                   {narrow, ModelKind::gaussian_nb},
                   {low_rank, ModelKind::qda}};
  // Five features leave most of a matrix instruction's operands 0.
  if (uses_tensor_cores(variant)) jobs.emplace_back(TinyJob(150, 36), ModelKind::qda);
  // Only many classes that lie far apart are pruned.
  if (variant == KernelVariant::pruned) jobs.emplace_back(TinyJob(240, 8, 12, 4), ModelKind::qda);
  return jobs;
}

}  // namespace

void check_scoring(const ComputeBackend& backend, KernelVariant variant) {
  const ComputeBackend& reference = *reference_backend();
  for (const auto& [job, kind] : jobs_for(variant)) {
    const Model model = job.fit(reference, kind);
    const std::vector<double> expected = job.score(reference, model);
    compare(job.score(backend, model), expected, float64_log_posterior_bound,
            fmt::format("{} in float64", to_string(kind)));
    const bool is_coarse = variant == KernelVariant::tf32 && kind == ModelKind::qda;
    compare(job.score(backend, model, DataType::float32), expected,
            is_coarse ? tf32_bound : float32_posterior_bound,
            fmt::format("{} in float32", to_string(kind)));
  }
}

void check_fitting(const ComputeBackend& backend, KernelVariant variant) {
  const ComputeBackend& reference = *reference_backend();
  for (const auto& [job, kind] : jobs_for(variant)) {
    compare(job.score(reference, job.fit(backend, kind)),
            job.score(reference, job.fit(reference, kind)), float64_log_posterior_bound,
            fmt::format("a {} fit", to_string(kind)));
  }
  const TinyJob job(60, 5);
  compare(job.sums(backend), job.sums(reference), float64_log_posterior_bound,
          "a count or a gradient");
}

}  // namespace batchbayes::detail
