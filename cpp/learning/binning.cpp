#include "learning/binning.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace slempose {

void to_bins(View2<const double> rows, View2<const double> cuts, View2<std::uint8_t> bins) {
  constexpr Index kRowsPerTask = 256;
  require(cuts.shape[0] == rows.shape[1] && cuts.shape[1] == kCuts && bins.shape == rows.shape,
          "every feature needs its cuts");
  parallel_ranges(rows.shape[0], kRowsPerTask, [&](Index first, Index end) {
    double values[kRowsPerTask];
    int below[kRowsPerTask];
    for (Index feature = 0; feature < rows.shape[1]; ++feature) {
      const double* own = cuts[feature].data;
      for (Index i = 0; i < end - first; ++i) values[i] = rows(first + i, feature), below[i] = 0;
      // Many binary searches advance together, so that none waits for its own last step.
      for (int step = (kCuts + 1) / 2; step > 0; step /= 2) {
        for (Index i = 0; i < end - first; ++i) below[i] += step * (own[below[i] + step - 1] < values[i]);
      }
      for (Index i = 0; i < end - first; ++i) bins(first + i, feature) = static_cast<std::uint8_t>(below[i]);
    }
  });
}

}  // namespace slempose
