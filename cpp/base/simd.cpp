#include "base/simd.hpp"

#include <algorithm>
#include <atomic>

namespace slempose {
namespace {

int lanes_of_cpu() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Every CPU with these two also has F16C, which older Clangs cannot ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 4;
  // VNNI brings the other parts of AVX-512, and leaves out the first CPUs, which slow down for it.
  return __builtin_cpu_supports("avx512vnni") ? 16 : 8;
#else
  return 4;
#endif
}

std::atomic<int> lanes_in_use{lanes_of_cpu()};

}  // namespace

int widest_lanes() { return lanes_in_use.load(std::memory_order_relaxed); }

void limit_lanes(int most) { lanes_in_use = std::min(most, lanes_of_cpu()); }

}  // namespace slempose
