// Linear templates slid over a map of feature vectors.
#pragma once

#include "base/view.hpp"

namespace slempose {

/// responses(i, y, x) is the dot product of filter i with the window whose top left cell is (y, x).
/// Shapes: features (rows, columns, channels), filters (count, height, width, channels), and responses
/// (count, rows - height + 1, columns - width + 1). Fastest when width * channels is a multiple of 8.
void filter_responses(View3<const float> features, View4<const float> filters, View3<float> responses);

}  // namespace slempose
