// The dot product of two arrays of floats, for use inside dispatch.
#pragma once

#include "base/simd.hpp"
#include "base/view.hpp"

namespace slempose {

template <int Lanes>
SLEMPOSE_INLINE inline float dot(const float* a, const float* b, Index length) {
  using V = Floats<Lanes>;
  V sums[4] = {};
  Index k = 0;
  for (; k + 4 * Lanes <= length; k += 4 * Lanes) {
    for (int i = 0; i < 4; ++i) sums[i] += load<V>(a + k + i * Lanes) * load<V>(b + k + i * Lanes);
  }
  float sum = horizontal_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; k < length; ++k) sum += a[k] * b[k];
  return sum;
}

}  // namespace slempose
