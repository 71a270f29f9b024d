// Turning a block of vectors in the registers.
#pragma once

#include <initializer_list>

#include "base/simd.hpp"
#include "base/view.hpp"

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

namespace slempose {

/// Writes lane i of the 8 vectors to the 8 values at out + i * stride.
template <class V, class T>
SLEMPOSE_INLINE inline void store_transposed(const V (&v)[8], T* out, Index stride) {
  V pairs[8], quads[8];
  if constexpr (sizeof(V) == 16 * sizeof(T)) {
    for (int i = 0; i < 8; i += 2) {
      pairs[i] = SHUFFLE(v[i], v[i + 1], 0, 16, 1, 17, 4, 20, 5, 21, 8, 24, 9, 25, 12, 28, 13, 29);
      pairs[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 18, 3, 19, 6, 22, 7, 23, 10, 26, 11, 27, 14, 30, 15, 31);
    }
    for (int i : {0, 1, 4, 5}) {
      const V a = pairs[i], b = pairs[i + 2];
      quads[i + i % 2] = SHUFFLE(a, b, 0, 1, 16, 17, 4, 5, 20, 21, 8, 9, 24, 25, 12, 13, 28, 29);
      quads[i + i % 2 + 1] = SHUFFLE(a, b, 2, 3, 18, 19, 6, 7, 22, 23, 10, 11, 26, 27, 14, 15, 30, 31);
    }
    const auto store_halves = [=](int row, const V& both) SLEMPOSE_INLINE {
      using Half = typename VectorOf<T, 8>::type;
      store(out + row * stride, Half{both[0], both[1], both[2], both[3], both[4], both[5], both[6], both[7]});
      store(out + (row + 4) * stride,
            Half{both[8], both[9], both[10], both[11], both[12], both[13], both[14], both[15]});
    };
    for (int i = 0; i < 4; ++i) {
      const V a = quads[i], b = quads[i + 4];
      store_halves(i, SHUFFLE(a, b, 0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23));
      store_halves(i + 8, SHUFFLE(a, b, 8, 9, 10, 11, 24, 25, 26, 27, 12, 13, 14, 15, 28, 29, 30, 31));
    }
  } else if constexpr (sizeof(V) == 8 * sizeof(T)) {
    for (int i = 0; i < 8; i += 2) {
      pairs[i] = SHUFFLE(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
      pairs[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i : {0, 1, 4, 5}) {
      quads[i + i % 2] = SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 8, 9, 4, 5, 12, 13);
      quads[i + i % 2 + 1] = SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int i = 0; i < 4; ++i) {
      store(out + i * stride, SHUFFLE(quads[i], quads[i + 4], 0, 1, 2, 3, 8, 9, 10, 11));
      store(out + (i + 4) * stride, SHUFFLE(quads[i], quads[i + 4], 4, 5, 6, 7, 12, 13, 14, 15));
    }
  } else {
    for (int i = 0; i < 8; i += 2) {
      pairs[i] = SHUFFLE(v[i], v[i + 1], 0, 4, 1, 5);
      pairs[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 6, 3, 7);
    }
    for (int i : {0, 1, 4, 5}) {
      T* target = out + i % 2 * 2 * stride + i / 4 * 4;
      store(target, SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 4, 5));
      store(target + stride, SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 6, 7));
    }
  }
}

}  // namespace slempose

#undef SHUFFLE
