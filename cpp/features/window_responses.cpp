#include "features/window_responses.hpp"

#include <algorithm>

#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr int kCellsAtOnce = 8;  // Enough independent sums to hide the latency of a multiply-add.

}  // namespace

PaddedMap::PaddedMap(View3<const float> map, Index side, Index dilation)
    : side_(side), dilation_(dilation), channels_(map.shape[2]) {
  require(side % 2 == 1 && dilation >= 1, "filters need an odd side and a positive dilation");
  require(channels_ > 0 && channels_ % kMaxLanes == 0, "the number of channels must be a multiple of 8");
  const Index margin = side / 2 * dilation;
  row_length_ = (map.shape[1] + 2 * margin) * channels_;
  const Index size = (map.shape[0] + 2 * margin) * row_length_;
  cells_ = aligned_array<float>(size);
  std::fill_n(cells_.get(), size, 0.0f);
  for (Index row = 0; row < map.shape[0]; ++row) {
    std::copy(map[row].begin(), map[row].end(),
              cells_.get() + (row + margin) * row_length_ + margin * channels_);
  }
}

void PaddedMap::add_responses(const float* filter, Window window, float* out, Index stride) const {
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    const Index channels = channels_, count = window.rows * window.cols;
    Index row = 0, col = 0;
    for (Index first = 0; first < count; first += kCellsAtOnce) {
      const float* corners[kCellsAtOnce];
      float* targets[kCellsAtOnce];
      for (int i = 0; i < kCellsAtOnce; ++i) {
        corners[i] = cells_.get() + (window.top + row) * row_length_ + (window.left + col) * channels;
        targets[i] = out + row * stride + col;
        if (first + i + 1 < count && ++col == window.cols) col = 0, ++row;
      }
      V sums[kCellsAtOnce] = {};
      const float* weights = filter;
      for (Index y = 0; y < side_; ++y) {
        for (Index x = 0; x < side_; ++x) {
          const Index tap = dilation_ * (y * row_length_ + x * channels);
          for (Index k = tap; k < tap + channels; k += lanes, weights += lanes) {
            const V weight = load<V>(weights);
#pragma GCC unroll 8
            for (int i = 0; i < kCellsAtOnce; ++i) sums[i] += weight * load<V>(corners[i] + k);
          }
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kCellsAtOnce; ++i) {
        if (first + i < count) *targets[i] += horizontal_sum(sums[i]);
      }
    }
  });
}

void copy_patch(View3<const float> map, Index x, Index y, Index dilation, View3<float> patch) {
  std::fill(patch.begin(), patch.end(), 0.0f);
  for (Index i = 0; i < patch.shape[0]; ++i) {
    for (Index j = 0; j < patch.shape[1]; ++j) {
      const Index row = y + (i - patch.shape[0] / 2) * dilation,
                  col = x + (j - patch.shape[1] / 2) * dilation;
      if (row < 0 || row >= map.shape[0] || col < 0 || col >= map.shape[1]) continue;
      std::copy(map[row][col].begin(), map[row][col].end(), patch[i][j].data);
    }
  }
}

}  // namespace slempose
