#include "core/fit/row_query.hpp"

#include "core/algebra/lapack.hpp"
#include "core/backend/host_copy.hpp"
#include "core/base/job_context.hpp"
#include "core/fit/logistic/curvature.hpp"
#include "core/rows/checks.hpp"
#include "core/rows/labels.hpp"
#include "core/rows/sparse.hpp"
#include "core/statistics/statistics_data.hpp"

namespace batchbayes {
namespace detail {
namespace {

[[noreturn]] void throw_changed() {
  throw DataError(
      "the rows have changed since the fit first read them; fit again once nothing writes to them");
}

void add_to(std::vector<double>& sums, std::vector<double> more) {
  if (sums.empty()) return sums.swap(more);
  add_scaled(sums, more, 1);
}

void check_sizes(const RowQuery& query, Index features) {
  const Index classes = std::ssize(query.classes);
  const bool by_class = query.kind == RowQuery::Kind::fourth_moments;
  if (std::ssize(query.factors) != classes * features ||
      std::ssize(query.centres) != (by_class ? classes : 1) * features ||
      (!by_class &&
       (std::ssize(query.intercept) != classes || std::ssize(query.class_weights) != classes))) {
    throw UsageError(
        "the query is not for rows of this width; pass it on unchanged, to the rows that were "
        "gathered");
  }
}

}  // namespace

void RowSummer::add(const RowQuery& query, const LabelledBatch& batch, Index number,
                    std::vector<double>& sums) {
  using Kind = RowQuery::Kind;
  if (query.kind == Kind::fourth_moments) {
    HostCopy copy(*backend_);
    return add_to(sums, fourth_moments(query, copy.labels(batch)));
  }
  const bool only_curvature =
      query.kind == Kind::logistic_curvature || query.kind == Kind::logistic_pooled_curvature;
  std::vector<double> own = only_curvature ? std::vector<double>() : gradient(query, batch, number);
  if (only_curvature || query.kind == Kind::logistic_gradient_and_curvature) {
    const std::vector<double> blocks = logistic_curvature(query, batch, *backend_, tile_rows_);
    own.insert(own.end(), blocks.begin(), blocks.end());
  }
  add_to(sums, std::move(own));
}

std::vector<double> RowSummer::fourth_moments(const RowQuery& query,
                                              const LabelledBatch& batch) const {
  const auto measurer = backend_->make_measurer();
  const auto scaler = query.unit_length ? backend_->make_measurer() : nullptr;
  std::vector<double> sums(batch.classes + 1);
  const auto add = [&](const LabelledBatch& part) {
    const std::vector<double> squares = measurer->own_distances(part, query.centres, query.factors);
    for (Index row = 0; row < part.x.rows; ++row) {
      if (part.weight_of(row) == 0) continue;
      sums[part.class_of(row)] += part.weight_of(row) * squares[row] * squares[row];
      ++sums.back();
    }
  };
  if (!batch.x.is_sparse() && !scaler) {
    add(batch);
    return sums;
  }
  for_each_block(batch.x, [&](const MatrixView& block, Index first, RowBuffer& buffer) {
    const MatrixView dense = buffer.dense(block);
    add(batch.part(scaler ? scaler->unit_rows(dense) : dense, first));
  });
  return sums;
}

std::vector<double> RowSummer::gradient(const RowQuery& query, const LabelledBatch& batch,
                                        Index number) {
  if (!objective_) objective_ = backend_->make_objective(tile_rows_);
  const Index features = batch.x.columns;
  LogisticSums sums(features, batch.classes);
  if (!batch.x.is_sparse()) {
    objective_->add(batch, number,
                    {query.centres, query.factors, query.intercept, query.class_weights,
                     query.kind == RowQuery::Kind::logistic_rough_gradient},
                    sums);
    return std::move(sums.values);
  }
  // Sparse rows are never centred, so the centre moves into the intercepts, and back out.
  std::vector<double> intercept = query.intercept;
  for (Index k = 0; k < batch.classes; ++k)
    intercept[k] -= dot(Rows(query.factors, features)[k], query.centres);
  objective_->add(batch, number,
                  {std::vector<double>(features), query.factors, intercept, query.class_weights},
                  sums);
  for (Index k = 0; k < batch.classes; ++k)
    add_scaled({sums.coefficients(k), query.centres.size()}, query.centres, -sums.intercept()[k]);
  return std::move(sums.values);
}

Answerer answerer_of(const BatchSource& source, const Execution& execution) {
  return [&source, execution](const RowQuery& query) {
    std::vector<double> sums;
    source([&](const MatrixView& x, const LabelView& labels, const WeightView& weights) {
      if (execution.poll) execution.poll();
      if (x.rows > 0) add_to(sums, answer(query, x, labels, weights, execution));
    });
    return sums;
  };
}

FourthMomentPass fourth_moment_pass(Answerer ask, const Statistics& statistics) {
  if (!ask) return {};
  const RowQuery query{.classes = statistics.classes(), .unit_length = statistics.unit_length()};
  Index rows = 0;
  for (Index k = 0; k < std::ssize(query.classes); ++k) rows += statistics.rows(k);
  return [ask = std::move(ask), query, rows](const std::vector<double>& means,
                                             const std::vector<double>& scales) {
    RowQuery full = query;
    full.centres = means;
    full.factors = scales;
    std::vector<double> sums = ask(full);
    if (sums.size() != query.classes.size() + 1 || sums.back() != static_cast<double>(rows) ||
        !std::isfinite(sum_of(sums)))
      throw_changed();
    sums.pop_back();
    return sums;
  };
}

}  // namespace detail

std::vector<double> answer(const RowQuery& query, const MatrixView& x, const LabelView& labels,
                           const WeightView& weights, const Execution& execution) {
  detail::check_matrix(x, x.columns);
  detail::check_sizes(query, x.columns);
  detail::check_labels_and_weights(x.rows, labels, weights);
  if (x.rows == 0) throw UsageError("there are no rows to answer for; pass over empty batches");
  const detail::BatchLabels codes(labels);
  const detail::Dictionary classes(query.classes);
  std::vector<std::int32_t> class_of_code;
  for (const auto& name : codes.names()) {
    const auto k = name ? classes.find(*name) : 0;
    if (!k) detail::throw_changed();
    class_of_code.push_back(*k);
  }
  const detail::LabelledBatch batch{
      x, codes.codes(), codes.space(), class_of_code, std::ssize(query.classes), weights};
  // A query is part of a fit, but says nothing of that fit's size.
  auto backend = detail::select_backend(
      execution,
      {.work = {detail::Step::logistic}, .uses_device_memory = batch.uses_device_memory()});
  detail::check_reachable(backend->id(), batch.uses_device_memory());
  std::vector<double> sums;
  detail::JobContext(execution).run(
      [&] { detail::RowSummer(backend, execution.batch_rows).add(query, batch, 0, sums); });
  return sums;
}

}  // namespace batchbayes
