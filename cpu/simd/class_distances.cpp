#include "cpu/simd/class_distances.hpp"

#include "core/algebra/lapack.hpp"
#include "cpu/simd/tiles.hpp"

namespace batchbayes::detail {

template <Real T>
ClassDistances<T>::ClassDistances(const ScoreForm& form, const PackedForm<T>& packed)
    : form_(form), packed_(packed) {
  for (const Spectrum& spectrum : form.spectra)
    highest_rank_ = std::max(highest_rank_, spectrum.rank());
}

template <Real T>
DistanceScratch<T> ClassDistances<T>::make_scratch() const {
  const Index height = kernels_.tile_rows;
  return {Array<T>(form_.whitening.empty() ? 0 : padded(form_.features) * height),
          Array<T>(form_.spectra.empty() ? 0 : (highest_rank_ + 1) * height)};
}

template <Real T>
void ClassDistances<T>::measure(Index covariance, const T* tile, DistanceScratch<T>& scratch,
                                T* distance, Lookahead ahead) const {
  const std::span<const T> packed = packed_.covariances[covariance];
  if (!form_.is_spectral(covariance)) {
    kernels_.triangular(packed.data(), form_.features, tile, scratch.centred.data(), distance,
                        ahead);
    return;
  }
  const Index rank = form_.spectra[covariance].rank();
  kernels_.spectrum(packed.data(), form_.features, rank, tile, scratch.centred.data(),
                    scratch.squares.data());
  kernels_.weighted_sum(packed.last(rank + 1).data(), rank + 1, scratch.squares.data(), distance);
  if (std::isinf(form_.length_limit)) return;
  const T* lengths = &scratch.squares[rank * kernels_.tile_rows];
  const double relevant = form_.relevant_distance(covariance);
  for (Index i = 0; i < kernels_.tile_rows; ++i) {
    if (lengths[i] > form_.length_limit && distance[i] < relevant + 1e-3 * lengths[i])
      distance[i] = static_cast<T>(in_float64(covariance, tile + i));
  }
}

template <Real T>
double ClassDistances<T>::in_float64(Index class_index, const T* lane) const {
  const Spectrum& spectrum = form_.spectra[class_index];
  std::vector<double> z(form_.features);
  for (Index j = 0; j < form_.features; ++j)
    z[j] = (lane[j * kernels_.tile_rows] - form_.mean_of(class_index)[j]) * spectrum.scales[j];
  double distance = spectrum.base * dot(z, z);
  for (Index i = 0; i < spectrum.rank(); ++i)
    distance += spectrum.weights[i] * std::pow(dot(Rows(spectrum.axes, form_.features)[i], z), 2);
  return std::max(distance, 0.0);
}

template class ClassDistances<float>;
template class ClassDistances<double>;

}  // namespace batchbayes::detail
