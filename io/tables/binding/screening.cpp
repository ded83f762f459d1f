#include "io/tables/binding/screening.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/rows/bad_rows.hpp"
#include "core/statistics/survey.hpp"
#include "io/tables/row_problems.hpp"

namespace batchbayes::detail {
namespace {

bool is_categorical(const Schema& schema, Index feature) {
  return !schema.families.empty() && schema.families[feature] == Family::categorical;
}

ValueRules rules_of(const ReadOptions& options) {
  ValueRules rules = value_rules_for(options.model);
  rules.missing_allowed = rules.missing_allowed || options.marginalise || options.imputes;
  return rules;
}

/// A flag for each feature, or none at all.
std::vector<char> logged_features(const Schema& schema, const ReadOptions& options) {
  std::vector<char> takes_log(options.log1p.empty() ? 0 : schema.features.size());
  for (std::size_t j = 0; j < takes_log.size(); ++j)
    takes_log[j] =
        static_cast<char>(std::ranges::any_of(options.log1p, [&](const std::string& name) {
          return is_named_by(schema.features[j], name);
        }));
  return takes_log;
}

void put_stand_ins(TableBatch& batch, const Schema& schema, bool takes_missing) {
  for (const Index row : batch.bad_rows) {
    if (!batch.weights.empty()) batch.weights[row] = 0;
    if (!batch.row_starts.empty()) {
      std::fill(batch.float64_values.begin() + batch.row_starts[row],
                batch.float64_values.begin() + batch.row_starts[row + 1], 0);
      continue;
    }
    for (Index j = 0; j < batch.features; ++j) {
      const float value =
          is_categorical(schema, j) && takes_missing ? std::numeric_limits<float>::quiet_NaN() : 0;
      if (!batch.float32_values.empty()) batch.float32_values[row * batch.features + j] = value;
      if (!batch.float64_values.empty()) batch.float64_values[row * batch.features + j] = value;
    }
  }
}

}  // namespace

std::vector<Index> find_bad_rows(const MatrixView& x, std::span<const double> weights,
                                 const Schema& schema, const ReadOptions& options) {
  const ValueRules rules = rules_of(options);
  const std::vector<char> takes_log = logged_features(schema, options);
  const auto is_good = [&](Index row) {
    const double weight = weights.empty() ? 1 : weights[row];
    bool good = is_usable_weight(weight);
    for_each_stored(x, row, [&](Index j, double value) {
      good &= is_usable_value(value, rules.missing_allowed) &&
              (rules.negative_allowed || !(value < 0)) &&
              !(value <= -1 && !takes_log.empty() && takes_log[j] != 0) &&
              !(is_categorical(schema, j) && std::floor(value) < value);
    });
    return good || weight == 0;
  };
  std::vector<char> good(x.rows);
  tbb::parallel_for(Index{0}, x.rows,
                    [&](Index row) { good[row] = static_cast<char>(is_good(row)); });
  std::vector<Index> bad_rows;
  for (Index row = 0; row < x.rows; ++row) {
    if (good[row] == 0) bad_rows.push_back(row);
  }
  return bad_rows;
}

void screen_rows(TableBatch& batch, const Schema& schema, const ReadOptions& options) {
  const ValueRules rules = rules_of(options);
  const std::vector<char> takes_log = logged_features(schema, options);
  const MatrixView x = batch.x();
  std::vector<Index> bad_rows = find_bad_rows(x, batch.weights, schema, options);
  std::erase_if(bad_rows,
                [&](Index row) { return std::ranges::binary_search(batch.bad_rows, row); });
  RowProblems problems;
  const Index explained = options.explains_bad_rows ? batch.rows : 1;
  tbb::parallel_for(Index{0}, std::min(explained, std::ssize(bad_rows)), [&](Index i) {
    const Index row = bad_rows[i];
    try {
      // The checks that would have stopped the job word the problem.
      if (!batch.weights.empty()) check_weight(row, batch.weights[row]);
      check_values(x.slice(row, 1), {}, rules, row);
      for_each_stored(x, row, [&](Index j, double value) {
        check_cell(row, j, value, true, !takes_log.empty() && takes_log[j] != 0);
        if (is_categorical(schema, j) && !std::isnan(value))
          category_name(x, {row * x.columns + j, value});
      });
    } catch (const BadRowError& error) {
      problems.note(row, error.column() >= 0 ? schema.features[error.column()] : options.weight,
                    error.problem());
    }
  });
  problems.add_to(batch, "out_of_range");
  batch.add_bad_rows(bad_rows, batch.first_problem);
  put_stand_ins(batch, schema, rules.missing_allowed);
}

}  // namespace batchbayes::detail
