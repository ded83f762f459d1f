#include "dispatch/self_check.hpp"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include <batchbayes/fit.hpp>

#include "core/estimation.hpp"
#include "core/precision_policy.hpp"
#include "cpu/reference/reference_backend.hpp"

namespace batchbayes::detail {
namespace {

constexpr std::int32_t classes = 3;
/// TF32 promises nothing, but this tells a coarse answer from a wrong one.
constexpr double tf32_bound = 0.05;

struct TinyJob {
  Index rows;
  Index features;
  std::vector<float> values;
  std::vector<std::int32_t> codes;
  std::vector<std::int32_t> class_of_code{0, 1, 2};

  TinyJob(Index row_count, Index feature_count) : rows(row_count), features(feature_count) {
    std::mt19937 random;
    std::uniform_real_distribution<float> noise(0, 2);
    for (std::int32_t row = 0; row < rows; ++row) {
      codes.push_back(row % classes);
      for (Index j = 0; j < features; ++j) {
        values.push_back(noise(random) + static_cast<float>((row + j) % classes) / 2);
      }
    }
  }

  /// Posteriors from a model that `backend` alone has gathered, factored and scored. QDA's may
  /// saturate, so its distances follow.
  [[nodiscard]] std::vector<double> run(const ComputeBackend& backend, ModelKind kind,
                                        DataType arithmetic) const {
    const MatrixView x(values, features);
    const auto accumulator = backend.make_accumulator(scatter_shape_for(kind), features, 0);
    accumulator->add({x, codes, MemorySpace::host, class_of_code, classes, {}});
    StatisticsData statistics{kind,   Schema::numbered(features), {"a", "b", "c"},
                              x.type, accumulator->release(),     {}};
    const Model model = estimate_model(statistics, {.model = kind}, backend);

    ScoreForms forms{std::make_shared<ScoreForm>(make_score_form(model, DataType::float64)), {}};
    if (arithmetic == DataType::float32)
      forms.float32 = std::make_shared<ScoreForm>(make_float32_form(model, Precision::f32).value());
    std::vector<double> results(rows * (classes + 1));
    double* distances = kind == ModelKind::qda ? &results[rows * classes] : nullptr;
    backend.make_scorer(forms, 0)->score(x, {.proba = results.data(), .mahalanobis = distances});
    return results;
  }

  /// Counts of the values above 1, and then the sums of a logistic pass.
  [[nodiscard]] std::vector<double> sums(const ComputeBackend& backend) const {
    const TrainingBatch batch{{values, features}, codes,   MemorySpace::host,
                              class_of_code,      classes, {}};
    std::vector<double> all =
        backend.make_counter(0)->count(batch, {features, {Feed::above}, 1}).table;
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

void check_model(const TinyJob& job, const ComputeBackend& backend, ModelKind kind,
                 double float32_bound) {
  const std::vector<double> expected = job.run(*reference_backend(), kind, DataType::float64);
  for (const DataType arithmetic : {DataType::float64, DataType::float32}) {
    compare(job.run(backend, kind, arithmetic), expected,
            arithmetic == DataType::float32 ? float32_bound : float64_log_posterior_bound,
            fmt::format("{} in {}", to_string(kind), to_string(arithmetic)));
  }
}

}  // namespace

void check_against_reference(const ComputeBackend& backend, KernelVariant variant) {
  const double qda_bound = variant == KernelVariant::tf32 ? tf32_bound : float32_posterior_bound;
  const TinyJob job(60, 5);
  check_model(job, backend, ModelKind::qda, qda_bound);
  for (const ModelKind kind : {ModelKind::lda, ModelKind::gaussian_nb})
    check_model(job, backend, kind, float32_posterior_bound);
  // Five features leave most of a matrix instruction's operands 0.
  if (variant != KernelVariant::fma) check_model({150, 36}, backend, ModelKind::qda, qda_bound);
  compare(job.sums(backend), job.sums(*reference_backend()), float64_log_posterior_bound,
          "a count or a gradient");
}

}  // namespace batchbayes::detail
