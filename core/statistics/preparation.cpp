// Settles from a survey which features a table's columns become.
#include <algorithm>
#include <cmath>
#include <numeric>

#include <batchbayes/model_traits.hpp>

#include "core/base/finite.hpp"
#include "core/base/say.hpp"
#include "core/rows/checks.hpp"
#include "core/statistics/survey.hpp"

namespace batchbayes {

using detail::SurveyData;
using detail::SurveyedColumn;

namespace {

constexpr std::int32_t none = PreparedColumn::none;

[[noreturn]] void throw_like_ids(const SurveyData& survey, Index j, Index categories) {
  const std::string& name = survey.schema.features[j];
  throw DataError(
      say("column '{}' has {} different values in {} rows, like an id; leave it out{}, "
          "or if those are categories, say so with [[categorical={}]]",
          a_feature(name), categories, survey.rows, if_offered(say(" with [[ignore={}]]", name)),
          name));
}

/// Codes such as postcodes are numbers too, but are whole and have no words among them.
void check_is_no_measurement(const SurveyData& survey, Index j,
                             std::span<const std::int32_t> categories) {
  double of_numbers = 0;
  double of_all = 0;
  Index numbers = 0;
  bool has_fractions = false;
  const std::string* slip = nullptr;
  for (const std::int32_t category : categories) {
    const std::string& name = survey.categories.all()[category].name;
    const auto number = detail::label_number(name);
    of_all += survey.category_weights[category];
    of_numbers += number ? survey.category_weights[category] : 0;
    numbers += number ? 1 : 0;
    has_fractions = has_fractions || (number && *number != std::floor(*number));
    if (!number && slip == nullptr) slip = &name;
  }
  if (numbers <= 20 || of_numbers < 0.8 * of_all || (slip == nullptr && !has_fractions)) return;
  const std::string& name = survey.schema.features[j];
  throw DataError(
      say("column '{}' holds numbers as text{}; convert it to numbers, or if its {} "
          "values are categories, say so with [[categorical={}]]",
          a_feature(name), slip != nullptr ? say(", beside '{}'", *slip) : Diagnostic(),
          categories.size(), name));
}

void check_holds_categories(const SurveyData& survey, Index j,
                            std::span<const std::int32_t> categories) {
  if (survey.columns[j].is_named) return;
  check_is_no_measurement(survey, j, categories);
  const Index count = std::ssize(categories);
  if (count > std::max<Index>(20, survey.rows / 2) || (count == survey.rows && count > 5))
    throw_like_ids(survey, j, count);
}

/// With a feature for every category, a column's features add up to 1. Only regularisation gives
/// such a fit one answer. Without an intercept they stand in for that.
bool needs_reference(const FitOptions& options) {
  return !options.is_penalised() && !options.no_intercept && options.shrinkage == 0 &&
         options.ridge == 0 && options.rank == 0 && options.shrinkage_rule == ShrinkageRule::fixed;
}

class PreparationMaker {
 public:
  explicit PreparationMaker(const SurveyData& survey) : survey_(survey), made_{survey.schema} {
    for (const SurveyedColumn& column : survey.columns)
      made_.steps.push_back({.log1p = column.log1p, .takes_missing = survey.imputes});
  }

  Schema lossless() && {
    for (Index j = 0; j < std::ssize(survey_.columns); ++j) {
      const SurveyedColumn& column = survey_.columns[j];
      PreparedColumn& step = made_.steps[j];
      for (const std::int32_t number : numbers_[j]) {
        step.categories.push_back(survey_.categories.all()[number].name);
        step.feature_of.push_back(add_level(j, step.categories.back()));
      }
      if (column.is_categorical) step.feature_of.insert(step.feature_of.end(), {none, none});
      if (!column.is_categorical) add_value(j, column.pivot);
      if (column.is_categorical || column.missing > 0) step.indicator = add_level(j, "(missing)");
    }
    return prepared_schema(std::move(made_));
  }

  Schema for_fit(const FitOptions& options) && {
    for (Index j = 0; j < std::ssize(survey_.columns); ++j) {
      const SurveyedColumn& column = survey_.columns[j];
      if (column.is_categorical) {
        check_holds_categories(survey_, j, numbers_[j]);
        add_levels(j, options);
      } else {
        add_value(j, column.taken.mean);
        if (column.missing > 0) made_.steps[j].indicator = add_level(j, "(missing)");
      }
      made_.profile.means.push_back(column.raw.mean);
      made_.profile.deviations.push_back(
          column.raw.weight > 0 ? std::sqrt(column.raw.scatter / column.raw.weight) : 0);
      made_.profile.missing.push_back(column.missing / survey_.weight);
    }
    if (made_.features.empty())
      throw FitError("every column has a single category; give rows that differ in some column");
    if (options.standardise) standardise(options);
    made_.gives_sparse_rows =
        traits_of(options.model).is_discriminative() &&
        made_.features.size() > std::max<std::size_t>(100, 4 * made_.steps.size());
    return prepared_schema(std::move(made_));
  }

 private:
  std::int32_t add_feature(std::string name) {
    while (taken_names_.find(name)) name += '\'';
    made_.features.push_back(name);
    return taken_names_.add(name);
  }

  std::int32_t add_level(Index j, std::string_view level) {
    return add_feature(fmt::format("{}={}", survey_.schema.features[j], level));
  }

  void add_value(Index j, double fill) {
    const std::string& name = survey_.schema.features[j];
    made_.steps[j].value =
        add_feature(made_.steps[j].log1p ? fmt::format("log1p({})", name) : name);
    made_.steps[j].fill = fill;
  }

  /// The categories in order, then the gaps, and then all that is rare or was never seen.
  void add_levels(Index j, const FitOptions& options) {
    std::vector<std::string> names;
    for (const std::int32_t number : numbers_[j])
      names.push_back(survey_.categories.all()[number].name);
    PreparedColumn& step = made_.steps[j];
    std::vector<double> weights;
    for (const Index i : detail::class_order(names)) {
      step.categories.push_back(names[i]);
      weights.push_back(survey_.category_weights[numbers_[j][i]]);
    }
    weights.insert(weights.end(), {survey_.columns[j].missing, 0});
    const auto is_rare = [&](double weight) {
      return weight == 0 || (options.min_category_rows > 1 &&
                             weight < static_cast<double>(options.min_category_rows));
    };
    bool is_reference = needs_reference(options);
    const auto next_level = [&](std::string_view name) {
      return std::exchange(is_reference, false) ? none : add_level(j, name);
    };
    bool has_rare = false;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      has_rare = has_rare || (weights[i] > 0 && is_rare(weights[i]));
      step.feature_of.push_back(
          is_rare(weights[i]) ? none
                              : next_level(i < names.size() ? step.categories[i] : "(missing)"));
    }
    const std::int32_t of_rare = has_rare ? next_level("(rare)") : none;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (is_rare(weights[i])) step.feature_of[i] = of_rare;
    }
  }

  /// Sparse rows are only scaled, unless the model's decisions depend on where the origin is.
  void standardise(const FitOptions& options) {
    const bool centres = !survey_.is_sparse || !options.has_free_intercept();
    made_.centres.assign(made_.features.size(), 0);
    made_.scales.assign(made_.features.size(), 1);
    for (std::size_t j = 0; j < made_.steps.size(); ++j) {
      const detail::Moment& moment = survey_.columns[j].taken;
      const double deviation = std::sqrt(moment.scatter / survey_.weight);
      if (made_.steps[j].value == none) continue;
      if (centres) made_.centres[made_.steps[j].value] = moment.mean;
      if (deviation > 1e-14 * std::abs(moment.mean)) made_.scales[made_.steps[j].value] = deviation;
    }
  }

  const SurveyData& survey_;
  std::vector<std::vector<std::int32_t>> numbers_ = survey_.categories_by_column();
  Preparation made_;
  detail::Dictionary taken_names_;
};

bool is_sound(const Preparation& preparation) {
  const std::size_t columns = preparation.columns.features.size();
  const std::size_t features = preparation.features.size();
  const auto is_feature = [&](std::int32_t feature) {
    return feature >= none && std::cmp_less(feature, features);
  };
  const auto is_sound_step = [&](const PreparedColumn& step) {
    return is_feature(step.value) && is_feature(step.indicator) && std::isfinite(step.fill) &&
           std::ranges::all_of(step.feature_of, is_feature) &&
           (step.is_categorical()
                ? step.feature_of.size() == step.categories.size() + 2 && step.value == none &&
                      detail::Dictionary(step.categories).size() == std::ssize(step.categories)
                : step.categories.empty());
  };
  const auto has = [](const std::vector<double>& values, std::size_t size) {
    return values.empty() || (values.size() == size && detail::all_finite(values));
  };
  const TrainingProfile& profile = preparation.profile;
  return preparation.steps.size() == columns && !preparation.columns.preparation &&
         std::ranges::all_of(preparation.steps, is_sound_step) &&
         has(preparation.scales, features) && has(preparation.centres, features) &&
         preparation.centres.size() == preparation.scales.size() &&
         std::ranges::count(preparation.scales, 0) == 0 && has(profile.means, columns) &&
         has(profile.deviations, columns) && has(profile.missing, columns) &&
         profile.means.size() == profile.deviations.size();
}

}  // namespace

const Schema& Schema::columns() const { return preparation ? preparation->columns : *this; }

Schema prepared_schema(Preparation preparation) {
  if (!is_sound(preparation)) throw UsageError("the preparation of the columns contradicts itself");
  Schema& columns = preparation.columns;
  columns.families.clear();
  if (std::ranges::any_of(preparation.steps, &PreparedColumn::is_categorical)) {
    for (const PreparedColumn& step : preparation.steps)
      columns.families.push_back(step.is_categorical() ? Family::categorical : Family::gaussian);
  }
  Schema schema{.features = preparation.features,
                .label = columns.label,
                .missing = columns.missing,
                .text_labels = columns.text_labels};
  detail::check_schema(columns);
  detail::check_schema(schema);
  schema.preparation = std::make_shared<const Preparation>(std::move(preparation));
  return schema;
}

bool needs_preparation(const Schema& schema, const FitOptions& options) {
  const auto names_any = [](const std::vector<std::string>& names) {
    return std::ranges::any_of(names, [](const std::string& name) { return !name.empty(); });
  };
  return !schema.preparation && traits_of(options.model).prepares_columns() &&
         (options.impute != Imputation::none || options.standardise || names_any(options.log1p) ||
          names_any(options.categorical) ||
          std::ranges::count(schema.families, Family::categorical) > 0);
}

Schema ColumnSurvey::settle(const FitOptions& options) const {
  if (data_->weight == 0)
    throw FitError("there is no row of positive weight to fit; check the data and the weights");
  return PreparationMaker(*data_).for_fit(options);
}

void SurveyData::check_for_ids_early(Index most_categories) const {
  if (std::ssize(category_weights) <= most_categories) return;
  const auto numbers = categories_by_column();
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const Index count = std::ssize(numbers[j]);
    if (columns[j].is_named || count <= most_categories) continue;
    check_is_no_measurement(*this, j, numbers[j]);
    if (count > rows - rows / 50) throw_like_ids(*this, j, count);
  }
}

Schema detail::lossless_schema(const SurveyData& survey) {
  return PreparationMaker(survey).lossless();
}

Schema detail::with_text_columns(Schema schema, const MatrixView& x, const FitOptions& options) {
  if (!traits_of(options.model).prepares_columns() || x.categories.size() != schema.features.size())
    return schema;
  for (std::size_t j = 0; j < x.categories.size(); ++j) {
    if (x.categories[j].empty()) continue;
    schema.families.resize(x.categories.size(), Family::gaussian);
    schema.families[j] = Family::categorical;
  }
  return schema;
}

FitOptions detail::without_preparation(FitOptions options) {
  options.categorical.clear();
  options.log1p.clear();
  options.impute = Imputation::none;
  options.standardise = false;
  return options;
}

Schema detail::without_preparation(Schema schema) {
  schema.preparation = nullptr;
  return schema;
}

}  // namespace batchbayes
