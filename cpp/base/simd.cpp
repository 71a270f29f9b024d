#include "base/simd.hpp"

#include <atomic>

namespace slempose {
namespace {

bool cpu_has_avx2() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Every CPU with these two also has F16C, which older Clangs cannot ask about.
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

std::atomic<bool> use_avx2{cpu_has_avx2()};

}  // namespace

bool simd_enabled() { return use_avx2.load(std::memory_order_relaxed); }

void set_simd_enabled(bool enabled) { use_avx2 = enabled && cpu_has_avx2(); }

}  // namespace slempose
