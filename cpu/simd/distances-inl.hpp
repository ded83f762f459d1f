// Distances of a tile from the classes. Each kernel holds a panel of results for all the tile's
// rows in registers, and streams the model past them as broadcasts. packed_form.cpp lays the model
// out in the order in which it is read here.
#if defined(BATCHBAYES_DISTANCES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BATCHBAYES_DISTANCES_INL
#undef BATCHBAYES_DISTANCES_INL
#else
#define BATCHBAYES_DISTANCES_INL
#endif

#include "cpu/simd/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace batchbayes::detail::HWY_NAMESPACE {

/// One value for each row of a tile.
template <class T>
struct Column {
  Vector<T> part[tile_vectors];

  static HWY_INLINE Column all(T value) {
    Column column;
    HWY_UNROLL(4)
    for (Index v = 0; v < tile_vectors; ++v) column.part[v] = hn::Set(Tag<T>(), value);
    return column;
  }

  static HWY_INLINE Column load(const T* tile, Index index) {
    Column column;
    HWY_UNROLL(4)
    for (Index v = 0; v < tile_vectors; ++v) {
      column.part[v] = hn::Load(Tag<T>(), tile + index * tile_rows<T> + v * lanes<T>);
    }
    return column;
  }

  HWY_INLINE void store(T* tile, Index index) const {
    HWY_UNROLL(4)
    for (Index v = 0; v < tile_vectors; ++v) {
      hn::Store(part[v], Tag<T>(), tile + index * tile_rows<T> + v * lanes<T>);
    }
  }

  HWY_INLINE void add_into(T* tile, Index index) {
    const Column old = load(tile, index);
    HWY_UNROLL(4)
    for (Index v = 0; v < tile_vectors; ++v) part[v] = hn::Add(part[v], old.part[v]);
    store(tile, index);
  }

  [[nodiscard]] HWY_INLINE Column minus(T value) const {
    Column difference;
    HWY_UNROLL(4)
    for (Index v = 0; v < tile_vectors; ++v) {
      difference.part[v] = hn::Sub(part[v], hn::Set(Tag<T>(), value));
    }
    return difference;
  }

  HWY_INLINE void add_product(const Column& other, T factor) {
    const Vector<T> broadcast = hn::Set(Tag<T>(), factor);
    HWY_UNROLL(4)
    for (Index v = 0; v < tile_vectors; ++v)
      part[v] = hn::MulAdd(other.part[v], broadcast, part[v]);
  }

  HWY_INLINE void add_square(const Column& other) {
    HWY_UNROLL(4)
    for (Index v = 0; v < tile_vectors; ++v) {
      part[v] = hn::MulAdd(other.part[v], other.part[v], part[v]);
    }
  }
};

/// Calls `panel(height, first)` for each panel of `count` results, with the height as a constant.
template <Index Height, Index FirstHeight = Height, class Panel>
HWY_INLINE void for_each_panel(Index count, Panel panel) {
  if constexpr (FirstHeight > 1) {
    if (first_panel_height(count, Height) < FirstHeight) {
      return for_each_panel<Height, FirstHeight - 1>(count, panel);
    }
  }
  panel(std::integral_constant<Index, FirstHeight>(), 0);
  for (Index first = FirstHeight; first < count; first += Height) {
    panel(std::integral_constant<Index, Height>(), first);
  }
}

/// sums[i] += sum over j of packed[j][i] * tile[j].
template <class T, Index Height>
HWY_INLINE void add_products(const T*& packed, Index columns, const T* tile,
                             Column<T> (&sums)[Height]) {
  for (Index j = 0; j < columns; ++j, packed += Height) {
    const auto values = Column<T>::load(tile, j);
    HWY_UNROLL(6)
    for (Index i = 0; i < Height; ++i) sums[i].add_product(values, packed[i]);
  }
}

/// Whitened coordinates `first` onward. A feature is centred when the triangle first reaches it.
template <class T, Index Height>
HWY_NOINLINE const T* triangular_panel(const T* packed, Index first, const T* tile, T* centred,
                                       T* distance) {
  Column<T> whitened[Height];
  HWY_UNROLL(6)
  for (Index i = 0; i < Height; ++i) whitened[i] = Column<T>::all(*packed++);
  add_products<T, Height>(packed, first, centred, whitened);
  HWY_UNROLL(6)
  for (Index j = 0; j < Height; ++j) {
    const auto values = Column<T>::load(tile, first + j).minus(*packed++);
    values.store(centred, first + j);
    HWY_UNROLL(6)
    for (Index i = j; i < Height; ++i) whitened[i].add_product(values, *packed++);
  }
  auto sum = Column<T>::all(0);
  HWY_UNROLL(6)
  for (Index i = 0; i < Height; ++i) sum.add_square(whitened[i]);
  sum.add_into(distance, 0);
  return packed;
}

template <class T>
void triangular(const T* packed, Index features, const T* tile, T* centred, T* distance) {
  Column<T>::all(0).store(distance, 0);
  for_each_panel<product_panel>(features, [&](auto height, Index first) HWY_ATTR {
    packed = triangular_panel<T, height()>(packed, first, tile, centred, distance);
  });
}

template <class T, Index Height>
HWY_NOINLINE const T* linear_panel(const T* packed, Index features, const T* tile, T* products) {
  Column<T> sums[Height];
  HWY_UNROLL(6)
  for (Index i = 0; i < Height; ++i) sums[i] = Column<T>::all(0);
  add_products<T, Height>(packed, features, tile, sums);
  HWY_UNROLL(6)
  for (Index i = 0; i < Height; ++i) sums[i].store(products, i);
  return packed;
}

template <class T>
void linear(const T* packed, Index features, Index classes, const T* tile, T* products) {
  for_each_panel<product_panel>(classes, [&](auto height, Index first) HWY_ATTR {
    packed = linear_panel<T, height()>(packed, features, tile, products + first * tile_rows<T>);
  });
}

/// Carries a panel of coordinates through one more stage, and squares them after the last.
template <class T, Index Height>
HWY_NOINLINE const T* spectrum_panel(const T* packed, Index columns, const T* centred,
                                     bool is_first, bool is_last, T* coordinates) {
  Column<T> sums[Height];
  HWY_UNROLL(6)
  for (Index i = 0; i < Height; ++i)
    sums[i] = is_first ? Column<T>::all(0) : Column<T>::load(coordinates, i);
  add_products<T, Height>(packed, columns, centred, sums);
  HWY_UNROLL(6)
  for (Index i = 0; i < Height; ++i) {
    auto square = Column<T>::all(0);
    square.add_square(sums[i]);
    if (is_last) sums[i] = square;
    sums[i].store(coordinates, i);
  }
  return packed;
}

template <class T>
void spectrum(const T* packed, Index features, Index rank, const T* tile, T* centred, T* squares) {
  Column<T>::all(0).store(squares, rank);
  for (Index start = 0; start < features; start += spectrum_stage) {
    const Index columns = std::min(spectrum_stage, features - start);
    auto length = Column<T>::all(0);
    for (Index j = 0; j < columns; ++j, packed += 3) {
      auto scaled = Column<T>::all(packed[2]);
      scaled.add_product(Column<T>::load(tile, start + j).minus(packed[0]), packed[1]);
      scaled.store(centred, j);
      length.add_square(scaled);
    }
    length.add_into(squares, rank);
    if (rank == 0) continue;
    for_each_panel<product_panel>(rank, [&](auto height, Index first) HWY_ATTR {
      packed =
          spectrum_panel<T, height()>(packed, columns, centred, start == 0,
                                      start + columns == features, squares + first * tile_rows<T>);
    });
  }
}

template <class T>
void centre(const T* centre, const T* scales, Index features, T* tile, T* extent) {
  auto sum = Column<T>::all(0);
  for (Index j = 0; j < features; ++j) {
    const auto values = Column<T>::load(tile, j).minus(centre[j]);
    values.store(tile, j);
    auto scaled = Column<T>::all(0);
    scaled.add_product(values, scales[j]);
    sum.add_square(scaled);
  }
  sum.store(extent, 0);
}

template <class T, Index Height, bool Gaps>
HWY_NOINLINE const T* diagonal_panel_of(const T* packed, Index features, const T* tile,
                                        T* distances) {
  // Short sums keep the rounding error of a long one down.
  constexpr Index group = 32;
  for (Index i = 0; i < Height; ++i) Column<T>::all(0).store(distances, i);
  for (Index first = 0; first < features; first += group) {
    Column<T> sums[Height];
    HWY_UNROLL(4)
    for (Index i = 0; i < Height; ++i) sums[i] = Column<T>::all(0);
    for (Index j = first; j < std::min(first + group, features); ++j) {
      const auto values = Column<T>::load(tile, j);
      HWY_UNROLL(4)
      for (Index i = 0; i < Height; ++i, packed += 3) {
        auto scaled = Column<T>::all(packed[2]);
        scaled.add_product(values.minus(packed[0]), packed[1]);
        for (Index v = 0; Gaps && v < tile_vectors; ++v) {
          scaled.part[v] = hn::IfThenZeroElse(hn::IsNaN(values.part[v]), scaled.part[v]);
        }
        sums[i].add_square(scaled);
      }
    }
    HWY_UNROLL(4)
    for (Index i = 0; i < Height; ++i) sums[i].add_into(distances, i);
  }
  return packed;
}

template <class T, bool Gaps>
void diagonal(const T* packed, Index features, Index classes, const T* tile, T* distances) {
  for_each_panel<diagonal_panel>(classes, [&](auto height, Index first) HWY_ATTR {
    packed = diagonal_panel_of<T, height(), Gaps>(packed, features, tile,
                                                  distances + first * tile_rows<T>);
  });
}

}  // namespace batchbayes::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
