#include "learning/binning.hpp"

#include <algorithm>
#include <numeric>

#include "base/checks.hpp"
#include "base/parallel.hpp"

namespace slempose {
namespace {

constexpr Index kQuantileSample = 8192;

/// Fills the bins a cache line of features at a time, by bin_of(value, that feature's edges).
template <class T, class FindEdges, class BinOf>
BinnedColumns transpose(View2<const T> rows, const std::vector<std::int32_t>& order, FindEdges find_edges,
                        BinOf bin_of) {
  constexpr Index kFeaturesAtOnce = 64 / sizeof(T), kRowsAtOnce = 256;
  BinnedColumns binned{rows.shape[0], rows.shape[1], {}, {}};
  binned.bins.resize(rows.size());
  binned.edges.resize(binned.features * kBins);
  parallel_ranges(binned.features, kFeaturesAtOnce, [&](Index first, Index last) {
    for (Index feature = first; feature < last; ++feature)
      find_edges(feature, &binned.edges[feature * kBins]);
    for (Index top = 0; top < binned.rows; top += kRowsAtOnce) {
      const Index bottom = std::min(binned.rows, top + kRowsAtOnce);
      for (Index feature = first; feature < last; ++feature) {
        const float* edges = &binned.edges[feature * kBins];
        std::uint8_t* column = &binned.bins[feature * binned.rows];
        for (Index i = top; i < bottom; ++i) column[i] = bin_of(rows(order[i], feature), edges);
      }
    }
  });
  return binned;
}

}  // namespace

BinnedColumns bin_columns(View2<const float> rows, const std::vector<std::int32_t>& order) {
  require(all_finite(rows), "the rows hold NaN or infinity");
  const auto find_edges = [&](Index feature, float* edges) {
    const Index count = std::min(rows.shape[0], kQuantileSample);
    std::vector<float> sample(count);
    for (Index i = 0; i < count; ++i) sample[i] = rows(order[i * rows.shape[0] / count], feature);
    std::sort(sample.begin(), sample.end());
    std::fill_n(edges, kBins, std::numeric_limits<float>::max());
    // Each bin takes an equal share of what is left, so a frequent value does not use up bins.
    Index begin = 0;
    for (int bin = 0; bin < kBins - 1; ++bin) {
      const float last = sample[begin + (count - begin - 1) / (kBins - bin)];
      begin = std::upper_bound(sample.begin(), sample.end(), last) - sample.begin();
      if (begin == count) {
        // The largest value may be frequent too, and then needs an edge below it.
        const auto below = std::lower_bound(sample.begin(), sample.end(), last);
        if (below != sample.begin() && (bin == 0 || edges[bin - 1] < below[-1])) edges[bin] = below[-1];
        break;
      }
      const float middle = last / 2 + sample[begin] / 2;
      edges[bin] = middle >= last && middle < sample[begin] ? middle : last;
    }
  };
  return transpose(rows, order, find_edges, [](float value, const float* edges) {
    int bin = 0;
    for (int step = kBins / 2; step > 0; step /= 2) bin += step * (value > edges[bin + step - 1]);
    return static_cast<std::uint8_t>(bin);
  });
}

BinnedColumns bin_columns(View2<const std::uint8_t> rows, const std::vector<std::int32_t>& order) {
  return transpose(
      rows, order, [](Index, float* edges) { std::iota(edges, edges + kBins, 0.5f); },
      [](std::uint8_t value, const float*) { return value; });
}

}  // namespace slempose
