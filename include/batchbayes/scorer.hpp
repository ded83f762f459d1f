#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <batchbayes/array.hpp>
#include <batchbayes/decision_rule.hpp>
#include <batchbayes/execution.hpp>
#include <batchbayes/model.hpp>
#include <batchbayes/views.hpp>

namespace batchbayes {

/// Which results to compute besides the labels.
struct Outputs {
  bool proba = false;
  bool log_proba = false;
  int top_k = 0;
  bool log_density = false;
  bool mahalanobis = false;
  bool risk = false;  ///< Needs a loss table.
  /// List the rows that cannot be scored, instead of throwing for the first.
  bool bad_rows = false;
  bool relative_mahalanobis = false;
  /// QDA and LDA: integrate missing (NaN) features out. The rows have to be in host memory.
  bool marginalise = false;
  /// If set, `sets` hold the true class at this rate. It needs a calibrated model.
  std::optional<double> coverage = {};
  bool distances = false;
};

/// Row-major results. Those that were not asked for are empty.
template <Real T>
struct Predictions {
  Array<std::int32_t> labels;       ///< Indices into `Scorer::decisions()`; ties go to the first.
  Array<T> proba;                   ///< Rows x classes.
  Array<T> log_proba;               ///< Rows x classes. Never clipped.
  Array<std::int32_t> top_classes;  ///< Rows x top_k, the most probable first.
  Array<T> top_proba;               ///< Rows x top_k.
  Array<T> log_density;             ///< log p(x), with all constants.
  Array<T> mahalanobis;             ///< The distance, not squared, to the nearest class.
  Array<T> risk;                    ///< The expected loss of the decision.
  std::vector<Index> bad_rows;      ///< Ascending. Their other results mean nothing.
  /// The squared distance to the nearest class, less that to `background_model`.
  Array<T> relative_mahalanobis;
  Array<std::uint8_t> sets;  ///< Rows x classes: 1 for each class in the prediction set.
  Array<T> distances;        ///< Rows x classes: not squared; infinite for a class without rows.
};

/// Memory of the caller's for the results of `Predictions`. Empty spans are not computed.
template <Real T>
struct OutputBuffers {
  std::span<std::int32_t> labels = {};
  std::span<T> proba = {};
  std::span<T> log_proba = {};
  int top_k = 0;
  std::span<std::int32_t> top_classes = {};
  std::span<T> top_proba = {};
  std::span<T> log_density = {};
  std::span<T> mahalanobis = {};
  std::span<T> risk = {};
  MemorySpace space = MemorySpace::host;
  std::vector<Index>* bad_rows = nullptr;  ///< On the host, whatever `space` says.
  /// These need the results in host memory.
  std::span<T> relative_mahalanobis = {};
  bool marginalise = false;
  double coverage = 0;
  std::span<std::uint8_t> sets = {};
  std::span<T> distances = {};
};

/// A real-valued result that a flag of `Outputs` asks for.
template <Real T>
struct RealOutput {
  std::string_view name;  ///< Of its option, and of its column unless `column` is set.
  bool by_class;          ///< Then that is followed by `_<class>`, for each class.
  bool Outputs::*wanted;
  Array<T> Predictions<T>::*results;
  std::span<T> OutputBuffers<T>::*buffer;
  std::string_view help;  ///< Empty if it has no option of its own.
  std::string_view column = name;
};

/// The table that options, buffers and columns follow from, in the order of the columns.
template <Real T>
constexpr auto real_outputs() {
  using Results = Predictions<T>;
  using Buffers = OutputBuffers<T>;
  return std::to_array<RealOutput<T>>({
      {"proba", true, &Outputs::proba, &Results::proba, &Buffers::proba, "Each class's posterior"},
      {"log_proba", true, &Outputs::log_proba, &Results::log_proba, &Buffers::log_proba,
       "Each class's log posterior"},
      {"distances", true, &Outputs::distances, &Results::distances, &Buffers::distances,
       "The Mahalanobis distance to each class", "distance"},
      {"log_density", false, &Outputs::log_density, &Results::log_density, &Buffers::log_density,
       "log p(x)"},
      {"mahalanobis", false, &Outputs::mahalanobis, &Results::mahalanobis, &Buffers::mahalanobis,
       "The distance to the nearest class"},
      {"relative_mahalanobis", false, &Outputs::relative_mahalanobis,
       &Results::relative_mahalanobis, &Buffers::relative_mahalanobis,
       "Its square, less that of the distance to one Gaussian over all classes"},
      {"risk", false, &Outputs::risk, &Results::risk, &Buffers::risk, ""},
  });
}

/// What a scorer does with a batch, once `automatic` is settled.
struct ScoringPlan {
  Backend backend;
  DataType arithmetic;
};

/// A model prepared for a backend. Keep it for the whole job: on CUDA it holds the model on the
/// device. Threads may share it. A row that cannot be scored throws `BadRowError`. Rows have the
/// columns of `Model::schema()`, and lie in host memory if the model prepares those.
class Scorer {
 public:
  explicit Scorer(Model model, Execution execution = {});
  /// Its labels are the decisions of least risk.
  Scorer(Model model, const LossTable& loss, Execution execution = {});
  /// A threshold and further actions need the results in host memory.
  Scorer(Model model, Execution execution, const DecisionRule& rule);
  Scorer(Scorer&& other) noexcept;
  Scorer& operator=(Scorer&& other) noexcept;
  ~Scorer();

  /// `T` is the type of the results; it has no effect on the arithmetic.
  template <Real T = double>
  [[nodiscard]] Predictions<T> predict(const MatrixView& x, const Outputs& outputs = {}) const;

  /// The results are complete on return, in device memory too.
  template <Real T>
  void predict_into(const MatrixView& x, const OutputBuffers<T>& buffers) const;

  [[nodiscard]] ScoringPlan plan(const MatrixView& x) const;
  /// Those that would score `x`; `automatic` if no GPU would.
  [[nodiscard]] GpuKernels gpu_kernels(const MatrixView& x) const;
  [[nodiscard]] const Model& model() const;
  /// The model's classes, and then any further actions.
  [[nodiscard]] const std::vector<std::string>& decisions() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Scores one batch.
template <Real T = double>
[[nodiscard]] Predictions<T> predict(const Model& model, const MatrixView& x,
                                     const Outputs& outputs = {}, const Execution& execution = {}) {
  return Scorer(model, execution).predict<T>(x, outputs);
}

}  // namespace batchbayes
