// Draws for RapidCheck's properties. They are seeded by RC_PARAMS, which main() sets unless the
// caller has.
#pragma once

#include <rapidcheck.h>

#include <cmath>

#include <batchbayes/views.hpp>

namespace batchbayes::test {

inline Index any_of(Index least, Index most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

inline double power_of_ten(Index least, Index most) {
  return std::pow(10, static_cast<double>(any_of(10 * least, 10 * most)) / 10);
}

}  // namespace batchbayes::test
