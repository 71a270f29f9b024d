// The stored form of a local feature's residual: the signs of its 128 values.
#pragma once

#include <array>
#include <cstdint>

#include "base/simd.hpp"
#include "base/view.hpp"

namespace slempose {

inline constexpr Index kResidualLength = 128;
inline constexpr Index kCodeBytes = kResidualLength / 8;

/// Each byte as eight signs, the lowest bit first. A set bit is +1.
inline constexpr auto kSignsOfByte = [] {
  std::array<std::array<float, 8>, 256> table{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0; bit < 8; ++bit) table[byte][bit] = byte >> bit & 1 ? 1.0f : -1.0f;
  }
  return table;
}();

SLEMPOSE_INLINE inline int hamming_distance(const std::uint8_t* a, const std::uint8_t* b) {
  return __builtin_popcountll(load<std::uint64_t>(a) ^ load<std::uint64_t>(b)) +
         __builtin_popcountll(load<std::uint64_t>(a + 8) ^ load<std::uint64_t>(b + 8));
}

}  // namespace slempose
