#include "core/fourth_moments.hpp"

#include "core/host_copy.hpp"
#include "core/job_context.hpp"
#include "core/labels.hpp"
#include "core/sparse.hpp"
#include "core/statistics_data.hpp"

namespace batchbayes::detail {
namespace {

[[noreturn]] void throw_changed() {
  throw DataError(
      "the rows changed between the two passes that Ledoit-Wolf takes; fit again once nothing "
      "writes to them");
}

class Pass {
 public:
  Pass(const BatchSource& source, const Statistics& statistics, Execution execution)
      : source_(source),
        classes_(statistics.classes()),
        rows_(statistics.data().moments.rows()),
        unit_length_(statistics.unit_length()),
        execution_(std::move(execution)) {}

  std::vector<double> operator()(const std::vector<double>& means,
                                 const std::vector<double>& scales) const {
    const auto backend = select_backend(execution_, {});
    const auto measurer = backend->make_measurer();
    const auto scaler = unit_length_ ? backend->make_measurer() : nullptr;
    std::vector<double> sums(classes_.size());
    Index rows = 0;
    const auto add = [&](const TrainingBatch& batch) {
      const std::vector<double> squares = measurer->own_distances(batch, means, scales);
      for (Index row = 0; row < batch.x.rows; ++row) {
        if (batch.weight_of(row) == 0) continue;
        sums[batch.class_of(row)] += batch.weight_of(row) * squares[row] * squares[row];
        ++rows;
      }
    };
    HostCopy copy(*backend);
    source_([&](const MatrixView& x, const LabelView& labels, const WeightView& weights) {
      check_matrix(x, std::ssize(means) / classes_.size());
      check_labels_and_weights(x.rows, labels, weights);
      if (x.rows == 0) return;
      const BatchLabels codes(labels);
      const std::vector<std::int32_t> class_of_code = classes_of(codes);
      const TrainingBatch batch =
          copy.labels({x, codes.codes(), codes.space(), class_of_code, classes_.size(), weights});
      if (!x.is_sparse() && !scaler) return add(batch);
      for_each_block(x, [&](const MatrixView& block, Index first, RowBuffer& buffer) {
        const MatrixView dense = buffer.dense(block);
        add(batch.part(scaler ? scaler->unit_rows(dense) : dense, first));
      });
    });
    if (rows != rows_ || !std::isfinite(sum_of(sums))) throw_changed();
    return sums;
  }

 private:
  [[nodiscard]] std::vector<std::int32_t> classes_of(const BatchLabels& labels) const {
    std::vector<std::int32_t> class_of_code;
    for (const auto& name : labels.names()) {
      const auto k = name ? classes_.find(*name) : 0;
      if (!k) throw_changed();
      class_of_code.push_back(*k);
    }
    return class_of_code;
  }

  const BatchSource& source_;
  Dictionary classes_;
  Index rows_;
  bool unit_length_;
  Execution execution_;
};

}  // namespace

FourthMomentPass fourth_moment_pass(const BatchSource& source, const Statistics& statistics,
                                    const Execution& execution) {
  return Pass(source, statistics, execution);
}

}  // namespace batchbayes::detail
