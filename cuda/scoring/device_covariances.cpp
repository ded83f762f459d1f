#include "cuda/scoring/device_covariances.hpp"

#include <algorithm>

#include "cuda/kernels/tensor_stages.hpp"

namespace batchbayes::cuda {
namespace {

using detail::KernelVariant;

/// cuBLAS has no batched triangular product. Panels that stop at the diagonal save most of what one
/// would, and at this width each still runs at the full rate.
int library_panel_width(Index features) {
  return static_cast<int>(std::min<Index>(128, round_up(features, stage_features)));
}

int of_current_device(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, current_device()), "describing a device");
  return value;
}

}  // namespace

template <Real T>
DeviceCovariances<T>::DeviceCovariances(const detail::ScoreForm& form, KernelVariant variant,
                                        RawCovariances& raw, const Stream& stream)
    : stream_(stream),
      uses_cublas_(variant == KernelVariant::library),
      layout_(form.features,
              uses_cublas_ ? library_panel_width(form.features) : panel_width(form.features)),
      libraries_(stream) {
  const int features = static_cast<int>(form.features);
  std::vector<int> numbers;  // The triangles, and then the spectra.
  int highest_rank = 0;
  for (int k = 0; k < std::ssize(form.whitening); ++k) {
    if (!form.is_spectral(k)) numbers.push_back(k);
    if (form.is_spectral(k))
      highest_rank = std::max(highest_rank, static_cast<int>(form.spectra[k].rank()));
  }
  const int triangles = static_cast<int>(numbers.size());
  const int width = uses_cublas_ ? static_cast<int>(round_up(std::max(highest_rank, 1), 4))
                                 : panel_width(highest_rank);
  const bool on_tensor_cores = detail::uses_tensor_cores(variant) && triangles > 0;
  const bool split = variant == KernelVariant::tensor && sizeof(T) == 4;
  const Index triangle_size =
      on_tensor_cores ? tensor_triangle_size(features, split) : layout_.size;
  Index size = triangles * triangle_size;
  std::vector<SpectralClass> classes;
  for (int k = 0; k < std::ssize(form.whitening); ++k) {
    if (!form.is_spectral(k)) continue;
    const Index panels = SpectrumLayout::panels(form.spectra[k].rank(), width);
    classes.push_back({size, form.spectra[k].base, static_cast<int>(panels), k,
                       static_cast<float>(form.length_limit),
                       static_cast<float>(std::min(form.relevant_distance(k), 1e30))});
    numbers.push_back(k);
    size += SpectrumLayout(features, width).panel_offset(panels);
  }
  require_device_memory(static_cast<double>(size * sizeof(T)), "the model");
  T* parameters = parameters_.reserve(size);
  fill_bytes(parameters, 0, size, stream_);

  DeviceBuffer<RawCovariance> described;
  raw.for_each_part(
      form, numbers, stream_,
      [&](const double* values, Index first, std::vector<RawCovariance> some) {
        const int count = static_cast<int>(some.size());
        for (Index i = first; i < first + count; ++i)
          some[i - first].place = i < triangles ? i * triangle_size : classes[i - triangles].offset;
        const int own_triangles = static_cast<int>(std::clamp<Index>(triangles - first, 0, count));
        Packing<T> packing{values, described.assign(some, stream_), own_triangles, features,
                           parameters};
        if (own_triangles > 0 && on_tensor_cores) pack_tensor_triangles(packing, split, stream_);
        if (own_triangles > 0 && !on_tensor_cores) pack_triangles(packing, layout_, stream_);
        packing.covariances += own_triangles;
        packing.count = count - own_triangles;
        if (packing.count > 0) pack_spectra(packing, width, highest_rank, stream_);
      });

  triangles_ = {parameters, triangle_columns_.assign(numbers, stream_), triangles};
  spectra_ = {parameters, spectral_classes_.assign(classes, stream_),
              static_cast<int>(classes.size()), width};
  if (uses_cublas_)
    scratch_values_ =
        std::min(Index{64} << 20, static_cast<Index>(free_device_bytes() / 8 / sizeof(T)));
  if (!on_tensor_cores) return;
  tensor_ = {triangles_, triangle_size, split, of_current_device(cudaDevAttrMultiProcessorCount),
             of_current_device(cudaDevAttrMaxSharedMemoryPerMultiprocessor)};
}

template <Real T>
void DeviceCovariances<T>::measure(const DeviceRows& rows, T* distances, ClassLists lists) {
  const int columns = triangles_.count + spectra_.count;
  if (!uses_cublas_) {
    if (triangles_.count > 0)
      triangular_distances(rows, triangles_, columns, distances, stream_, lists);
    if (spectra_.count > 0) spectral_distances(rows, spectra_, columns, distances, stream_, lists);
    return;
  }
  const SpectrumLayout spectrum(rows.features, spectra_.width);
  measure_by_products({rows, 0, rows.count, triangles_.count, parameters_.data(), layout_.size,
                       layout_.start_offset, rows.features, triangles_.column_of, nullptr, nullptr,
                       nullptr, distances, columns});
  measure_by_products({rows, 0, rows.count, spectra_.count,
                       parameters_.data() + triangles_.count * layout_.size,
                       spectrum.panel_offset(1), spectrum.pitch, spectra_.width, nullptr,
                       spectra_.classes, nullptr, nullptr, distances, columns});
}

template <Real T>
void DeviceCovariances<T>::measure_by_products(ProductChunk<T> all) {
  if (all.classes == 0) return;
  const Index pairs = std::max<Index>(1, scratch_values_ / (all.pitch + all.results));
  const int most_rows = static_cast<int>(std::min<Index>(pairs, all.row_count));
  const int most_classes = static_cast<int>(std::min<Index>(pairs / most_rows, all.classes));
  const Index chunk_pairs = Index{most_rows} * most_classes;
  all.centred = scratch_.reserve(chunk_pairs * (all.pitch + all.results));
  all.products = all.centred + chunk_pairs * all.pitch;
  for (int first_row = 0; first_row < all.row_count; first_row += most_rows) {
    for (int k = 0; k < all.classes; k += most_classes) {
      ProductChunk<T> chunk = all;
      chunk.first_row = first_row;
      chunk.row_count = std::min(most_rows, all.row_count - first_row);
      chunk.classes = std::min(most_classes, all.classes - k);
      chunk.parameters += k * all.class_size;
      if (all.spectra != nullptr) chunk.spectra += k;
      if (all.spectra == nullptr) chunk.column_of += k;
      centre_for_classes(chunk, stream_);
      multiply(chunk);
      sum_squares(chunk, stream_);
    }
  }
}

template <Real T>
void DeviceCovariances<T>::multiply(const ProductChunk<T>& chunk) {
  const Index features = chunk.rows.features;
  const auto multiply_panel = [&](Index offset, Index width, Index first, Index results,
                                  Index depth) {
    libraries_.multiply<T>({chunk.centred, chunk.pitch, chunk.row_count * chunk.pitch},
                           {chunk.parameters + offset, width, chunk.class_size},
                           {chunk.products + first, chunk.results, chunk.row_count * chunk.results},
                           {chunk.row_count, results, depth, chunk.classes});
  };
  if (chunk.spectra != nullptr) {
    const Index after_weights =
        SpectrumLayout(features, spectra_.width).panel_offset(0) + spectra_.width;
    return multiply_panel(after_weights, spectra_.width, 0, spectra_.width, features);
  }
  for (Index first = 0; first < features; first += layout_.width) {
    const Index end = std::min(first + layout_.width, features);
    multiply_panel(layout_.panel_offset(first), layout_.width, first, end - first, end);
  }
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
