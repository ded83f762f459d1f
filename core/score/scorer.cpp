// A call goes through these steps, of which a plain model needs only the last: preparing the
// columns; distances to all classes; decisions and sets on the host; setting a calibration aside
// for densities; and the backend.
#include <fmt/core.h>
#include <tbb/parallel_for.h>

#include <cmath>

#include <batchbayes/model_traits.hpp>
#include <batchbayes/scorer.hpp>

#include "core/backend/device_batch.hpp"
#include "core/base/say.hpp"
#include "core/model/form_maker.hpp"
#include "core/model/model_data.hpp"
#include "core/rows/bad_rows.hpp"
#include "core/rows/checks.hpp"
#include "core/rows/sparse.hpp"
#include "core/score/category_lookup.hpp"
#include "core/score/decider.hpp"
#include "core/score/marginal.hpp"
#include "core/score/prepared_form.hpp"

namespace batchbayes {
namespace {

template <Real T>
void check_sizes(const OutputBuffers<T>& buffers, Index rows, Index classes) {
  const auto check = [rows](auto buffer, Index columns, std::string_view name) {
    if (buffer.empty() || std::ssize(buffer) == rows * columns) return;
    throw UsageError(fmt::format("the buffer for {} has {} elements; give it {} x {}", name,
                                 buffer.size(), rows, columns));
  };
  detail::check_top_k(buffers.top_k, classes);
  check(buffers.labels, 1, "labels");
  check(buffers.top_classes, buffers.top_k, "top_classes");
  check(buffers.top_proba, buffers.top_k, "top_proba");
  check(buffers.sets, classes, "sets");
  for (const RealOutput<T>& output : real_outputs<T>())
    check(buffers.*output.buffer, output.by_class ? classes : 1, output.name);
}

void check_available(const detail::ResultPointers& results, const Model& model, bool has_losses) {
  if (results.risk != nullptr && !has_losses)
    throw UsageError(say("risk needs a loss table; add [[loss]]"));
  if (results.log_density != nullptr && traits_of(model.kind()).is_discriminative()) {
    throw UsageError(
        say("logistic regression does not model the features, so it has no [[log_density]]; fit "
            "lda for that"));
  }
  if (results.log_density != nullptr && !traits_of(model.kind()).has_density())
    throw UsageError(say("{} has scores but no [[log_density]]; fit multinomial-nb for that",
                         to_string(model.kind())));
  if (results.mahalanobis != nullptr && !model.has_gaussian_features()) {
    throw UsageError(say(
        "this {} model has no Gaussian features, so it has no [[mahalanobis]]; fit lda for that",
        to_string(model.kind())));
  }
}

/// Naive Bayes skips missing values anyway.
bool has_to_marginalise(const Model& model, bool uses_device_memory) {
  if (traits_of(model.kind()).is_discriminative())
    throw UsageError(
        say("logistic regression does not model the features, so it has no [[marginalise]]; fit "
            "lda for that"));
  if (traits_of(model.kind()).skips_missing()) return false;
  if (model.preparation())
    throw UsageError(
        say("a model that prepares its columns cannot [[marginalise]]; for missing "
            "values, fit it with [[impute=mean]]"));
  if (model.options().unit_length)
    throw UsageError(
        say("a row with missing values has no length to scale by; for [[marginalise]], fit without "
            "[[unit_length]]"));
  if (uses_device_memory)
    throw UsageError(
        "marginalising needs the rows and the results in host memory; copy them there");
  return true;
}

template <Real T>
OutputBuffers<T> rows_of(OutputBuffers<T> buffers, Index first, Index rows, Index classes) {
  const auto cut = [&](auto& buffer, Index columns) {
    if (!buffer.empty()) buffer = buffer.subspan(first * columns, rows * columns);
  };
  cut(buffers.labels, 1);
  cut(buffers.top_classes, buffers.top_k);
  cut(buffers.top_proba, buffers.top_k);
  cut(buffers.sets, classes);
  for (const RealOutput<T>& output : real_outputs<T>())
    cut(buffers.*output.buffer, output.by_class ? classes : 1);
  return buffers;
}

std::vector<Index> united(const std::vector<Index>& some, const std::vector<Index>& others) {
  std::vector<Index> rows;
  std::ranges::set_union(some, others, std::back_inserter(rows));
  return rows;
}

/// Lends `spare` to a buffer that the caller has not given.
template <Real T>
void provide(std::span<T>& buffer, Array<T>& spare, Index size) {
  if (!buffer.empty()) return;
  spare.resize(size);
  buffer = spare;
}

/// Its log posteriors differ as minus half the squared distances do.
Model distance_model(const Model& model) {
  detail::ModelData data = model.data();
  data.options.distance_only = true;
  for (Index k = 0; k < model.class_count(); ++k)
    data.priors[k] = data.class_weights[k] > 0 ? 1 : 0;
  for (auto* table : {&data.probabilities, &data.complements, &data.category_probabilities})
    std::ranges::fill(*table, 1);
  return Model(std::move(data));
}

}  // namespace

struct Scorer::State {
  Model model;
  detail::Decider decider;
  detail::FormMaker maker{model, decider.losses_for_backend()};
  detail::PreparedForm forms;
  detail::CategoryLookup categories{model};
  std::optional<Preparer> preparer;
  std::mutex mutex;
  /// For each backend: the model without its calibration, its `background_model`, and its
  /// `distance_model`.
  using Companions = std::map<Backend, std::unique_ptr<State>>;
  Companions uncalibrated;
  Companions overall;
  Companions of_distances;
  std::once_flag warned_of_full_sets;

  State(Model fitted, const DecisionRule& rule, Execution execution)
      : model(std::move(fitted)),
        decider(model.classes(), rule),
        forms(
            std::move(execution), maker.float64(),
            [this](Precision precision) { return maker.float32(precision); },
            [this] { return maker.sparse(); }) {
    if (model.preparation()) preparer.emplace(model.preparation(), forms.context().execution());
  }

  using Placement = detail::PreparedForm::Placement;

  Placement place(MatrixView x, MemorySpace result_space) {
    // Rows with categories are made dense as they are encoded.
    if (categories.is_used()) x.row_starts = nullptr;
    return forms.place(x, result_space);
  }

  std::vector<Index> score(const MatrixView& x, const detail::ResultPointers& results,
                           const Placement& placement) {
    if (!categories.is_used()) {
      detail::check_no_categories(x, model.features());
      return forms.score(x, results, placement);
    }
    const auto score_block = [&](const MatrixView& encoded, Index first) {
      return forms.score(encoded, detail::from_row(results, first, model.class_count()), placement);
    };
    return forms.context().run([&] {
      return categories.for_each_encoded(x, *placement.backend, forms.context().execution(),
                                         score_block);
    });
  }

  std::vector<Index> score_with_gaps(const MatrixView& x, const detail::ResultPointers& results,
                                     const Placement& placement) {
    detail::ResultPointers listing = results;
    listing.lists_bad_rows = true;
    std::vector<Index> bad_rows = detail::score_marginals(model, forms, placement.backend->id(), x,
                                                          listing, score(x, listing, placement));
    if (bad_rows.empty() || results.lists_bad_rows) return bad_rows;
    std::vector<double> values(x.columns);
    for (Index j = 0; j < x.columns; ++j)
      values[j] = std::isnan(x.at(bad_rows[0], j)) ? 0 : x.at(bad_rows[0], j);
    detail::throw_unscorable_row(bad_rows[0], {values, x.columns}, forms.form());
  }

  template <class Make>
  State& companion(Companions& known, Backend backend, Make make) {
    const std::scoped_lock lock(mutex);
    std::unique_ptr<State>& state = known[backend];
    if (state) return *state;
    Execution execution = forms.context().execution();
    execution.backend = backend;
    // This one gives the warnings.
    execution.on_warning = [](const Diagnostic& /*message*/) {};
    // Isolated, so that this thread takes on no outside task that would want the lock.
    tbb::this_task_arena::isolate(
        [&] { state = std::make_unique<State>(make(), DecisionRule(), execution); });
    return *state;
  }

  /// Rows of the kind that the backend gets for these.
  [[nodiscard]] MatrixView as_prepared(const MatrixView& x) const {
    if (!preparer) return x;
    return {static_cast<const double*>(nullptr), x.rows, model.feature_count()};
  }

  /// Each of these returns the bad rows, if the buffers ask for those.
  template <Real T>
  std::vector<Index> predict_columns(const MatrixView& x, const OutputBuffers<T>& buffers) {
    if (!preparer) return predict_features(x, buffers);
    std::vector<Index> bad_rows;
    preparer->for_each_block(
        x, {}, buffers.bad_rows != nullptr, [&](const PreparedRows& rows, Index first) {
          const auto own = rows_of(buffers, first, rows.rows, model.class_count());
          detail::append_rows(bad_rows, united(rows.bad_rows, predict_features(rows.x(), own)),
                              first);
        });
    return bad_rows;
  }

  template <Real T>
  std::vector<Index> predict_features(const MatrixView& x, const OutputBuffers<T>& buffers) {
    std::vector<Index> bad_rows = predict_decisions(x, buffers);
    if (buffers.distances.empty()) return bad_rows;
    const Index classes = model.class_count();
    Array<T> nearest(x.rows);
    const std::vector<Index> without_distances =
        companion(of_distances, place(x, buffers.space).backend->id(),
                  [&] { return distance_model(model); })
            .template predict_calibrated<T>(x, {.log_proba = buffers.distances,
                                                .mahalanobis = nearest,
                                                .bad_rows = buffers.bad_rows,
                                                .marginalise = buffers.marginalise});
    forms.context().run([&] {
      tbb::parallel_for(Index{0}, x.rows, [&](Index row) {
        const std::span<T> own = buffers.distances.subspan(row * classes, classes);
        const double best = std::ranges::max(own);
        for (T& value : own)
          value = static_cast<T>(std::sqrt(std::pow(double{nearest[row]}, 2) + 2 * (best - value)));
      });
    });
    return united(bad_rows, without_distances);
  }

  template <Real T>
  std::vector<Index> predict_decisions(const MatrixView& x, const OutputBuffers<T>& buffers) {
    const bool decides =
        decider.works_on_host() && !(buffers.labels.empty() && buffers.risk.empty());
    if (!decides && buffers.sets.empty()) return predict_calibrated(x, buffers);
    if (buffers.space == MemorySpace::device)
      throw UsageError(
          "a threshold, further actions and prediction sets need the results in host "
          "memory; give buffers there");
    const Index classes = model.class_count();
    Array<T> spare_proba;
    Array<T> spare_log_proba;
    std::vector<Index> bad_rows;
    const auto predict_slice = [&](const MatrixView& slice, Index first) {
      OutputBuffers<T> own = rows_of(buffers, first, slice.rows, classes);
      const OutputBuffers<T> given = own;
      if (decides) provide(own.proba, spare_proba, slice.rows * classes);
      if (decides) own.risk = {};
      if (!own.sets.empty()) provide(own.log_proba, spare_log_proba, slice.rows * classes);
      detail::append_rows(bad_rows, predict_calibrated(slice, own), first);
      if (decides)
        forms.context().run([&] { decider.decide<T>(own.proba, given.labels, given.risk); });
      if (!own.sets.empty()) fill_sets(slice, own);
    };
    detail::for_each_slice(x, std::max<Index>(256, (Index{1} << 22) / classes), predict_slice);
    return bad_rows;
  }

  template <Real T>
  void fill_sets(const MatrixView& x, const OutputBuffers<T>& buffers) {
    const double least = detail::least_log_posterior(model, buffers.coverage);
    if (std::isinf(least))
      std::call_once(warned_of_full_sets, [&] {
        warn(forms.context().execution().on_warning,
             say("the model was calibrated on too few rows for [[coverage={}]], so every set has "
                 "all classes; calibrate on {} or more",
                 buffers.coverage, std::ceil(buffers.coverage / (1 - buffers.coverage) - 1e-9)));
      });
    // Rounding must not turn out the rows that tie with a held-out one.
    const bool is_coarse = std::same_as<T, float> || widened(x.type) == DataType::float32;
    const double bar = least * (1 + (is_coarse ? 1e-4 : 1e-9));
    std::ranges::transform(buffers.log_proba, buffers.sets.begin(),
                           [bar](T value) { return static_cast<std::uint8_t>(value >= bar); });
  }

  template <Real T>
  std::vector<Index> predict_calibrated(const MatrixView& x, OutputBuffers<T> buffers) {
    const Placement placement = place(x, buffers.space);
    if (model.calibration() == nullptr ||
        (buffers.log_density.empty() && buffers.mahalanobis.empty() &&
         buffers.relative_mahalanobis.empty()))
      return predict_on_backend(x, buffers, placement);
    const OutputBuffers<T> of_density{
        .log_density = std::exchange(buffers.log_density, {}),
        .mahalanobis = std::exchange(buffers.mahalanobis, {}),
        .space = buffers.space,
        .bad_rows = buffers.bad_rows,
        .relative_mahalanobis = std::exchange(buffers.relative_mahalanobis, {}),
        .marginalise = buffers.marginalise};
    State& plain = companion(uncalibrated, placement.backend->id(),
                             [&] { return model.with_calibration(std::nullopt); });
    const std::vector<Index> of_posteriors = predict_on_backend(x, buffers, placement);
    return united(of_posteriors, plain.predict_on_backend(x, of_density, placement));
  }

  template <Real T>
  std::vector<Index> predict_on_backend(const MatrixView& x, const OutputBuffers<T>& buffers,
                                        const Placement& placement) {
    detail::ResultPointers results = detail::result_pointers(buffers);
    T* relative = detail::in_place(buffers.relative_mahalanobis);
    State* of_all = relative == nullptr ? nullptr
                                        : &companion(overall, placement.backend->id(),
                                                     [&] { return background_model(model); });
    if (results.mahalanobis == nullptr) results.mahalanobis = relative;
    std::optional<detail::DeviceBatch> read_twice;
    if (of_all != nullptr && !buffers.marginalise)
      read_twice.emplace(*placement.backend, detail::LabelledBatch{.x = x});
    const MatrixView& rows = read_twice ? read_twice->batch().x : x;
    const bool with_gaps =
        buffers.marginalise && has_to_marginalise(model, buffers.space == MemorySpace::device ||
                                                             x.space == MemorySpace::device);
    std::vector<Index> bad_rows =
        with_gaps ? score_with_gaps(rows, results, placement) : score(rows, results, placement);
    if (of_all == nullptr) return bad_rows;

    Array<double> to_all(x.rows);
    of_all->predict_calibrated<double>(
        rows,
        {.mahalanobis = to_all, .bad_rows = buffers.bad_rows, .marginalise = buffers.marginalise});
    for (Index row = 0; row < x.rows; ++row) {
      const double nearest = static_cast<const T*>(results.mahalanobis)[row];
      relative[row] = static_cast<T>((nearest - to_all[row]) * (nearest + to_all[row]));
    }
    return bad_rows;
  }
};

Scorer::Scorer(Model model, Execution execution)
    : Scorer(std::move(model), std::move(execution), DecisionRule()) {}

Scorer::Scorer(Model model, const LossTable& loss, Execution execution)
    : Scorer(std::move(model), std::move(execution), DecisionRule{.loss = loss}) {}

Scorer::Scorer(Model model, Execution execution, const DecisionRule& rule)
    : state_(std::make_unique<State>(std::move(model), rule, std::move(execution))) {}

Scorer::Scorer(Scorer&& other) noexcept = default;
Scorer& Scorer::operator=(Scorer&& other) noexcept = default;
Scorer::~Scorer() = default;

const Model& Scorer::model() const { return state_->model; }
const std::vector<std::string>& Scorer::decisions() const { return state_->decider.decisions(); }

ScoringPlan Scorer::plan(const MatrixView& x) const {
  return state_->forms.plan(state_->as_prepared(x));
}

GpuKernels Scorer::gpu_kernels(const MatrixView& x) const {
  return state_->forms.kernels(state_->as_prepared(x));
}

template <Real T>
void Scorer::predict_into(const MatrixView& x, const OutputBuffers<T>& buffers) const {
  detail::check_matrix(x, model().column_count());
  check_sizes(buffers, x.rows, model().class_count());
  check_available(detail::result_pointers(buffers), model(), state_->decider.has_losses());
  if (!buffers.relative_mahalanobis.empty() && buffers.space == MemorySpace::device)
    throw UsageError(
        "relative_mahalanobis needs its buffer in host memory; on a device, score background_model "
        "yourself");
  if (!buffers.distances.empty() && !model().has_gaussian_features())
    throw UsageError(
        say("this {} model has no Gaussian features, so it has no [[distances]]; fit lda for that",
            to_string(model().kind())));
  if (!buffers.distances.empty() && buffers.space == MemorySpace::device)
    throw UsageError(
        "the distances to all classes need their buffer in host memory; give one there");
  if (buffers.marginalise) std::ignore = has_to_marginalise(model(), false);
  std::vector<Index> bad_rows = state_->predict_columns(x, buffers);
  if (buffers.bad_rows != nullptr) *buffers.bad_rows = std::move(bad_rows);
}

template <Real T>
Predictions<T> Scorer::predict(const MatrixView& x, const Outputs& outputs) const {
  const Index classes = model().class_count();
  detail::check_matrix(x, model().column_count());
  if (outputs.coverage) std::ignore = detail::least_log_posterior(model(), *outputs.coverage);
  detail::check_top_k(outputs.top_k, classes);
  const auto sized = [&x](auto& array, Index columns) {
    array.resize(x.rows * columns);
    return std::span(array);
  };
  Predictions<T> results;
  OutputBuffers<T> buffers{.labels = sized(results.labels, 1),
                           .top_k = outputs.top_k,
                           .top_classes = sized(results.top_classes, outputs.top_k),
                           .top_proba = sized(results.top_proba, outputs.top_k),
                           .bad_rows = outputs.bad_rows ? &results.bad_rows : nullptr,
                           .marginalise = outputs.marginalise,
                           .coverage = outputs.coverage.value_or(0),
                           .sets = sized(results.sets, outputs.coverage ? classes : 0)};
  for (const RealOutput<T>& output : real_outputs<T>()) {
    if (outputs.*output.wanted)
      buffers.*output.buffer = sized(results.*output.results, output.by_class ? classes : 1);
  }
  predict_into<T>(x, buffers);
  return results;
}

template void Scorer::predict_into(const MatrixView&, const OutputBuffers<float>&) const;
template void Scorer::predict_into(const MatrixView&, const OutputBuffers<double>&) const;
template Predictions<float> Scorer::predict(const MatrixView&, const Outputs&) const;
template Predictions<double> Scorer::predict(const MatrixView&, const Outputs&) const;

}  // namespace batchbayes
