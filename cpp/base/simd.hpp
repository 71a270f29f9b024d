// Run-time choice between AVX-512, AVX2 and the baseline instruction set.
//
// A kernel is a generic lambda, compiled once for each:
//
//   dispatch([&](auto lanes) SLEMPOSE_INLINE { using V = Floats<lanes>; ... });
//
// Only `dispatch<kWideLanes>` adds AVX-512, for the kernels that gain enough to be worth compiling again.
// Plain loops inside are vectorised for the chosen set too. Whatever the lambda calls must be marked
// SLEMPOSE_INLINE, or it runs as baseline code. Call parallel_for outside dispatch, and keep Eigen out.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#define SLEMPOSE_INLINE __attribute__((always_inline))

namespace slempose {

/// The floats in a vector: 16 with AVX-512, 8 with AVX2, and otherwise 4.
int widest_lanes();

/// Leaves out the wider instruction sets, or lets them in again where the CPU has them.
void limit_lanes(int most);

/// The widest vector of a plain `dispatch`, to which buffers are padded; and that of AVX-512.
inline constexpr int kMaxLanes = 8, kWideLanes = 16;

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
#define SLEMPOSE_AVX2 __attribute__((target("avx2,fma,f16c")))
#define SLEMPOSE_AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512vl,avx512dq,avx512bw,avx512vnni")))

template <class Kernel>
SLEMPOSE_AVX2 auto run_on_avx2(Kernel& kernel) {
  return kernel(std::integral_constant<int, 8>{});
}

template <class Kernel>
SLEMPOSE_AVX512 auto run_on_avx512(Kernel& kernel) {
  return kernel(std::integral_constant<int, 16>{});
}
#endif

template <int MostLanes = kMaxLanes, class Kernel>
auto dispatch(Kernel&& kernel) {
#if defined(__x86_64__)
  if constexpr (MostLanes == kWideLanes) {
    if (widest_lanes() == kWideLanes) return run_on_avx512(kernel);
  }
  if (widest_lanes() >= 8) return run_on_avx2(kernel);
#endif
  return kernel(std::integral_constant<int, 4>{});
}

}  // namespace slempose
