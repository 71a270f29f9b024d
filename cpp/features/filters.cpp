#include "features/filters.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

/// Scores `Filters` filters at `Windows` adjacent windows, so that every load serves several products.
template <int Lanes, int Filters, int Windows>
SLEMPOSE_INLINE inline void score_block(View3<const float> features, const float* window,
                                        View4<const float> filters, Index first, float* out,
                                        Index out_stride) {
  using V = Floats<Lanes>;
  const Index channels = features.shape[2], length = filters.shape[2] * channels;
  const Index filter_size = filters.shape[1] * length, vector_length = length / Lanes * Lanes;
  V sums[Filters][Windows] = {};
  for (Index row = 0; row < filters.shape[1]; ++row) {
    const float* cells = window + row * features.shape[1] * channels;
    const float* weights = filters.data + first * filter_size + row * length;
    for (Index k = 0; k < vector_length; k += Lanes) {
      V weight[Filters];
#pragma GCC unroll 8
      for (int f = 0; f < Filters; ++f) weight[f] = load<V>(weights + f * filter_size + k);
#pragma GCC unroll 8
      for (int w = 0; w < Windows; ++w) {
        const V cell = load<V>(cells + w * channels + k);
#pragma GCC unroll 8
        for (int f = 0; f < Filters; ++f) sums[f][w] += weight[f] * cell;
      }
    }
  }
#pragma GCC unroll 8
  for (int f = 0; f < Filters; ++f) {
#pragma GCC unroll 8
    for (int w = 0; w < Windows; ++w) out[f * out_stride + w] = horizontal_sum(sums[f][w]);
  }
  for (Index k = vector_length; k < length; ++k) {
    for (Index i = 0; i < Filters * Windows * filters.shape[1]; ++i) {
      const Index f = i % Filters, w = i / Filters % Windows, row = i / (Filters * Windows);
      out[f * out_stride + w] += filters.data[(first + f) * filter_size + row * length + k] *
                                 window[(row * features.shape[1] + w) * channels + k];
    }
  }
}

template <int Lanes, int Filters, int Windows>
SLEMPOSE_INLINE inline void score_row(View3<const float> features, const float* row_start,
                                      View4<const float> filters, Index first, View3<float> responses,
                                      Index y) {
  const Index columns = responses.shape[2], plane = responses.shape[1] * columns,
              channels = features.shape[2];
  float* out = &responses(first, y, 0);
  if (columns < Windows) {
    for (Index x = 0; x < columns; ++x) {
      score_block<Lanes, Filters, 1>(features, row_start + x * channels, filters, first, out + x, plane);
    }
    return;
  }
  for (Index next = 0; next < columns; next += Windows) {
    const Index x = std::min(next, columns - Windows);  // The last block overlaps the one before.
    score_block<Lanes, Filters, Windows>(features, row_start + x * channels, filters, first, out + x, plane);
  }
}

}  // namespace

void filter_responses(View3<const float> features, View4<const float> filters, View3<float> responses) {
  const Index count = filters.shape[0], rows = responses.shape[1], columns = responses.shape[2];
  require(filters.shape[3] == features.shape[2], "filters and features differ in their number of channels");
  require(filters.shape[1] > 0 && filters.shape[2] > 0 && filters.shape[3] > 0, "a filter cannot be empty");
  require(responses.shape[0] == count, "there must be one response map per filter");
  if (responses.size() == 0) return;
  require(
      rows + filters.shape[1] - 1 <= features.shape[0] && columns + filters.shape[2] - 1 <= features.shape[1],
      "a filter's window reaches outside the features");
  constexpr Index kProductsPerTask = 1 << 22;
  const Index rows_per_task = 1 + kProductsPerTask / (filters.size() * columns);
  parallel_ranges(rows, rows_per_task, [&](Index top, Index bottom) {
    dispatch([&](auto lanes) SLEMPOSE_INLINE {
      for (Index y = top; y < bottom; ++y) {
        const float* start = &features(y, 0, 0);
        Index i = 0;
        for (; count - i == 3 || count - i > 4; i += 3) {
          score_row<lanes, 3, 4>(features, start, filters, i, responses, y);
        }
        for (; count - i >= 2; i += 2) score_row<lanes, 2, 5>(features, start, filters, i, responses, y);
        if (i < count) score_row<lanes, 1, 6>(features, start, filters, i, responses, y);
      }
    });
  });
}

}  // namespace slempose
