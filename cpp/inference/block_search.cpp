#include "inference/block_search.hpp"

#include <algorithm>
#include <vector>

#include "base/aligned.hpp"
#include "base/lane_bits.hpp"
#include "base/parallel.hpp"
#include "base/simd.hpp"

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

namespace slempose {
namespace {

constexpr int kBlock = kSearchBlock;
constexpr int kGroup = 4;
/// So many groups are nearly always needed, and testing them first would only cost time.
constexpr int kSureGroups = 3;
/// With more than so many groups for the average block, lower envelopes are faster.
constexpr Index kMostGroups = 80;

/// Writes lane i of the 8 vectors to the 8 floats at out + i * stride.
template <int Lanes>
SLEMPOSE_INLINE inline void store_transposed(const Floats<Lanes> (&v)[kBlock], float* out, Index stride) {
  using V = Floats<Lanes>;
  V pairs[kBlock], quads[kBlock];
  if constexpr (Lanes == 8) {
    for (int i = 0; i < kBlock; i += 2) {
      pairs[i] = SHUFFLE(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
      pairs[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i : {0, 1, 4, 5}) {
      quads[i + i % 2] = SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 8, 9, 4, 5, 12, 13);
      quads[i + i % 2 + 1] = SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int i = 0; i < 4; ++i) {
      store(out + i * stride, SHUFFLE(quads[i], quads[i + 4], 0, 1, 2, 3, 8, 9, 10, 11));
      store(out + (i + 4) * stride, SHUFFLE(quads[i], quads[i + 4], 4, 5, 6, 7, 12, 13, 14, 15));
    }
  } else {
    for (int i = 0; i < kBlock; i += 2) {
      pairs[i] = SHUFFLE(v[i], v[i + 1], 0, 4, 1, 5);
      pairs[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 6, 3, 7);
    }
    for (int i : {0, 1, 4, 5}) {
      float* target = out + i % 2 * 2 * stride + i / 4 * 4;
      store(target, SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 4, 5));
      store(target + stride, SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 6, 7));
    }
  }
}

/// A spring's scores, which are minus its penalties, along a line of `length` cells.
struct SpringScores {
  SpringScores(Spring spring, Index cells)
      : length(cells), by_offset(2 * cells), in_group(2 * cells / kGroup), from_group(in_group.size()) {
    for (Index offset = -length; offset < length; ++offset) by_offset[length + offset] = -spring.cost(offset);
    float onwards = kForbidden;
    for (Index step = in_group.size() - 2; step >= 0; --step) {
      const float* first = &by_offset[step * kGroup + 1];
      in_group[step] = *std::max_element(first, first + kGroup);
      from_group[step] = onwards = std::max(onwards, in_group[step]);
    }
  }

  /// Where the tables by group begin for the last parent of the block that starts at `parent`.
  Index first_step(Index parent) const { return (length - parent - kBlock) / kGroup; }

  Index length;
  std::vector<float> by_offset;
  std::vector<float> in_group;    ///< The best with any child of a group.
  std::vector<float> from_group;  ///< The best with any child of that group or a later one.
};

/// Lets a block of parents try a group of children. `spring[d]` is the score of child c with parent c - d.
template <class V>
SLEMPOSE_INLINE inline void try_children(const float* children, Index stride, const float* spring,
                                         V (&best)[kBlock]) {
  V child[kGroup];
#pragma GCC unroll 4
  for (int c = 0; c < kGroup; ++c) child[c] = load<V>(children + c * stride);
#pragma GCC unroll 11
  for (int offset = 1 - kBlock; offset < kGroup; ++offset) {
    const float score = spring[offset];
#pragma GCC unroll 4
    for (int c = 0; c < kGroup; ++c) {
      if (const int p = c - offset; p >= 0 && p < kBlock) best[p] = maximum(best[p], child[c] + score);
    }
  }
}

/// Transforms every column of `scores`, and writes it as a row of `transposed`. False if it gave up.
template <int Lanes>
SLEMPOSE_INLINE inline bool search_columns(View2<const float> scores, const SpringScores& spring,
                                           float* transposed) {
  using V = Floats<Lanes>;
  const Index rows = scores.shape[0], columns = scores.shape[1], groups = rows / kGroup;
  const V nothing = broadcast<V>(kForbidden);
  // For each group: its best child, the best from it onwards, and the last parent's best up to it.
  const auto scratch = aligned_array<float>(3 * groups * Lanes);
  float *in_group = scratch.get(), *from_group = in_group + groups * Lanes,
        *so_far = from_group + groups * Lanes;

  for (Index column = 0; column < columns; column += Lanes) {
    const float* strip = scores.data + column;
    V onwards = nothing;
    for (Index group = groups - 1; group >= 0; --group) {
      V best = load<V>(strip + group * kGroup * columns);
      for (int c = 1; c < kGroup; ++c) best = maximum(best, load<V>(strip + (group * kGroup + c) * columns));
      store(in_group + group * Lanes, best);
      store(from_group + group * Lanes, onwards = maximum(onwards, best));
    }

    Index first = 0, visited = 0;
    for (Index parent = 0; parent < rows; parent += kBlock) {
      V best[kBlock];
      for (V& each : best) each = nothing;
      V& last = best[kBlock - 1];
      const float* most_in = &spring.in_group[spring.first_step(parent)];
      const float* most_from = &spring.from_group[spring.first_step(parent)];
      const auto try_group = [&](Index group) SLEMPOSE_INLINE {
        const Index child = group * kGroup;
        try_children(strip + child * columns, columns, &spring.by_offset[rows + child - parent], best);
      };
      Index end = first;
      for (const Index sure = std::min(groups, first + kSureGroups); end < sure; ++end) {
        try_group(end);
        store(so_far + end * Lanes, last);
      }
      for (; end < groups && any_greater(load<V>(from_group + end * Lanes) + most_from[end], last); ++end) {
        if (any_greater(load<V>(in_group + end * Lanes) + most_in[end], last)) try_group(end);
        store(so_far + end * Lanes, last);
      }
      visited += end - first;
      // A column with no allowed child must not hold the others back.
      const V found = maximum(last, broadcast<V>(std::numeric_limits<float>::lowest()));
      while (first + 1 < end && all_greater(found, load<V>(so_far + first * Lanes))) ++first;
      store_transposed<Lanes>(best, transposed + column * rows + parent, rows);
    }
    if (visited > kMostGroups * rows / kBlock) return false;
    if (groups > kMostGroups) poll_interrupt();
  }
  return true;
}

}  // namespace

void block_search(View2<const float> scores, Spring x, Spring y, View2<float> best) {
  x.check();
  y.check();
  const Index rows = scores.shape[0], columns = scores.shape[1];
  require(best.shape == scores.shape, "the transform's shapes differ");
  require(rows > 0 && columns > 0 && rows % kBlock == 0 && columns % kBlock == 0, "the grid must be padded");
  const SpringScores down(y, rows), across(x, columns);
  const auto halfway = aligned_array<float>(scores.size());
  const bool finished = dispatch([&](auto lanes) SLEMPOSE_INLINE {
    return search_columns<lanes>(scores, down, halfway.get()) &&
           search_columns<lanes>({halfway.get(), {columns, rows}}, across, best.data);
  });
  if (finished) return;
  const auto source = aligned_array<std::int32_t>(scores.size());
  distance_transform(scores, x, y, best, {source.get(), scores.shape});
}

}  // namespace slempose
