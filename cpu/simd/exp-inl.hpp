// The exponential for arguments from -inf to 0, within 2 ulp; NaN gives 0. It takes half the
// instructions of Highway's general one, which was the largest cost of scoring narrow rows.
#if defined(BATCHBAYES_EXP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BATCHBAYES_EXP_INL
#undef BATCHBAYES_EXP_INL
#else
#define BATCHBAYES_EXP_INL
#endif

#include <array>
#include <limits>
#include <numbers>

#include "core/backend/score_form.hpp"
#include "cpu/simd/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace batchbayes::detail::HWY_NAMESPACE {

template <class T>
struct ExpTerms;

/// The polynomials, highest power first, are Chebyshev fits for arguments within log(2) / 2. The
/// leading part of log(2) is short enough for its multiples to be exact.
// NOLINTBEGIN(modernize-use-std-numbers): those are not split.
template <>
struct ExpTerms<float> {
  static constexpr std::array<float, 2> log_two{0x1.62e4p-1F, 0x1.7f7d1cp-20F};
  static constexpr std::array<float, 7> polynomial{
      0.0013926184F, 0.0083631791F, 0.041666555F, 0.16666577F, 0.5F, 1, 1};
};

template <>
struct ExpTerms<double> {
  static constexpr std::array<double, 2> log_two{0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
  static constexpr std::array<double, 12> polynomial{2.510038549551032e-08,
                                                     2.7620088445409746e-07,
                                                     2.7557268459997064e-06,
                                                     2.4801521295954376e-05,
                                                     0.00019841269863053618,
                                                     0.0013888888917213717,
                                                     0.008333333333330062,
                                                     0.04166666666662413,
                                                     0.16666666666666669,
                                                     0.5000000000000001,
                                                     1,
                                                     1};
};
// NOLINTEND(modernize-use-std-numbers)

/// Several vectors go through each step together, since every step waits for the last.
template <class T, Index Count>
HWY_INLINE void exp_of_negatives(Vector<T> (&x)[Count]) {
  using Limits = std::numeric_limits<T>;
  using Terms = ExpTerms<T>;
  const Tag<T> tag;
  // The power of two is raised by this much and the polynomial lowered, so that subnormal results
  // are rounded only once, and the power is 0 at `vanishing_exponent`.
  constexpr int lift = Limits::digits + 1;
  constexpr T lowering = T{1} / static_cast<T>(Index{1} << lift);
  // Adding this rounds to a whole number, and leaves the power's exponent in the lowest bits.
  const auto rounder = hn::Set(tag, T{1.5} / Limits::epsilon() + (Limits::max_exponent - 1 + lift));
  Vector<T> power[Count];
  Vector<T> sum[Count];
  HWY_UNROLL(4)
  for (Index v = 0; v < Count; ++v) {
    x[v] = hn::Max(x[v], hn::Set(tag, vanishing_exponent<T>));
    power[v] = hn::MulAdd(x[v], hn::Set(tag, std::numbers::log2e_v<T>), rounder);
    const auto whole = hn::Sub(power[v], rounder);
    x[v] = hn::NegMulAdd(whole, hn::Set(tag, Terms::log_two[0]), x[v]);
    x[v] = hn::NegMulAdd(whole, hn::Set(tag, Terms::log_two[1]), x[v]);
    sum[v] = hn::Set(tag, Terms::polynomial[0] * lowering);
  }
  HWY_UNROLL(12)
  for (std::size_t term = 1; term < Terms::polynomial.size(); ++term) {
    HWY_UNROLL(4)
    for (Index v = 0; v < Count; ++v)
      sum[v] = hn::MulAdd(sum[v], x[v], hn::Set(tag, Terms::polynomial[term] * lowering));
  }
  HWY_UNROLL(4)
  for (Index v = 0; v < Count; ++v) {
    const auto bits = hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), power[v]);
    x[v] = hn::Mul(sum[v], hn::BitCast(tag, hn::ShiftLeft<Limits::digits - 1>(bits)));
  }
}

template <class T>
HWY_INLINE Vector<T> exp_of_negative(Vector<T> x) {
  Vector<T> only[]{x};
  exp_of_negatives<T, 1>(only);
  return only[0];
}

}  // namespace batchbayes::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
