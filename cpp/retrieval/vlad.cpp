#include "retrieval/vlad.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr Index kTileRows = 6;
constexpr Index kTileCentres = 2 * kMaxLanes;
constexpr Index kRowsPerTask = 64 * kTileRows;

template <class V>
SLEMPOSE_INLINE inline float dot(const float* a, const float* b, Index length) {
  V sum{};
  for (Index i = 0; i < length; i += sizeof(V) / sizeof(float)) sum += load<V>(a + i) * load<V>(b + i);
  return horizontal_sum(sum);
}

/// The nearest centre has the highest x . c - |c|^2 / 2. Centres are stored in strips of kTileCentres,
/// dimension by dimension, after a first line of those offsets. The padding can never win.
std::vector<float> pack(View2<const float> centres) {
  const Index count = centres.shape[0], d = centres.shape[1];
  const Index strips = (count + kTileCentres - 1) / kTileCentres;
  std::vector<float> packed(strips * (d + 1) * kTileCentres);
  for (Index c = 0; c < strips * kTileCentres; ++c) {
    float* column = &packed[c / kTileCentres * (d + 1) * kTileCentres + c % kTileCentres];
    if (c >= count) column[0] = kForbidden;
    for (Index k = 0; k < d && c < count; ++k) {
      column[0] -= 0.5f * centres(c, k) * centres(c, k);
      column[(k + 1) * kTileCentres] = centres(c, k);
    }
  }
  return packed;
}

template <int Lanes>
SLEMPOSE_INLINE inline void search_tile(const float* const* rows, Index d, const float* packed, Index count,
                                        std::int32_t* nearest) {
  using V = Floats<Lanes>;
  V best[kTileRows];
  Ints<Lanes> best_first[kTileRows] = {};
  for (V& score : best) score = broadcast<V>(kForbidden);
  for (std::int32_t first = 0; first < count; first += 2 * Lanes) {
    const float* line = packed + first / kTileCentres * (d + 1) * kTileCentres + first % kTileCentres;
    V scores[kTileRows][2];
#pragma GCC unroll 6
    for (auto& score : scores) score[0] = load<V>(line), score[1] = load<V>(line + Lanes);
    for (Index k = 0; k < d; ++k) {
      line += kTileCentres;
      const V low = load<V>(line), high = load<V>(line + Lanes);
#pragma GCC unroll 6
      for (Index i = 0; i < kTileRows; ++i) {
        scores[i][0] += rows[i][k] * low;
        scores[i][1] += rows[i][k] * high;
      }
    }
#pragma GCC unroll 12
    for (int slot = 0; slot < 2 * kTileRows; ++slot) {
      const int i = slot / 2, half = slot % 2;
      const auto better = scores[i][half] > best[i];
      best[i] = better ? scores[i][half] : best[i];
      best_first[i] = better ? Ints<Lanes>{} + (first + half * Lanes) : best_first[i];
    }
  }
  for (Index i = 0; i < kTileRows; ++i) {
    const float top = horizontal_max(best[i]);
    nearest[i] = static_cast<std::int32_t>(count - 1);
    for (int lane = 0; lane < Lanes; ++lane) {
      nearest[i] = minimum(nearest[i], best[i][lane] == top ? best_first[i][lane] + lane : INT32_MAX);
    }
  }
}

}  // namespace

void nearest_centres(View2<const float> rows, View2<const float> centres, View1<std::int32_t> nearest) {
  const Index n = rows.shape[0], d = rows.shape[1], count = centres.shape[0];
  require(count >= 1 && count <= (1 << 24), "there must be from 1 to 2^24 centres");
  require(centres.shape[1] == d && d % kMaxLanes == 0, "rows and centres need one length, a multiple of 8");
  require(nearest.size() == n, "there must be one result per row");
  const auto packed = pack(centres);
  parallel_ranges(n, kRowsPerTask, [&](Index start, Index end) {
    dispatch([&](auto lanes) SLEMPOSE_INLINE {
      for (Index first = start; first < end; first += kTileRows) {
        const float* tile[kTileRows];
        std::int32_t found[kTileRows];
        for (Index i = 0; i < kTileRows; ++i) tile[i] = rows[std::min(first + i, n - 1)].data;
        search_tile<lanes>(tile, d, packed.data(), count, found);
        for (Index i = 0; i < std::min(kTileRows, n - first); ++i) {
          const bool blank = std::all_of(tile[i], tile[i] + d, [](float value) { return value == 0; });
          nearest[first + i] = blank ? -1 : found[i];
        }
      }
    });
  });
}

void vlad(View2<const float> rows, View2<const float> centres, View3<const float> bases, float power,
          View2<float> encoded) {
  const Index n = rows.shape[0], count = centres.shape[0], d = centres.shape[1];
  require(bases.shape == std::array<Index, 3>{count, d, d} && encoded.shape == centres.shape,
          "the bases do not match the centres");
  std::vector<std::int32_t> nearest(n);
  nearest_centres(rows, centres, {nearest.data(), {n}});

  std::vector<float> sums(count * d), residual(d);
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    for (Index i = 0; i < n; ++i) {
      if (nearest[i] < 0) continue;
      const float *row = rows[i].data, *centre = centres[nearest[i]].data;
      for (Index k = 0; k < d; k += lanes) store(&residual[k], load<V>(row + k) - load<V>(centre + k));
      const float length = std::sqrt(dot<V>(residual.data(), residual.data(), d));
      const float scale = length > 0 ? 1 / length : 0;
      float* sum = &sums[nearest[i] * d];
      for (Index k = 0; k < d; k += lanes) store(sum + k, load<V>(sum + k) + scale * load<V>(&residual[k]));
    }
    for (Index c = 0; c < count; ++c) {
      for (Index k = 0; k < d; ++k) encoded(c, k) = dot<V>(bases[c][k].data, &sums[c * d], d);
    }
  });

  double squares = 0;
  for (float& value : encoded) {
    value = std::copysign(std::pow(std::abs(value), power), value);
    squares += value * value;
  }
  const float scale = squares > 0 ? static_cast<float>(1 / std::sqrt(squares)) : 0;
  for (float& value : encoded) value *= scale;
}

}  // namespace slempose
