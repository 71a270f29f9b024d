#include "inference/distance_transform.hpp"

#include <algorithm>

#include "base/aligned.hpp"
#include "base/parallel.hpp"
#include "inference/block_search.hpp"

namespace slempose {
namespace {

constexpr Index kRowsPerTask = 128;

/// Writes rows of `scores`, from `top` on, as the columns of `transposed`, and forbids what is left of that.
void transpose_rows(View2<const float> scores, Index top, View2<float> transposed) {
  const Index count = std::min(transposed.shape[1], scores.shape[0] - top);
  for (Index x = 0; x < transposed.shape[0]; ++x) {
    float* line = transposed[x].data;
    const Index known = x < scores.shape[1] ? count : 0;
    for (Index i = 0; i < known; ++i) line[i] = scores(top + i, x);
    std::fill(line + known, line + transposed.shape[1], kForbidden);
  }
}

}  // namespace

void distance_transform(View2<const float> scores, Spring x, Spring y, View2<float> best,
                        View2<std::int32_t> source) {
  x.check();
  y.check();
  require(best.shape == scores.shape && source.shape == scores.shape, "the transform's shapes differ");
  require(scores.size() <= INT32_MAX, "the grid is too large");
  if (scores.size() == 0) return;
  const Index rows = scores.shape[0], columns = scores.shape[1];
  const Index height = padded_to_blocks(rows), width = padded_to_blocks(columns);
  const Spring across = x.levelled(columns), down = y.levelled(rows);
  const float waived = static_cast<float>(across.waived - x.waived + down.waived - y.waived);

  // The rows go first, so that a tie goes to the lowest row. Each pass works on a band that fits the cache.
  const ReusedArray<float> row_best(height * width);
  const ReusedArray<std::int32_t> row_source(height * width);
  parallel_ranges(height, kRowsPerTask, [&](Index top, Index bottom) {
    ColumnSearch search(across, width);
    const auto band = aligned_array<float>(width * kSearchBlock);
    for (; top < bottom; top += kSearchBlock) {
      transpose_rows(scores, top, {band.get(), {width, kSearchBlock}});
      search.to_rows(band.get(), kSearchBlock, row_best.get() + top * width, row_source.get() + top * width);
    }
  });
  parallel_ranges(width, kRowsPerTask, [&](Index left, Index right) {
    ColumnSearch search(down, height);
    const auto values = aligned_array<float>(height * kSearchBlock);
    const auto from = aligned_array<std::int32_t>(height * kSearchBlock);
    for (; left < right; left += kSearchBlock) {
      search.to_band(row_best.get() + left, width, values.get(), from.get());
      const Index count = std::min(kSearchBlock, columns - left);
      for (Index row = 0; row < rows; ++row) {
        for (Index i = 0; i < count; ++i) {
          const float value = values[row * kSearchBlock + i];
          const Index child_row = from[row * kSearchBlock + i];
          best(row, left + i) = value - waived;
          source(row, left + i) =
              value > kForbidden ? child_row * columns + row_source.get()[child_row * width + left + i] : -1;
        }
      }
    }
  });
}

}  // namespace slempose
