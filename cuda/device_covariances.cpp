#include "cuda/device_covariances.hpp"

#include <algorithm>

#include "core/packed.hpp"
#include "cuda/kernels/panels.hpp"
#include "cuda/tensor_triangles.hpp"

namespace batchbayes::cuda {
namespace {

using detail::KernelVariant;
using detail::SplitMean;

template <Real T>
void pack_triangle(std::span<const double> whitening, std::span<const double> mean, T* out) {
  const Index features = std::ssize(mean);
  const TriangleLayout layout(features);
  const std::vector<double> start = detail::whitened_remainder<T>(whitening, mean);
  const int width = panel_width(features);
  T* panel = out + layout.panels_offset;
  for (Index i = 0; i < features; ++i) {
    if (i > 0 && i % width == 0)
      panel += width * triangle_panel_features(i - width, width, features);
    out[i] = SplitMean<T>(mean[i]).rounded;
    out[layout.start_offset + i] = static_cast<T>(start[i]);
    for (Index j = 0; j <= i; ++j) {
      panel[j * width + i % width] = static_cast<T>(whitening[detail::packed_index(i, j)]);
    }
  }
}

template <Real T>
std::vector<T> packed_spectrum(const detail::Spectrum& spectrum, std::span<const double> mean,
                               int width) {
  const Index features = std::ssize(mean);
  const SpectrumLayout layout(features, width);
  std::vector<T> packed(layout.panel_offset(SpectrumLayout::panels(spectrum.rank(), width)));
  for (Index j = 0; j < features; ++j) {
    const SplitMean<T> split(mean[j]);
    packed[j] = split.rounded;
    packed[layout.pitch + j] = static_cast<T>(spectrum.scales[j]);
    packed[2 * layout.pitch + j] = static_cast<T>(-spectrum.scales[j] * split.remainder);
  }
  for (Index i = 0; i < spectrum.rank(); ++i) {
    T* column = &packed[layout.panel_offset(i / width) + i % width];
    column[0] = static_cast<T>(spectrum.weights[i]);
    for (Index j = 0; j < features; ++j)
      column[(1 + j) * width] = static_cast<T>(spectrum.axes[i * features + j]);
  }
  return packed;
}

int of_current_device(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device), "finding the current device");
  check(cudaDeviceGetAttribute(&value, attribute, device), "describing a device");
  return value;
}

}  // namespace

template <Real T>
DeviceCovariances<T>::DeviceCovariances(const detail::ScoreForm& form, KernelVariant variant,
                                        const Stream& stream)
    : stream_(stream) {
  const int count = static_cast<int>(form.whitening.size());
  std::vector<int> columns;
  Index highest_rank = 0;
  for (int k = 0; k < count; ++k) {
    if (!form.is_spectral(k)) columns.push_back(k);
    if (form.is_spectral(k)) highest_rank = std::max(highest_rank, form.spectra[k].rank());
  }
  const int width = panel_width(highest_rank);
  const bool on_tensor_cores = variant != KernelVariant::fma && !columns.empty();
  const bool split = variant == KernelVariant::tensor && sizeof(T) == 4;
  const Index triangle_size = on_tensor_cores ? tensor_triangle_size(form.features, split)
                                              : TriangleLayout(form.features).size;
  Index size = std::ssize(columns) * triangle_size;
  std::vector<SpectralClass> classes;
  for (int k = 0; k < count; ++k) {
    if (!form.is_spectral(k)) continue;
    const Index panels = SpectrumLayout::panels(form.spectra[k].rank(), width);
    classes.push_back({size, form.spectra[k].base, static_cast<int>(panels), k});
    size += SpectrumLayout(form.features, width).panel_offset(panels);
  }
  require_device_memory(static_cast<double>(size * sizeof(T)), "the model");

  T* parameters = parameters_.reserve(size);
  const std::vector<double> origin(form.features);
  const auto mean_of = [&](Index k) {
    return form.kind == detail::FormKind::linear ? origin : form.mean_of(k);
  };
  std::vector<T> triangle(columns.empty() ? 0 : triangle_size);
  for (Index i = 0; i < std::ssize(columns); ++i) {
    if (on_tensor_cores) {
      pack_tensor_triangle(form.whitening[columns[i]], mean_of(columns[i]), split, triangle.data());
    } else {
      pack_triangle(form.whitening[columns[i]], mean_of(columns[i]), triangle.data());
    }
    upload<T>(parameters + i * triangle_size, triangle, stream_);
  }
  for (const SpectralClass& one : classes)
    upload<T>(parameters + one.offset,
              packed_spectrum<T>(form.spectra[one.column], mean_of(one.column), width), stream_);
  triangles_ = {parameters, triangle_columns_.assign(columns, stream_),
                static_cast<int>(columns.size())};
  spectra_ = {parameters, spectral_classes_.assign(classes, stream_),
              static_cast<int>(classes.size()), width};
  if (!on_tensor_cores) return;
  tensor_ = {triangles_, triangle_size, split, of_current_device(cudaDevAttrMultiProcessorCount),
             of_current_device(cudaDevAttrMaxSharedMemoryPerMultiprocessor)};
}

template <Real T>
void DeviceCovariances<T>::measure(const DeviceRows& rows, T* distances) const {
  const int columns = triangles_.count + spectra_.count;
  if (triangles_.count > 0) triangular_distances(rows, triangles_, columns, distances, stream_);
  if (spectra_.count > 0) spectral_distances(rows, spectra_, columns, distances, stream_);
}

template <Real T>
void DeviceCovariances<T>::score(const Epilogue<T>& epilogue, T* distances) {
  if (!tensor_) {
    measure(epilogue.rows, distances);
    write_results(epilogue, stream_);
    return;
  }
  if (spectra_.count > 0)
    spectral_distances(epilogue.rows, spectra_, epilogue.classes, distances, stream_);
  tensor_->distances = distances;
  tensor_->arrivals = arrivals_.reserve(ceil_div(epilogue.rows.count, tensor_block_rows));
  score_on_tensor_cores(*tensor_, epilogue, stream_);
}

template class DeviceCovariances<float>;
template class DeviceCovariances<double>;

}  // namespace batchbayes::cuda
