// Branching on the lanes of a comparison.
#pragma once

#include "base/simd.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace slempose {

/// Bit i is set where lane i of a comparison's result is.
#if defined(__x86_64__)
SLEMPOSE_INLINE inline int lane_bits(const Ints<4>& mask) { return __builtin_ia32_movmskps(Floats<4>(mask)); }
// It cannot be forced into a baseline lambda, but is inlined once that has been into run_on_avx2.
SLEMPOSE_AVX2 inline int lane_bits(const Ints<8>& mask) {
  return __builtin_ia32_movmskps256(Floats<8>(mask));
}
#else
SLEMPOSE_INLINE inline int lane_bits(const Ints<4>& mask) {
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
}
#endif

template <class V>
SLEMPOSE_INLINE inline int greater_bits(const V& a, const V& b) {
  return lane_bits(a > b);
}

#if defined(__x86_64__)
// AVX-512 compares straight into bits.
SLEMPOSE_AVX512 inline int greater_bits(const Floats<16>& a, const Floats<16>& b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
}
#endif

template <class V>
SLEMPOSE_INLINE inline bool any_greater(V a, V b) {
  return greater_bits(a, b) != 0;
}

template <class V>
SLEMPOSE_INLINE inline bool all_greater(V a, V b) {
  return greater_bits(a, b) == (1 << sizeof(V) / sizeof(float)) - 1;
}

}  // namespace slempose
