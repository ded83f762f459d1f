#include "cuda/scoring/device_filter.hpp"

#include "cuda/kernels/centre_rows.hpp"
#include "cuda/kernels/panels.hpp"

namespace batchbayes::cuda {
namespace {

template <class T, class Values>
std::vector<T> copy_as(const Values& values) {
  return {values.begin(), values.end()};
}

}  // namespace

template <Real T>
DeviceFilter<T>::DeviceFilter(const detail::ClassFilter& filter, const Stream& stream)
    : stream_(stream),
      libraries_(stream),
      store_(stream),
      depth_(static_cast<int>(filter.depth)),
      guessed_coordinates_(static_cast<int>(filter.guesser.features)),
      centre_(store_(filter.rotation.centre)),
      scales_(store_(copy_as<T>(filter.rotation.scales))),
      basis_(store_(copy_as<T>(filter.rotation.coefficients))),
      guess_coefficients_(store_(copy_as<T>(filter.guesser.coefficients))),
      guess_bias_(store_(copy_as<T>(filter.guesser.bias))),
      guess_offsets_(store_(copy_as<T>(filter.guesser.offsets))),
      tables_{store_(filter.triangles), store_(filter.scales), store_(filter.shifts),
              store_(filter.slack)} {}

template <Real T>
Index DeviceFilter<T>::row_bytes(const detail::ScoreForm& form) {
  return Index{sizeof(T)} * (3 * round_up(form.features, detail::filter_stage) + 4) +
         Index{sizeof(int)} * form.classes;
}

template <Real T>
void DeviceFilter<T>::measure_needed(const Epilogue<T>& epilogue,
                                     const detail::NeededClasses& needed, T* distances,
                                     const Measure& measure) {
  const DeviceRows& rows = epilogue.rows;
  const Index count = rows.count;
  T* centred = centred_.reserve(count * rows.features);
  T* extents = extents_.reserve(count);
  T* rotated = rotated_.reserve(count * depth_);
  const RoundedRows rounded{rounded_.reserve(count * depth_), rows.count, depth_,
                            sizes_.reserve(count)};
  centre_rows<T>(
      {.rows = rows, .centres = centre_, .centred = centred, .scales = scales_, .extents = extents},
      stream_);
  libraries_.multiply_rows(centred, rows.count, basis_, depth_, rows.features, rotated);
  round_rows(rotated, extents, rounded, stream_);

  const ClassLists lists{counts_.reserve(epilogue.classes),
                         listed_rows_.reserve(count * epilogue.classes)};
  libraries_.multiply<T>({rotated, depth_}, {guess_coefficients_, guessed_coordinates_, 0, true},
                         {distances, epilogue.classes},
                         {count, epilogue.classes, guessed_coordinates_});
  Epilogue<T> guesser = epilogue;
  guesser.bias = guess_bias_;
  guesser.offsets = guess_offsets_;
  fill_bytes(lists.counts, 0, epilogue.classes, stream_);
  list_guesses(guesser, static_cast<int>(needed.guesses()), distances, lists, stream_);
  measure(lists);

  find_reaches(epilogue, needed, reaches_.reserve(count), stream_);
  fill_bytes(lists.counts, 0, epilogue.classes, stream_);
  list_survivors(epilogue, tables_, rounded, reaches_.data(), lists, stream_);
  measure(lists);
}

template class DeviceFilter<float>;
template class DeviceFilter<double>;

}  // namespace batchbayes::cuda
