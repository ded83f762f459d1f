// Independent values are drawn on the host. For full covariances, the backend then applies their
// factors.

#include <algorithm>
#include <cmath>
#include <numeric>

#include <batchbayes/model_traits.hpp>
#include <batchbayes/sampler.hpp>

#include "core/backend/draws.hpp"
#include "core/base/say.hpp"
#include "core/model/forms.hpp"
#include "core/model/model_data.hpp"
#include "core/rows/labels.hpp"
#include "core/score/prepared_form.hpp"

namespace batchbayes {
namespace {

using detail::ModelData;

void accumulate(std::span<double> values) {
  std::partial_sum(values.begin(), values.end(), values.begin());
}

std::vector<double> class_chances(const ModelData& model,
                                  const std::optional<std::string>& only_class) {
  if (!only_class) return model.priors;
  const auto k = detail::find_class(detail::Vocabulary(model.classes), *only_class);
  if (!k || model.class_weights[*k] == 0) {
    throw UsageError(say("the model has no rows of a class '{}'; choose one of its classes",
                         a_class(*only_class)));
  }
  std::vector<double> chances(model.classes.size());
  chances[*k] = 1;
  return chances;
}

detail::DrawTables draw_tables(const ModelData& model, std::uint64_t seed,
                               const std::optional<std::string>& only_class) {
  const Index features = model.feature_count();
  const bool words = !model.row_totals.empty();
  detail::DrawTables tables{.seed = seed,
                            .features = features,
                            .class_chances = class_chances(model, only_class),
                            .locations = std::vector<double>(model.class_count() * features, 0),
                            .spreads = std::vector<double>(model.class_count() * features, 1),
                            .category_starts = model.category_starts(),
                            .outcomes = words ? model.probabilities : model.category_probabilities,
                            .row_totals = model.row_totals};
  accumulate(tables.class_chances);
  for (Index j = 0; j < features; ++j) tables.families.push_back(model.family(j));
  // This and the next whole number binarise to 0 and 1 under the model's threshold.
  const double zero = std::floor(model.options.binarize);
  const std::span outcomes(tables.outcomes);
  const std::vector<Index>& starts = tables.category_starts;
  for (Index k = 0; k < model.class_count(); ++k) {
    if (words) accumulate(outcomes.subspan(k * features, features));
    for (Index j = 0, at = k * features; j < features; ++j, ++at) {
      if (model.family(j) == Family::categorical) {
        accumulate(outcomes.subspan(k * starts.back() + starts[j], starts[j + 1] - starts[j]));
      } else if (model.family(j) == Family::bernoulli) {
        tables.locations[at] = zero;
        tables.spreads[at] = model.probabilities[at];
      } else if (model.family(j) == Family::gaussian && model.whitening.empty()) {
        tables.locations[at] = model.means[at];
        tables.spreads[at] = std::sqrt(model.variances[at]);
      }
    }
  }
  return tables;
}

/// Drawing a value costs about what a linear score over 50 classes does.
detail::JobSize drawing_job(const ModelData& model, const Execution& execution) {
  return {{detail::Step::linear, DataType::float64, model.feature_count(), 50},
          static_cast<double>(execution.expected_rows)};
}

/// Gives independent values one covariance. It goes through the backend's linear maps, whose bits
/// do not depend on how many rows come at once.
class Colouring {
 public:
  Colouring(const ModelData& model, Index covariance, const Execution& execution)
      : features_(model.feature_count()) {
    const auto map = [&](std::vector<double> matrix, Index columns) {
      return std::make_unique<detail::PreparedForm>(
          execution, detail::make_affine_form(std::move(matrix), std::vector<double>(columns)));
    };
    if (!model.is_low_rank(covariance)) {
      factor_ = map(detail::cholesky_factor(model.whitening[covariance], features_), features_);
      return;
    }
    const detail::LowRank& form = model.low_rank[covariance];
    deviations_ = detail::deviations(form.noise);
    rank_ = form.axes().count;
    if (rank_ == 0) return;
    to_axes_ = map(form.loadings, features_);
    from_axes_ = map(detail::transposed<double>(form.stretching_axes(), features_), rank_);
  }

  void apply(Array<double>& rows) const {
    if (factor_) {
      rows = mapped(*factor_, rows, features_, features_);
      return;
    }
    if (rank_ > 0)
      detail::add_scaled(
          rows, mapped(*from_axes_, mapped(*to_axes_, rows, features_, rank_), rank_, features_),
          1);
    detail::scale_columns(rows, deviations_);
  }

 private:
  static Array<double> mapped(detail::PreparedForm& map, const Array<double>& rows, Index columns,
                              Index outputs) {
    Array<double> products(std::ssize(rows) / columns * outputs);
    map.score({rows, columns}, {.products = products.data()});
    return products;
  }

  Index features_;
  Index rank_ = 0;
  std::vector<double> deviations_;
  std::unique_ptr<detail::PreparedForm> factor_;
  std::unique_ptr<detail::PreparedForm> to_axes_;
  std::unique_ptr<detail::PreparedForm> from_axes_;
};

}  // namespace

struct Sampler::State {
  Model model;
  const ModelData& data = model.data();
  detail::JobContext context;
  Execution resolved = context.execution();
  std::shared_ptr<const detail::ComputeBackend> backend =
      detail::resolve_backend(resolved, drawing_job(data, resolved));
  std::unique_ptr<detail::RowGenerator> generator;
  std::mutex mutex;
  std::vector<std::unique_ptr<Colouring>> factors{data.whitening.size()};

  State(Model fitted, std::uint64_t seed, const std::optional<std::string>& only_class,
        Execution execution)
      : model(std::move(fitted)),
        context(std::move(execution)),

        generator(detail::make_generator(backend->id(), draw_tables(data, seed, only_class))) {}

  const Colouring& factor_of(Index covariance) {
    const std::scoped_lock lock(mutex);
    if (!factors[covariance])
      factors[covariance] = std::make_unique<Colouring>(data, covariance, resolved);
    return *factors[covariance];
  }

  void apply_factors(Sample& sample) {
    const Index features = sample.features;
    std::vector<std::vector<Index>> members(factors.size());
    for (Index row = 0; row < std::ssize(sample.labels); ++row)
      members[data.covariance_of(sample.labels[row])].push_back(row);
    Array<double> noise;

    for (Index covariance = 0; covariance < std::ssize(members); ++covariance) {
      const std::vector<Index>& rows = members[covariance];
      if (rows.empty()) continue;
      if (resolved.poll) resolved.poll();
      noise.resize(rows.size() * features);

      for (Index i = 0; i < std::ssize(rows); ++i)
        std::copy_n(&sample.values[rows[i] * features], features, &noise[i * features]);
      factor_of(covariance).apply(noise);
      for (Index i = 0; i < std::ssize(rows); ++i) {
        const double* mean = &data.means[sample.labels[rows[i]] * features];
        std::transform(mean, mean + features, &noise[i * features],
                       &sample.values[rows[i] * features], std::plus<>());
      }
    }
  }
};

Sampler::Sampler(Model model, std::uint64_t seed, const std::optional<std::string>& only_class,
                 Execution execution) {
  if (!traits_of(model.kind()).has_density()) {
    throw UsageError(
        fmt::format("{} does not model the features, so it cannot be sampled; fit {} for that",
                    traits_of(model.kind()).generative ? "complement-nb" : "logistic regression",
                    traits_of(model.kind()).generative ? "multinomial-nb" : "lda"));
  }
  if (model.preparation())
    throw UsageError(
        "this model is of prepared columns, such as one-hot categories, so its samples would be no "
        "rows of the table; fit naive-bayes for that");
  state_ = std::make_unique<State>(std::move(model), seed, only_class, std::move(execution));
}

Sampler::Sampler(Sampler&& other) noexcept = default;
Sampler& Sampler::operator=(Sampler&& other) noexcept = default;
Sampler::~Sampler() = default;

Backend Sampler::backend() const { return state_->backend->id(); }

Sample Sampler::rows(Index first, Index count) const {
  if (first < 0 || count < 0)
    throw UsageError(say("[[rows]] is negative; give the number of rows to draw"));
  const Index features = state_->model.feature_count();
  Sample sample{features, Array<double>(count * features), Array<std::int32_t>(count)};
  if (count == 0) return sample;
  const auto& poll = state_->resolved.poll;
  const Index slice_rows =
      poll ? detail::rows_between_polls(1000 * static_cast<double>(features), false) : count;
  for (Index done = 0; done < count; done += slice_rows) {
    if (poll) poll();
    const Index some = std::min(slice_rows, count - done);
    state_->context.run([&] {
      state_->generator->draw(first + done, std::span(sample.labels).subspan(done, some),
                              std::span(sample.values).subspan(done * features, some * features));
    });
  }
  if (!state_->factors.empty()) state_->apply_factors(sample);
  return sample;
}

}  // namespace batchbayes
