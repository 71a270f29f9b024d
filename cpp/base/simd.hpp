// Run-time choice between AVX2 and the baseline instruction set.
//
// A kernel is a generic lambda, compiled once for each:
//
//   dispatch([&](auto lanes) SLEMPOSE_INLINE { using V = Floats<lanes>; ... });
//
// Plain loops inside are vectorised for the chosen set too. Whatever the lambda calls must be marked
// SLEMPOSE_INLINE, or it runs as baseline code. Call parallel_for outside dispatch, and keep Eigen out.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#define SLEMPOSE_INLINE __attribute__((always_inline))

namespace slempose {

/// True if kernels run on AVX2 with FMA and F16C.
bool simd_enabled();

/// Switches AVX2 off, or on again where the CPU has it.
void set_simd_enabled(bool enabled);

/// The widest vector that any kernel uses, in floats; buffers are padded to it.
inline constexpr int kMaxLanes = 8;

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(T) * Lanes)));
};
template <int Lanes>
using Floats = typename VectorOf<float, Lanes>::type;
template <int Lanes>
using Ints = typename VectorOf<std::int32_t, Lanes>::type;

/// Loads and stores need no alignment.
template <class V, class T>
SLEMPOSE_INLINE inline V load(const T* source) {
  V vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class V, class T>
SLEMPOSE_INLINE inline void store(T* target, V vector) {
  std::memcpy(target, &vector, sizeof vector);
}

template <class V, class T>
SLEMPOSE_INLINE inline V broadcast(T value) {
  // GCC would build `value - V{}` lane by lane here, where the target is still the baseline.
  using Lane = std::decay_t<decltype(V{}[0])>;
  Lane lanes[sizeof(V) / sizeof(Lane)];
  for (Lane& lane : lanes) lane = value;
  return load<V>(lanes);
}

template <class V>
SLEMPOSE_INLINE inline V maximum(V a, V b) {
  return b < a ? a : b;
}

template <class V>
SLEMPOSE_INLINE inline V minimum(V a, V b) {
  return a < b ? a : b;
}

template <class V>
SLEMPOSE_INLINE inline float horizontal_sum(V vector) {
  if constexpr (sizeof(V) == sizeof(Floats<4>)) {
    return (vector[0] + vector[2]) + (vector[1] + vector[3]);
  } else {
    return horizontal_sum(Floats<4>{vector[0], vector[1], vector[2], vector[3]} +
                          Floats<4>{vector[4], vector[5], vector[6], vector[7]});
  }
}

template <class V>
SLEMPOSE_INLINE inline float horizontal_max(V vector) {
  float best = vector[0];
  for (unsigned lane = 1; lane < sizeof(V) / sizeof(float); ++lane) best = maximum<float>(best, vector[lane]);
  return best;
}

#if defined(__x86_64__)
template <class Kernel>
__attribute__((target("avx2,fma,f16c"))) auto run_on_avx2(Kernel& kernel) {
  return kernel(std::integral_constant<int, 8>{});
}
#endif

template <class Kernel>
auto dispatch(Kernel&& kernel) {
#if defined(__x86_64__)
  if (simd_enabled()) return run_on_avx2(kernel);
#endif
  return kernel(std::integral_constant<int, 4>{});
}

}  // namespace slempose
