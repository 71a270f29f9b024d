// Features reduced to bytes and stored column by column, as histogram-based tree learning needs them.
#pragma once

#include <cstdint>
#include <vector>

#include "base/view.hpp"

namespace slempose {

inline constexpr int kBins = 256;

struct BinnedColumns {
  Index rows = 0, features = 0;
  std::vector<std::uint8_t> bins;  ///< (features, rows)
  std::vector<float> edges;        ///< (features, kBins): a value exceeds edge b just if its bin exceeds b.

  const std::uint8_t* column(Index feature) const { return bins.data() + feature * rows; }
};

/// Bins `rows` (rows, features), taken in the given order, at quantiles. Throws on NaN or infinity.
BinnedColumns bin_columns(View2<const float> rows, const std::vector<std::int32_t>& order);

/// Bytes are their own bins.
BinnedColumns bin_columns(View2<const std::uint8_t> rows, const std::vector<std::int32_t>& order);

}  // namespace slempose
