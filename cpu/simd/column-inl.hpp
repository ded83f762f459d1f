// A column of a tile in registers.
#if defined(BATCHBAYES_COLUMN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BATCHBAYES_COLUMN_INL
#undef BATCHBAYES_COLUMN_INL
#else
#define BATCHBAYES_COLUMN_INL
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

  template <class Operation>
  [[nodiscard]] HWY_INLINE Column with(const Column& other, Operation operation) const {
    Column result;
    HWY_UNROLL(4)
    for (Index v = 0; v < tile_vectors; ++v) result.part[v] = operation(part[v], other.part[v]);
    return result;
  }

  [[nodiscard]] HWY_INLINE Column plus(const Column& other) const {
    return with(other, [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Add(a, b); });
  }
  [[nodiscard]] HWY_INLINE Column minus(const Column& other) const {
    return with(other, [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Sub(a, b); });
  }
  [[nodiscard]] HWY_INLINE Column times(const Column& other) const {
    return with(other, [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Mul(a, b); });
  }
  [[nodiscard]] HWY_INLINE Column minus(T value) const { return minus(all(value)); }
  [[nodiscard]] HWY_INLINE Column squared() const { return times(*this); }

  HWY_INLINE void add_into(T* tile, Index index) const {
    plus(load(tile, index)).store(tile, index);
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

}  // namespace batchbayes::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
