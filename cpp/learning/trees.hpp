// Sums of shallow decision trees, evaluated for many rows at once without branching.
//
// Every node of a tree is tested for a whole vector of rows, and the leaves are blended by the
// outcomes. That costs 2^depth operations per vector, which up to depth 6 beats walking each row down.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

inline constexpr int kMaxTreeDepth = 6;

/// Complete binary trees of one depth. Node n sends a row to 2n + 2 if its feature exceeds the
/// threshold, and otherwise to 2n + 1.
struct Trees {
  View2<const std::int32_t> features;  ///< (trees, 2^depth - 1)
  View2<const float> thresholds;       ///< (trees, 2^depth - 1)
  View2<const float> leaves;           ///< (trees, 2^depth)

  Index count() const { return leaves.shape[0]; }

  /// The depth. Throws unless the shapes agree and every feature is below `feature_count`.
  int checked_depth(Index feature_count) const;
};

/// The sum of the trees' leaves for each of `rows` (rows, features). NaN goes left.
void tree_margins(const Trees& trees, View2<const float> rows, View1<float> margins);

/// Sliding windows over bytes are evaluated in runs of this many.
inline constexpr Index kWindowRun = 32;

/// Scores runs of kWindowRun adjacent windows in several layouts: feature f of window i in run r is
/// values[starts[r] + i + offsets(layout, f)]. `margins` is (layouts, runs, kWindowRun).
/// Leaves are rounded to 1/127 of the largest, which makes this four times as wide as the float kernel.
void window_margins(const Trees& trees, View1<const std::uint8_t> values, View2<const std::int32_t> offsets,
                    View1<const std::int32_t> starts, View3<float> margins);

}  // namespace slempose
