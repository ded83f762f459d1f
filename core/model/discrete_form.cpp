#include <algorithm>
#include <cmath>

#include <batchbayes/model_traits.hpp>

#include "core/algebra/packed.hpp"
#include "core/backend/score_form.hpp"
#include "core/model/forms.hpp"
#include "core/model/model_data.hpp"

namespace batchbayes::detail {
namespace {

double table_log(double probability) {
  return probability > 0 ? std::log(probability) : impossible;
}

/// Each class starts from the score of a row of zeros, so that sparse rows need only their entries.
void add_bernoulli_term_tables(ScoreForm& form, const ModelData& model,
                               std::vector<double>& log_constants) {
  const std::vector<double> zeros(model.complements.size());
  TermTable above{Transform::above, zeros};
  TermTable missing{Transform::missing, zeros};
  TermTable not_above{Transform::not_above, zeros};
  for (Index at = 0; at < std::ssize(zeros); ++at) {
    if (model.family(at % form.features) != Family::bernoulli) continue;
    // Nothing can be relative to an impossible zero, so that gets a term table of its own.
    const bool zero_possible = model.complements[at] > 0;
    const double of_zero = zero_possible ? std::log(model.complements[at]) : 0;
    log_constants[at / form.features] += of_zero;
    above.weights[at] = table_log(model.probabilities[at]) - of_zero;
    missing.weights[at] = -of_zero;
    not_above.weights[at] = zero_possible ? 0 : impossible;
  }
  form.threshold = model.options.binarize;
  form.term_tables = {std::move(above), std::move(missing)};
  if (not_above.weights != zeros) form.term_tables.push_back(std::move(not_above));
}

/// A word counts for a class as much as it is rare in the others (Rennie, Shih, Teevan and Karger,
/// 2003).
void weigh_complements(std::span<double> logs, const ModelData& model) {
  for (Index k = 0; k < model.class_count(); ++k) {
    const auto own = logs.subspan(k * model.feature_count(), model.feature_count());
    const double sum = sum_of(own);
    multiply(own, model.options.normalise_weights && sum < 0 ? 1 / sum : -1);
  }
}

}  // namespace

void add_discrete_terms(ScoreForm& form, const ModelData& model,
                        std::vector<double>& log_constants) {
  if (!model.complements.empty()) add_bernoulli_term_tables(form, model, log_constants);
  if (traits_of(model.options.model).family == Family::multinomial) {
    form.counts_orderings = traits_of(model.options.model).has_density();
    TermTable& words =
        form.term_tables.emplace_back(TermTable{Transform::count, model.probabilities});
    std::transform(words.weights.begin(), words.weights.end(), words.weights.begin(), table_log);
    if (traits_of(model.options.model).of_complements) weigh_complements(words.weights, model);
  }
  for (std::int32_t j = 0; j < form.features; ++j) {
    if (model.family(j) == Family::categorical) form.categorical_columns.push_back(j);
  }
  const Index categories = std::ssize(model.category_probabilities) / form.classes;
  for (Index category = 0; category < categories; ++category) {
    for (Index k = 0; k < form.classes; ++k) {
      form.category_table.push_back(
          table_log(model.category_probabilities[k * categories + category]));
    }
  }
}

}  // namespace batchbayes::detail
