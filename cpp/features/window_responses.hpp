// Responses of one filter inside a small window of a feature map. For models with hundreds of filters
// that each look at a different place; filters.hpp is faster when all of them see the whole map.
#pragma once

#include "base/aligned.hpp"
#include "base/view.hpp"

namespace slempose {

/// A rectangle of cells.
struct Window {
  Index left, top, cols, rows;
};

/// A copy of a (rows, cols, channels) map, aligned for vector loads and surrounded by zeros.
class PaddedMap {
 public:
  /// Filters will be `side` x `side` taps (odd), `dilation` cells apart. The channels must be a
  /// multiple of kMaxLanes.
  PaddedMap(View3<const float> map, Index side, Index dilation);

  /// Adds the response of a (side, side, channels) filter, centred on each cell of a window that lies
  /// inside the map, to out[row * stride + col].
  void add_responses(const float* filter, Window window, float* out, Index stride) const;

 private:
  AlignedArray<float> cells_;
  Index side_, dilation_, channels_, row_length_;
};

/// What a filter centred on (x, y) meets: `patch` is (side, side, channels), and zero outside the map.
void copy_patch(View3<const float> map, Index x, Index y, Index dilation, View3<float> patch);

}  // namespace slempose
