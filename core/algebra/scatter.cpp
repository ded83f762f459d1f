#include "core/algebra/scatter.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <functional>
#include <limits>

namespace batchbayes::detail {
namespace {

double packed_inner_product(std::span<const double> a, std::span<const double> b, Index order) {
  return 2 * dot(a, b) - dot(packed_diagonal(a, order), packed_diagonal(b, order));
}

/// The products of a few rows with each other have eigenvalues that are 0 but for rounding.
void drop_zero_values(Eigensystem& system) {
  if (system.values.empty()) return;
  const double noise = 4 * std::numeric_limits<double>::epsilon() * system.values[0];
  std::erase_if(system.values, [noise](double value) { return value <= noise; });
}

}  // namespace

Scatter Scatter::of_rows(std::vector<double> rows, Index features) {
  Scatter scatter(features);
  scatter.values_ = std::move(rows);
  return scatter;
}

Scatter Scatter::of_packed(PackedMatrix packed, Index features) {
  Scatter scatter = of_rows(std::move(packed), features);
  scatter.is_packed_ = true;
  return scatter;
}

Scatter Scatter::on_device(ScatterOnDevice where, ScatterMix mix, Index rows) {
  Scatter scatter(std::ssize(where.diagonal));
  scatter.is_packed_ = where.is_matrix;
  scatter.values_ = std::move(where.diagonal);
  scatter.store_ = std::move(where.store);
  scatter.mix_ = std::move(mix);
  scatter.device_rows_ = rows;
  return scatter;
}

std::vector<double> Scatter::diagonal() const {
  if (store_) return values_;
  if (is_packed_) return packed_diagonal(values_, features_);
  std::vector<double> squares(features_);
  for (Index i = 0; i < rows().count; ++i) {
    const auto row = rows()[i];
    for (Index j = 0; j < features_; ++j) squares[j] += row[j] * row[j];
  }
  return squares;
}

void Scatter::add(const Scatter& other, double factor) {
  if (factor == 0) return;
  if (other.store_ && !store_) {
    // This one is a sum that has no terms yet.
    *this = on_device({other.store_, 0, false, std::vector<double>(features_)},
                      {.scales = other.mix_.scales}, 0);
  }
  if (other.is_packed_ || (!is_packed_ && !keeps_rows(row_count() + other.row_count(), features_)))
    pack();
  if (store_) return add_on_device(other, factor);
  if (other.is_packed_) return add_scaled(values_, other.values_, factor);
  if (is_packed_) return add_outer_products(values_, other.rows(), factor);
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
  detail::multiply(std::span(values_).last(other.values_.size()), std::sqrt(factor));
}

void Scatter::add_on_device(const Scatter& other, double factor) {
  for (const ScatterMix::Term& term : other.mix_.own)
    mix_.own.push_back({term.class_number, factor * term.factor});
  mix_.pooled += factor * other.mix_.pooled;
  device_rows_ += other.device_rows_;
  add_scaled(values_, other.values_, factor);
}

void Scatter::multiply(double factor) {
  if (factor == 1) return;
  if (store_) {
    if (factor == 0) mix_.own.clear();
    if (factor == 0) device_rows_ = 0;
    for (ScatterMix::Term& term : mix_.own) term.factor *= factor;
    mix_.pooled *= factor;
    return detail::multiply(values_, factor);
  }
  if (factor == 0 && !is_packed_) values_ = std::vector<double>();
  detail::multiply(values_, is_packed_ ? factor : std::sqrt(factor));
}

void Scatter::rescale(std::span<const double> scales) {
  if (store_) {
    mix_.scales.resize(features_, 1);
    scale_columns(mix_.scales, scales);
    for (Index j = 0; j < features_; ++j) values_[j] = values_[j] * scales[j] * scales[j];
    return;
  }
  if (!is_packed_) return scale_columns(values_, scales);
  for (Index i = 0; i < features_; ++i) {
    double* row = &values_[packed_size(i)];
    for (Index j = 0; j <= i; ++j) row[j] = row[j] * scales[i] * scales[j];
  }
}

void Scatter::pack() {
  if (store_) is_packed_ = true;
  if (is_packed_) return;
  PackedMatrix matrix(packed_size(features_));
  add_outer_products(matrix, rows(), 1);
  values_ = std::move(matrix);
  is_packed_ = true;
}

PackedMatrix Scatter::packed() && {
  if (store_) return store_->matrix(mix_);
  pack();
  return std::move(values_);
}

Eigensystem Scatter::spectrum() const {
  if (store_) return std::move(spectra(std::span(this, 1), features_)[0]);
  if (is_packed_) return eigensystem(values_, features_);
  // The products of the rows with each other have the same eigenvalues.
  const Index count = rows().count;
  Eigensystem small = eigensystem(gram(rows()), count);
  drop_zero_values(small);
  small.vectors = times({small.vectors.data(), std::ssize(small.values), count}, rows());
  return small;
}

std::vector<Eigensystem> spectra(std::span<const Scatter> scatters, Index rank) {
  std::vector<Eigensystem> systems(scatters.size());
  if (scatters.empty() || !scatters[0].store_) {
    std::transform(scatters.begin(), scatters.end(), systems.begin(),
                   std::mem_fn(&Scatter::spectrum));
    return systems;
  }
  for (const bool as_rows : {false, true}) {
    std::vector<ScatterMix> mixes;
    std::vector<Eigensystem*> places;
    for (std::size_t i = 0; i < scatters.size(); ++i) {
      if (scatters[i].is_packed_ == as_rows) continue;
      mixes.push_back(scatters[i].mix_);
      places.push_back(&systems[i]);
    }
    std::vector<Eigensystem> found = scatters[0].store_->spectra(mixes, as_rows, rank);
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (as_rows) drop_zero_values(found[i]);
      *places[i] = std::move(found[i]);
    }
  }
  return systems;
}

double inner_product(const Scatter& a, const Scatter& b) {
  if (a.store_) {
    const bool as_rows = !a.is_packed_ && !b.is_packed_;
    const double sum = a.store_->inner_product(a.mix_, b.mix_, as_rows);
    return as_rows ? sum : 2 * sum - dot(a.values_, b.values_);
  }
  if (a.is_packed_ && b.is_packed_) return packed_inner_product(a.values_, b.values_, a.features_);
  if (a.is_packed_) return packed_inner_product(a.values_, Scatter(b).packed(), a.features_);
  if (b.is_packed_) return inner_product(b, a);
  if (&a == &b) {
    const PackedMatrix products = gram(a.rows());
    return packed_inner_product(products, products, a.rows().count);
  }
  const std::vector<double> products = times_transposed(a.rows(), b.rows());
  return dot(products, products);
}

void zero_features(Scatter& scatter, std::span<const Index> features) {
  if (features.empty()) return;
  std::vector<double> mask(scatter.features(), 1);
  for (const Index j : features) mask[j] = 0;
  scatter.rescale(mask);
}

std::vector<double> kept_residuals(const ClassMoments& one) {
  const Index features = std::ssize(one.mean);
  std::vector<double> residuals = one.kept_rows;
  for (Index i = 0; i < std::ssize(one.kept_weights); ++i) {
    const auto row = std::span(residuals).subspan(i * features, features);
    add_scaled(row, one.mean, -1);
    multiply(row, std::sqrt(one.kept_weights[i]));
  }
  return residuals;
}

Scatter class_scatter(ClassMoments one) {
  if (one.on_device.store) {
    ScatterMix mix{{{one.on_device.class_number, 1}}};
    return Scatter::on_device(std::move(one.on_device), std::move(mix), one.rows);
  }
  const Index features = std::ssize(one.mean);
  return one.scatter.empty() ? Scatter::of_rows(kept_residuals(one), features)
                             : Scatter::of_packed(std::move(one.scatter), features);
}

Scatter take_class_scatter(ClassMoments& one) {
  return class_scatter({.rows = one.rows,
                        .mean = one.mean,
                        .scatter = std::move(one.scatter),
                        .kept_rows = std::move(one.kept_rows),
                        .kept_weights = one.kept_weights,
                        .on_device = one.on_device});
}

Scatter pooled_scatter(const Moments& moments) {
  if (moments.device_scatter) {
    ScatterOnDevice all{moments.device_scatter, 0, !keeps_rows(moments.rows(), moments.features),
                        std::vector<double>(moments.features)};
    for (const ClassMoments& one : moments.classes) {
      if (!one.on_device.diagonal.empty()) add_scaled(all.diagonal, one.on_device.diagonal, 1);
    }
    return Scatter::on_device(std::move(all), {.pooled = 1}, moments.rows());
  }
  if (!moments.pooled_scatter.empty())
    return Scatter::of_packed(moments.pooled_scatter, moments.features);
  Index rows = 0;
  bool any_packed = false;
  for (const ClassMoments& one : moments.classes) {
    rows += one.rows;
    any_packed = any_packed || !one.scatter.empty();
  }
  if (any_packed || !keeps_rows(rows, moments.features)) {
    PackedMatrix sum(packed_size(moments.features));
    constexpr Index stretch = 1024;
    tbb::parallel_for(Index{0}, std::ssize(sum), stretch, [&](Index first) {
      const auto some = std::span(sum).subspan(first, std::min(stretch, std::ssize(sum) - first));
      for (const ClassMoments& one : moments.classes) {
        if (!one.scatter.empty()) add_scaled(some, std::span(one.scatter).subspan(first), 1);
      }
    });
    for (const ClassMoments& one : moments.classes) {
      if (one.scatter.empty()) add_scatter_of(one, sum);
    }
    return Scatter::of_packed(std::move(sum), moments.features);
  }
  Scatter sum(moments.features);
  for (const ClassMoments& one : moments.classes)
    sum.add(Scatter::of_rows(kept_residuals(one), moments.features), 1);
  return sum;
}

}  // namespace batchbayes::detail
