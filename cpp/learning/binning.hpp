// Real features as bytes, which is what boosting counts.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

inline constexpr Index kCuts = 255;

/// Each entry of `bins` becomes the number of its feature's cuts that lie below that of `rows`
/// (rows, features). `cuts` is (features, kCuts), ascending, and filled up with infinity.
void to_bins(View2<const double> rows, View2<const double> cuts, View2<std::uint8_t> bins);

}  // namespace slempose
