#include "inference/distance_transform.hpp"

#include <algorithm>

#include "base/aligned.hpp"
#include "base/parallel.hpp"
#include "base/transposing.hpp"
#include "inference/block_search.hpp"

namespace slempose {
namespace {

constexpr Index kRowsPerTask = 128;

/// Writes rows of `scores`, from `top` on, as the columns of `transposed`, and forbids what is left of that.
void transpose_rows(View2<const float> scores, Index top, View2<float> transposed) {
  const Index count = std::min(transposed.shape[1], scores.shape[0] - top);
  Index x = dispatch([&](auto lanes) SLEMPOSE_INLINE {
    Index done = 0;
    for (; count == kSearchBand && done + lanes <= scores.shape[1]; done += lanes) {
      for (Index first = 0; first < kSearchBand; first += 8) {
        Floats<lanes> block[8];
        for (int i = 0; i < 8; ++i) block[i] = load<Floats<lanes>>(&scores(top + first + i, done));
        store_transposed(block, &transposed(done, first), kSearchBand);
      }
    }
    return done;
  });
  for (; x < transposed.shape[0]; ++x) {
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
    const auto band = aligned_array<float>(width * kSearchBand);
    for (; top < bottom; top += kSearchBand) {
      transpose_rows(scores, top, {band.get(), {width, kSearchBand}});
      search.to_rows(band.get(), std::min(kSearchBand, bottom - top), kSearchBand,
                     row_best.get() + top * width, row_source.get() + top * width);
    }
  });
  parallel_ranges(width, kRowsPerTask, [&](Index left, Index right) {
    ColumnSearch search(down, height);
    const auto values = aligned_array<float>(height * kSearchBand);
    const auto from = aligned_array<std::int32_t>(height * kSearchBand);
    for (; left < right; left += kSearchBand) {
      search.to_band(row_best.get() + left, std::min(kSearchBand, right - left), width, values.get(),
                     from.get());
      const auto write_out = [&, waived, columns, width](auto count) SLEMPOSE_INLINE {
        for (Index row = 0; row < rows; ++row) {
          const float* __restrict value = &values[row * kSearchBand];
          const std::int32_t* __restrict child_row = &from[row * kSearchBand];
          const std::int32_t* __restrict child_column = row_source.get() + left;
          float* __restrict best_out = &best(row, left);
          std::int32_t* __restrict source_out = &source(row, left);
          std::int32_t found[kSearchBand];
          for (int i = 0; i < count; ++i) found[i] = child_column[std::max(child_row[i], 0) * width + i];
          for (int i = 0; i < count; ++i) {
            best_out[i] = value[i] - waived;
            source_out[i] =
                (child_row[i] * static_cast<std::int32_t>(columns) + found[i]) | -(value[i] == kForbidden);
          }
        }
      };
      if (left + kSearchBand > columns) return write_out(columns - left);
      dispatch([&](auto) SLEMPOSE_INLINE { write_out(std::integral_constant<int, kSearchBand>{}); });
    }
  });
}

}  // namespace slempose
