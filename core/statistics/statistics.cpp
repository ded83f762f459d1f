#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include <batchbayes/model_traits.hpp>
#include <batchbayes/statistics.hpp>

#include "core/algebra/dense.hpp"
#include "core/algebra/scatter.hpp"
#include "core/base/job_context.hpp"
#include "core/base/parallel.hpp"
#include "core/base/say.hpp"
#include "core/rows/checks.hpp"
#include "core/rows/labels.hpp"
#include "core/statistics/survey.hpp"
#include "core/statistics/surveyed_statistics.hpp"

namespace batchbayes {

using detail::ScatterShape;
using detail::StatisticsData;

namespace {

/// Leaving a device changes `const` statistics, which threads may share.
std::mutex leaving_device;

}  // namespace

void StatisticsData::sort_classes() {
  std::vector<std::string> names;
  std::vector<detail::ClassMoments> sorted;
  for (const Index k : detail::class_order(classes)) {
    names.push_back(classes[k]);
    sorted.push_back(std::move(moments.classes[k]));
  }
  classes = std::move(names);
  moments.classes = std::move(sorted);
}

Statistics::Statistics(StatisticsData data)
    : data_(std::make_unique<StatisticsData>(std::move(data))) {
  data_->sort_classes();
}

Statistics::Statistics(const Statistics& other) {
  std::unique_lock lock(leaving_device);
  if (!other.data_->moments.device_scatter) lock.unlock();
  data_ = std::make_unique<StatisticsData>(*other.data_);
}

Statistics::Statistics(const Statistics& other, const Execution& execution) {
  std::unique_lock lock(leaving_device);
  if (!other.data_->moments.device_scatter) lock.unlock();
  // These bindings fail to compile if a field is added.
  const auto& [kind, schema, classes, input_type, moments, slots, unit_length, provenance, survey] =
      *other.data_;
  const auto& [shape, features, by_class, pooled_scatter, starts_with_rows, device_scatter] =
      moments;
  detail::Moments copy;
  std::tie(copy.shape, copy.features, copy.pooled_scatter, copy.starts_with_rows,
           copy.device_scatter) =
      std::tie(shape, features, pooled_scatter, starts_with_rows, device_scatter);
  copy.classes.resize(by_class.size());
  const auto copy_class = [&copy, &from = by_class](Index k) { copy.classes[k] = from[k]; };
  if (lock || detail::moments_bytes(shape, features, copy.class_count()) < 1e5) {
    copy.classes = by_class;
  } else {
    detail::JobContext(execution).run(
        [&] { detail::for_each_in_parallel(copy.class_count(), copy_class); });
  }
  data_ = std::make_unique<StatisticsData>(StatisticsData{
      kind, schema, classes, input_type, std::move(copy), slots, unit_length, provenance, survey});
}

Statistics& Statistics::operator=(const Statistics& other) {
  if (this != &other) *this = Statistics(other);
  return *this;
}

Statistics::Statistics(Statistics&& other) noexcept = default;
Statistics& Statistics::operator=(Statistics&& other) noexcept = default;
Statistics::~Statistics() = default;

void Statistics::leave_device() const {
  const std::scoped_lock lock(leaving_device);
  data_->moments.leave_device();
}

StatisticsData& Statistics::data() {
  leave_device();
  return *data_;
}

const StatisticsData& Statistics::data() const {
  leave_device();
  return *data_;
}

ModelKind Statistics::kind() const { return data_->kind; }
const Schema& Statistics::schema() const { return data_->schema.columns(); }
const std::vector<std::string>& Statistics::classes() const { return data_->classes; }

double Statistics::binarize() const { return data_->slots.layout().threshold; }

bool Statistics::unit_length() const { return data_->unit_length; }

Index Statistics::rows(Index class_index) const {
  return data_->moments.classes.at(class_index).rows;
}

double Statistics::weight(Index class_index) const {
  return data_->moments.classes.at(class_index).weight;
}

std::span<const double> Statistics::mean(Index class_index) const {
  return data_->moments.classes.at(class_index).mean;
}

std::vector<double> Statistics::scatter(Index class_index) const {
  const detail::Moments& moments = data().moments;
  const detail::ClassMoments& one = moments.classes.at(class_index);
  if (moments.shape == ScatterShape::diagonal) return one.scatter;
  detail::Scatter scatter = moments.shape == ScatterShape::pooled ? detail::pooled_scatter(moments)
                                                                  : detail::class_scatter(one);
  return detail::to_vector(detail::unpack_symmetric(std::move(scatter).packed(), moments.features));
}

Index Statistics::readable_rows() const {
  Index count = 0;
  for (const detail::ClassMoments& one : data_->moments.classes)
    count += one.rows == 1 || one.is_kept() ? one.rows : 0;
  return count;
}

std::vector<std::string> Statistics::categories(Index feature) const {
  if (data_->schema.preparation) return data_->schema.preparation->steps.at(feature).categories;
  std::vector<std::string> names;
  for (const auto& [name, slot] : data_->slots.sorted_categories(feature)) names.push_back(name);
  return names;
}

std::vector<double> Statistics::counts(Index feature) const {
  const detail::Slots& slots = data_->slots;
  const Family family = slots.families().empty() ? Family::gaussian : slots.families().at(feature);
  std::vector<Index> wanted;
  for (const auto& [name, slot] : slots.sorted_categories(feature)) wanted.push_back(slot);
  if (family != Family::gaussian && family != Family::categorical)
    wanted.push_back(slots.slot_of(
        family == Family::multinomial ? detail::Transform::count : detail::Transform::above,
        feature));
  std::vector<double> values;
  for (const detail::ClassMoments& one : data_->moments.classes) {
    for (const Index slot : wanted)
      values.push_back(slot < std::ssize(one.counts) ? one.counts[slot] : 0);
  }
  return values;
}

void Statistics::add_categories(Index feature, const std::vector<std::string>& names) {
  const std::vector<Family>& families = data_->slots.families();
  if (feature < 0 || feature >= std::ssize(families) || families[feature] != Family::categorical)
    throw UsageError(fmt::format(
        "feature index {} is not categorical in these statistics; gather some rows first",
        feature));
  for (const std::string& name : names) data_->slots.add_category(feature, name);
}

void Statistics::reduce_to(ModelKind kind) {
  if (data_->kind == kind) return;
  if (data_->schema.preparation && !traits_of(kind).prepares_columns())
    throw UsageError(fmt::format(
        "these statistics are of prepared columns, which {0} does not take; gather them for {0}",
        to_string(kind)));
  if (traits_of(kind).family == Family::multinomial &&
      traits_of(data_->kind).family == Family::multinomial) {
    data_->kind = kind;
    return;
  }
  if (!traits_of(data_->kind).has_class_matrices() || !traits_of(kind).has_only_gaussians()) {
    throw UsageError(fmt::format("statistics gathered for {0} cannot fit {1}; gather them for {1}",
                                 to_string(data_->kind), to_string(kind)));
  }
  data().moments.reduce_to(detail::scatter_shape_for(kind));
  data_->kind = kind;
}

void Statistics::select(const std::vector<std::string>& features) {
  if (features == schema().features) return;
  if (data_->survey) {
    ColumnSurvey chosen = *data_->survey;
    chosen.data().select(features);
    return detail::adopt_survey(data(), std::move(chosen));
  }
  if (data_->schema.preparation)
    throw UsageError("the columns of these statistics are settled; gather them again");
  const Index base = schema().index_base.value_or(1);
  const auto first = detail::first_column_number(schema().features);
  const detail::Dictionary known(first ? std::span<const std::string>() : schema().features);
  const auto column_of = [&](const std::string& name) -> std::optional<Index> {
    const auto number = detail::column_number(name);
    if (schema().index_base && number &&
        (*number < base || *number >= base + schema().unnamed_columns))
      return -1;
    if (!first) return known.find(name);
    return number >= first && *number - *first < std::ssize(schema().features)
               ? std::optional(*number - *first)
               : std::nullopt;
  };
  const Family of_zeros = traits_of(kind()).family.value_or(Family::gaussian);
  Schema chosen = schema();
  chosen.features = features;
  chosen.families.clear();
  chosen.listed_out_of_order &= features.size() > 1;
  detail::check_schema(chosen);
  std::vector<Index> columns;
  for (const std::string& name : features) {
    const auto column = column_of(name);
    if (!column)
      throw DataError(
          say("the statistics have no feature '{}'; gather them with it, or leave it out with "
              "[[ignore]]",
              a_feature(name)));
    columns.push_back(*column);
    if (!schema().families.empty())
      chosen.families.push_back(*column < 0 ? of_zeros : schema().families[*column]);
    if (*column >= 0) continue;
    const Index number = detail::column_number(name).value_or(0);
    const Index end = std::max(chosen.index_base.value_or(1) + chosen.unnamed_columns, number + 1);
    chosen.index_base = std::min(chosen.index_base.value_or(1), number);
    chosen.unnamed_columns = end - *chosen.index_base;
  }
  if (unit_length() &&
      std::ssize(columns) - std::ranges::count(columns, -1) < std::ssize(schema().features))
    throw DataError(
        say("the rows were scaled by [[unit_length]] over all their features, so none can be left "
            "out now; gather the statistics again without those"));
  const std::vector<Index> old_slots = data_->slots.select(columns, of_zeros);
  data().moments.select(columns);
  for (detail::ClassMoments& one : data_->moments.classes) {
    const std::vector<double> counts = std::exchange(one.counts, {});
    for (const Index slot : old_slots)
      one.counts.push_back(slot == detail::Slots::all_rows          ? one.weight
                           : slot >= 0 && slot < std::ssize(counts) ? counts[slot]
                                                                    : 0);
  }
  data_->schema = std::move(chosen);
}

void Statistics::spell_classes_like(const std::vector<std::string>& others) {
  const detail::Vocabulary known(others);
  detail::Dictionary taken(classes());
  for (std::string& name : data_->classes) {
    const auto alike = known.find(name);
    if (alike && !taken.find(others[*alike])) taken.add(name = others[*alike]);
  }
  data().sort_classes();
}

const std::vector<Provenance>& Statistics::provenance() const { return data_->provenance; }

void Statistics::record(Provenance provenance) {
  data_->provenance.push_back(std::move(provenance));
}

void Statistics::merge(const Statistics& other) {
  if (other.kind() != kind()) {
    throw UsageError(
        fmt::format("statistics for {} cannot join those for {}; gather both for one "
                    "model",
                    to_string(other.kind()), to_string(kind())));
  }
  if (data_->survey.has_value() != other.data_->survey.has_value())
    throw UsageError(
        say("only one of the two statistics has text columns, [[impute]], [[log1p]] or "
            "[[standardise]]; gather both alike, with the same [[categorical]]"));
  if (data_->survey && other.data_->survey) {
    ColumnSurvey both = *data_->survey;
    both.merge(*other.data_->survey);
    Statistics more = other;
    detail::adopt_survey(more.data(), both);
    detail::adopt_survey(data(), both);
    more.data_->survey.reset();
    data_->survey.reset();
    merge(more);
    data_->survey = std::move(both);
    return;
  }
  if (other.data_->schema.features != data_->schema.features) {
    throw UsageError(
        "the two statistics have different features; gather both over the same columns in the "
        "same order");
  }
  if (other.unit_length() != unit_length())
    throw UsageError(
        say("only one of the two statistics is of rows of unit length; gather both with "
            "[[unit_length]], or neither"));
  detail::Dictionary names(data_->classes);
  std::vector<std::int32_t> target_of;
  for (const std::string& name : other.classes()) target_of.push_back(names.add(name));
  std::vector<Index> class_rows(names.size());
  for (Index k = 0; k < std::ssize(classes()); ++k) class_rows[k] = rows(k);
  for (Index k = 0; k < std::ssize(target_of); ++k) class_rows[target_of[k]] += other.rows(k);
  detail::require_room_for_moments(data_->moments.shape, data_->moments.features, class_rows);

  leave_device();
  other.leave_device();
  const std::vector<Index> slot_of = data_->slots.absorb(other.data_->slots);
  data_->moments.merge(other.data_->moments, target_of);
  for (std::size_t k = 0; k < target_of.size(); ++k) {
    const std::vector<double>& from = other.data_->moments.classes[k].counts;
    std::vector<double>& into = data_->moments.classes[target_of[k]].counts;
    into.resize(data_->slots.layout().slots());
    for (std::size_t slot = 0; slot < from.size(); ++slot) into[slot_of[slot]] += from[slot];
  }
  data_->classes = names.names();
  std::ranges::copy(std::vector(other.provenance()), std::back_inserter(data_->provenance));
  detail::merge_conventions(data_->schema, other.schema());
  if (other.data_->input_type == DataType::float32) data_->input_type = DataType::float32;
  data_->sort_classes();
}

}  // namespace batchbayes
