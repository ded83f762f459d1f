// What the core asks of a backend. Arguments arrive checked for size and memory space.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <batchbayes/benchmark.hpp>
#include <batchbayes/execution.hpp>

#include "core/algebra/lapack.hpp"
#include "core/algebra/moments.hpp"
#include "core/backend/category_tables.hpp"
#include "core/backend/held_out_loss.hpp"
#include "core/backend/results.hpp"
#include "core/backend/score_form.hpp"
#include "core/backend/transforms.hpp"
#include "core/backend/workload.hpp"

namespace batchbayes::detail {

struct LabelledBatch {
  MatrixView x;
  std::span<const std::int32_t> codes;  ///< Checked already if in host memory.
  MemorySpace code_space = MemorySpace::host;
  std::span<const std::int32_t> class_of_code;  ///< In host memory.
  Index classes = 0;                            ///< So far, with those new in this batch.
  WeightView weights;                           ///< Checked already if in host memory.

  [[nodiscard]] bool uses_device_memory() const {
    return x.space == MemorySpace::device || code_space == MemorySpace::device ||
           weights.space == MemorySpace::device;
  }

  /// The labels and weights from row `first` on, with these rows.
  [[nodiscard]] LabelledBatch part(const MatrixView& rows, Index first) const {
    const auto some =
        weights.values.empty() ? weights.values : weights.values.subspan(first, rows.rows);
    return {rows,       codes.subspan(first, rows.rows),
            code_space, class_of_code,
            classes,    {some, weights.space}};
  }

  /// Host memory only.
  [[nodiscard]] std::int32_t class_of(Index row) const { return class_of_code[codes[row]]; }
  [[nodiscard]] double weight_of(Index row) const {
    return weights.values.empty() ? 1 : weights.values[row];
  }
};

class MomentAccumulator {
 public:
  virtual ~MomentAccumulator() = default;
  /// If it throws `DataError`, nothing has been added.
  virtual void add(const LabelledBatch& batch) = 0;
  [[nodiscard]] virtual Moments snapshot() = 0;
  /// The last call.
  [[nodiscard]] virtual Moments release() { return snapshot(); }
};

/// Weighted sums by class. A bad value makes one of them NaN.
struct Counts {
  std::vector<Index> rows;  ///< Of positive weight.
  std::vector<double> weights;
  std::vector<double> table;  ///< Classes x slots.

  Counts() = default;
  Counts(Index classes, Index slots) : rows(classes), weights(classes), table(classes * slots) {}

  void add(const Counts& other) {
    for (std::size_t k = 0; k < rows.size(); ++k) rows[k] += other.rows[k];
    add_scaled(weights, other.weights, 1);
    add_scaled(table, other.table, 1);
  }
};

/// Of the entries that sparse rows store in one column.
struct StoredMoment {
  Moment moment;
  Index entries = 0;

  constexpr void merge(const StoredMoment& other) {
    moment.merge(other.moment);
    entries += other.entries;
  }
};

class Counter {
 public:
  virtual ~Counter() = default;
  /// A sparse batch has no categorical columns, and its zeros add nothing.
  [[nodiscard]] virtual Counts count(const LabelledBatch& batch, const CountLayout& layout) = 0;
  /// The same for dense rows whose categories are not encoded yet. It gives up at a category that
  /// `tables` lack, and a backend that gains nothing by this shortcut gives up at once.
  [[nodiscard]] virtual std::optional<Counts> count_known(const LabelledBatch& /*batch*/,
                                                          const CountLayout& /*layout*/,
                                                          const CategoryTables& /*tables*/) {
    return std::nullopt;
  }
  /// Classes x features, for a sparse batch that is all in host memory.
  [[nodiscard]] virtual std::vector<StoredMoment> stored_moments(const LabelledBatch& batch) = 0;
};

struct EncodedRows {
  MatrixView x;  ///< In the backend's memory, until the encoder's next call.
  /// In order, and only from rows of positive weight. They are NaN in `x`.
  std::vector<UnknownCategory> unknown;
};

class CategoryEncoder {
 public:
  virtual ~CategoryEncoder() = default;
  /// A copy of dense rows, with numbers in place of their categories.
  [[nodiscard]] virtual EncodedRows encode(const MatrixView& x, const WeightView& weights,
                                           const CategoryTables& tables) = 0;
};

/// Scores are intercept + coefficients . (x - centre). Sparse batches come with a centre of 0.
struct LogisticPoint {
  std::span<const double> centre;
  std::span<const double> coefficients;   ///< Classes x features.
  std::span<const double> intercept;      ///< -inf for a class of weight 0.
  std::span<const double> class_weights;  ///< They multiply the row weights.
  bool is_rough = false;                  ///< Whether the backend may multiply in float32.
};

/// Weighted sums over rows, in one array so that they add up in one loop.
struct LogisticSums {
  Index features = 0;
  Index classes = 0;
  /// The gradient by coefficient, that by intercept, the log loss, and the weight of the rows whose
  /// own class is not the likeliest.
  std::vector<double> values;

  LogisticSums() = default;
  LogisticSums(Index feature_count, Index class_count)
      : features(feature_count), classes(class_count), values(classes * (features + 1) + 2) {}

  [[nodiscard]] double* coefficients(Index k) { return &values[k * features]; }
  [[nodiscard]] double* intercept() { return &values[classes * features]; }
  [[nodiscard]] double& loss() { return values[values.size() - 2]; }
  [[nodiscard]] double& errors() { return values.back(); }
};

class LogisticObjective {
 public:
  virtual ~LogisticObjective() = default;
  /// The batch has been checked. One with a `number` seen before is the same batch, so the backend
  /// may have kept it.
  virtual void add(const LabelledBatch& batch, Index number, const LogisticPoint& point,
                   LogisticSums& sums) = 0;
};

struct ScoreForms {
  std::shared_ptr<const ScoreForm> float64;
  /// If set, rows are scored with this first, and only the hard ones with `float64`.
  std::shared_ptr<const ScoreForm> float32;
  /// Whether the scorer is dropped after its first job, so that it should not prepare for more.
  bool serves_one_job = false;
};

class FormScorer {
 public:
  virtual ~FormScorer() = default;
  /// Safe to call from several threads. A row is bad if it has no finite distances in float64, or
  /// is impossible in every class. This throws `BadRowError` for the first, or returns all in
  /// order. `x` is sparse only for `FormKind::none`.
  // NOLINTNEXTLINE(modernize-use-nodiscard): there are none unless they are listed.
  virtual std::vector<Index> score(const MatrixView& x, const ResultPointers& results) const = 0;
};

/// Works on dense rows.
class RowMeasurer {
 public:
  virtual ~RowMeasurer() = default;
  /// Rows over their lengths, in float64 and in the backend's memory until the next call. A length
  /// leaves out NaN. A row whose length is 0 or infinite stays as it is.
  [[nodiscard]] virtual MatrixView unit_rows(const MatrixView& x) = 0;
  /// Each row's |scales_k * (x - means_k)|^2 for its own class k, in host memory. The labels have
  /// been checked, and both tables are classes x features.
  [[nodiscard]] virtual std::vector<double> own_distances(const LabelledBatch& batch,
                                                          const std::vector<double>& means,
                                                          const std::vector<double>& scales) = 0;
};

/// The weight of each row in the curvature of a logistic loss between the classes a and b: its own,
/// times that of its class, times p_a p_b; or for an `a` below 0, the sum over all pairs. All of it
/// is in the backend's memory.
struct PairWeighting {
  Index rows;
  Index classes;
  const std::int32_t* codes;
  const double* row_weights;  ///< Optional.
  const double* weight_of_code;
  const double* proba;  ///< Rows x classes. It may be NaN where a row's weight is 0.
  Index a;
  Index b;
  double* weights;  ///< Out.

  constexpr void weigh(Index row) const {
    const double own = (row_weights != nullptr ? row_weights[row] : 1) * weight_of_code[codes[row]];
    const double* p = proba + row * classes;
    double product = a < 0 ? 0 : p[a] * p[b];
    for (Index k = 0; a < 0 && k < classes; ++k) product += p[k] * (1 - p[k]) / 2;
    const double weight = own * product;
    weights[row] = own > 0 && weight > 0 ? weight : 0;
  }
};

using ScoreRows = std::function<void(const MatrixView& x, std::span<std::int32_t> labels,
                                     std::span<double> log_proba)>;

HeldOutLoss held_out_loss(const LabelledBatch& batch, const ScoreRows& score);

/// Forms that differ only in their offsets and in the weights of their spectra.
using FormPath = std::span<const std::shared_ptr<const ScoreForm>>;

class ComputeBackend : public std::enable_shared_from_this<ComputeBackend> {
 public:
  virtual ~ComputeBackend() = default;
  [[nodiscard]] virtual Backend id() const = 0;
  [[nodiscard]] virtual GpuKernels kernels() const { return GpuKernels::automatic; }
  /// `tile_rows` is `Execution::batch_rows`, here and below.
  [[nodiscard]] virtual std::unique_ptr<MomentAccumulator> make_accumulator(
      ScatterShape shape, Index features, Index tile_rows) const = 0;
  /// One that keeps rows wherever `keeps_rows` says so, and whose moments may leave their scatter
  /// on a device. With `for_two_passes`, the fit will ask for fourth moments.
  [[nodiscard]] virtual std::unique_ptr<MomentAccumulator> make_compact_accumulator(
      ScatterShape shape, Index features, Index tile_rows, bool for_two_passes) const;
  [[nodiscard]] virtual std::unique_ptr<Counter> make_counter(Index tile_rows) const = 0;
  [[nodiscard]] virtual std::unique_ptr<LogisticObjective> make_objective(
      Index tile_rows) const = 0;
  /// Replaces each covariance with the inverse of its Cholesky factor. One that breaks down is left
  /// with unspecified values.
  [[nodiscard]] virtual std::vector<Breakdown> invert_factors(
      std::span<PackedMatrix* const> covariances, Index order) const = 0;
  /// Of matrices in host memory, none of them empty.
  virtual void multiply(std::span<const Product> products) const { form_products(products); }
  [[nodiscard]] virtual std::unique_ptr<FormScorer> make_scorer(ScoreForms forms,
                                                                Index tile_rows) const = 0;
  [[nodiscard]] virtual std::unique_ptr<CategoryEncoder> make_encoder() const = 0;
  [[nodiscard]] virtual std::unique_ptr<RowMeasurer> make_measurer() const = 0;
  /// Of each form, on rows in host memory. By default it scores one form after another.
  [[nodiscard]] virtual std::vector<HeldOutLoss> score_path(FormPath path,
                                                            const LabelledBatch& batch,
                                                            Index tile_rows) const;
  virtual void weigh_pair(const PairWeighting& weighting) const {
    for (Index row = 0; row < weighting.rows; ++row) weighting.weigh(row);
  }
  /// By default the host's, on the current arena's threads.
  [[nodiscard]] virtual Ceilings measure_ceilings(const BenchmarkOptions& how) const;
  /// How many more bytes of rows it can keep in a memory of its own, to spare further transfers.
  [[nodiscard]] virtual double room_for_rows() const { return 0; }
  /// Copies from the backend's own memory to the host's, after the work queued on `stream`.
  virtual void download(void* to, const void* from, Index bytes, void* /*stream*/) const {
    std::memcpy(to, from, bytes);
  }
  virtual void upload(void* to, const void* from, Index bytes) const {
    std::memcpy(to, from, bytes);
  }
  [[nodiscard]] virtual std::shared_ptr<void> allocate(Index bytes) const {
    return std::make_shared_for_overwrite<std::byte[]>(bytes);
  }
};

/// The backend and kernels for a step. Defined in dispatch/, the one place that knows all backends.
std::shared_ptr<const ComputeBackend> select_backend(const Execution& execution,
                                                     const JobSize& job);

/// Each job calls this once. It writes the choice into `execution`, so that all later steps of the
/// job, and every guard that depends on the backend, see the same one.
inline std::shared_ptr<const ComputeBackend> resolve_backend(Execution& execution,
                                                             const JobSize& job) {
  auto backend = select_backend(execution, job);
  execution.backend = backend->id();
  return backend;
}

/// Tells `Execution::on_kernels` that a step runs on this backend, if that is a GPU's.
inline void report_kernels(const Execution& execution, const ComputeBackend& backend) {
  if (execution.on_kernels && backend.id() == Backend::cuda)
    execution.on_kernels(backend.kernels());
}

}  // namespace batchbayes::detail
