#include <fmt/core.h>

#include <cmath>

#include <batchbayes/model_traits.hpp>
#include <batchbayes/scorer.hpp>

#include "core/backend/device_batch.hpp"
#include "core/base/say.hpp"
#include "core/model/forms.hpp"
#include "core/model/precision_policy.hpp"
#include "core/rows/bad_rows.hpp"
#include "core/rows/checks.hpp"
#include "core/rows/sparse.hpp"
#include "core/score/category_lookup.hpp"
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
  if (model.options().unit_length)
    throw UsageError(
        say("a row with missing values has no length to scale by; for [[marginalise]], fit without "
            "[[unit_length]]"));
  if (uses_device_memory)
    throw UsageError(
        "marginalising needs the rows and the results in host memory; copy them there");
  return true;
}

}  // namespace

struct Scorer::State {
  Model model;
  std::vector<double> losses;  ///< Decisions x true classes.
  detail::PreparedForm forms;
  detail::CategoryLookup categories;
  std::mutex mutex;
  std::map<Backend, Scorer> overall;

  State(Model fitted, std::vector<double> loss_matrix, Execution execution)
      : model(std::move(fitted)),
        losses(std::move(loss_matrix)),
        forms(
            std::move(execution), with_losses(detail::make_score_form(model, DataType::float64)),
            [this](Precision precision) {
              return with_losses(detail::make_float32_form(model, precision));
            },
            [this] { return with_losses(detail::make_sparse_form(model)); }),
        categories(model) {}

  [[nodiscard]] detail::ScoreForm with_losses(detail::ScoreForm form) const {
    form.losses = losses;
    return form;
  }

  [[nodiscard]] std::optional<detail::ScoreForm> with_losses(
      std::optional<detail::ScoreForm> form) const {
    if (form) form->losses = losses;
    return form;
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

  const Scorer& overall_scorer(Backend backend) {
    const std::scoped_lock lock(mutex);
    if (const auto known = overall.find(backend); known != overall.end()) return known->second;
    Execution execution = forms.context().execution();
    execution.backend = backend;
    // Isolated, so that this thread takes on no outside task that would want the lock.
    Scorer made =
        tbb::this_task_arena::isolate([&] { return Scorer(background_model(model), execution); });
    return overall.emplace(backend, std::move(made)).first->second;
  }
};

Scorer::Scorer(Model model, Execution execution)
    : state_(
          std::make_unique<State>(std::move(model), std::vector<double>(), std::move(execution))) {}

Scorer::Scorer(Model model, const LossTable& loss, Execution execution) {
  const std::vector<double> ordered = loss.ordered(model.classes());
  std::vector<double> by_decision = detail::transposed<double>(ordered, model.class_count());
  state_ = std::make_unique<State>(std::move(model), std::move(by_decision), std::move(execution));
}

Scorer::Scorer(Scorer&& other) noexcept = default;
Scorer& Scorer::operator=(Scorer&& other) noexcept = default;
Scorer::~Scorer() = default;

const Model& Scorer::model() const { return state_->model; }

ScoringPlan Scorer::plan(const MatrixView& x) const { return state_->forms.plan(x); }
GpuKernels Scorer::gpu_kernels(const MatrixView& x) const { return state_->forms.kernels(x); }

template <Real T>
void Scorer::predict_into(const MatrixView& x, const OutputBuffers<T>& buffers) const {
  detail::check_matrix(x, model().feature_count());
  check_sizes(buffers, x.rows, model().class_count());
  detail::ResultPointers results = detail::result_pointers(buffers);
  check_available(results, model(), !state_->losses.empty());
  const bool to_device = buffers.space == MemorySpace::device;
  T* relative = detail::in_place(buffers.relative_mahalanobis);
  if (relative != nullptr && to_device)
    throw UsageError(
        "relative_mahalanobis needs its buffer in host memory; on a device, score background_model "
        "yourself");
  const State::Placement placement = state_->place(x, buffers.space);
  const Scorer* overall =
      relative != nullptr ? &state_->overall_scorer(placement.backend->id()) : nullptr;
  if (results.mahalanobis == nullptr) results.mahalanobis = relative;

  const bool with_gaps = buffers.marginalise &&
                         has_to_marginalise(model(), to_device || x.space == MemorySpace::device);
  std::optional<detail::DeviceBatch> read_twice;
  if (overall != nullptr && !buffers.marginalise)
    read_twice.emplace(*placement.backend, detail::LabelledBatch{.x = x});
  const MatrixView& rows = read_twice ? read_twice->batch().x : x;
  std::vector<Index> bad_rows = with_gaps ? state_->score_with_gaps(rows, results, placement)
                                          : state_->score(rows, results, placement);
  if (buffers.bad_rows != nullptr) *buffers.bad_rows = std::move(bad_rows);
  if (overall == nullptr) return;

  const auto to_all = overall->predict(rows, {.mahalanobis = true,
                                              .bad_rows = results.lists_bad_rows,
                                              .marginalise = buffers.marginalise});
  for (Index row = 0; row < x.rows; ++row) {
    const double nearest = static_cast<const T*>(results.mahalanobis)[row];
    relative[row] =
        static_cast<T>((nearest - to_all.mahalanobis[row]) * (nearest + to_all.mahalanobis[row]));
  }
}

template <Real T>
Predictions<T> Scorer::predict(const MatrixView& x, const Outputs& outputs) const {
  const Index classes = model().class_count();
  detail::check_matrix(x, model().feature_count());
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
                           .marginalise = outputs.marginalise};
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
