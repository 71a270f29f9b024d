#include "inference/block_search.hpp"

#include <algorithm>

#include "base/lane_bits.hpp"
#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "base/transposing.hpp"
#include "inference/envelope.hpp"

namespace slempose {
namespace {

constexpr int kBlock = kSearchBlock;
constexpr int kGroup = 4;
constexpr int kFloatsPerLine = 16;
/// So many groups are nearly always needed, and testing them first would only cost time.
constexpr int kSureGroups = 3;
/// With more than so many groups for the average block, lower envelopes are faster.
constexpr Index kMostGroups = 80;

/// Where a pass writes, by the column and the parent that it has solved.
template <bool WithSource, bool AsRows>
struct Output {
  static constexpr bool kWithSource = WithSource;

  float* best;
  std::int32_t* source;
  Index length;
  const float* wanted = nullptr;

  SLEMPOSE_INLINE Index at(Index column, Index parent) const {
    return AsRows ? column * length + parent : parent * kSearchBand + column;
  }

  template <class V, class T>
  SLEMPOSE_INLINE void put(const V (&block)[kBlock], T* out) const {
    if constexpr (AsRows) return store_transposed(block, out, length);
    for (int p = 0; p < kBlock; ++p) store(out + p * kSearchBand, block[p]);
  }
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

/// The same, noting the winners. The first child's number is `first`.
template <class V, class I>
SLEMPOSE_INLINE inline void try_children(const float* children, Index stride, const float* spring,
                                         V (&best)[kBlock], std::int32_t first, I (&source)[kBlock]) {
#pragma GCC unroll 4
  for (int c = 0; c < kGroup; ++c) {
    const V child = load<V>(children + c * stride);
    const I number = I{} + first + c;
#pragma GCC unroll 8
    for (int p = 0; p < kBlock; ++p) {
      const V score = child + spring[c - p];
      if constexpr (sizeof(V) == sizeof(Floats<kWideLanes>)) {
        source[p] = score > best[p] ? number : source[p];
      } else {
        // Numbers only grow, so a maximum serves for a blend, and is cheaper.
        source[p] = maximum(source[p], number & (score > best[p]));
      }
      best[p] = maximum(best[p], score);
    }
  }
}

}  // namespace

ColumnSearch::ColumnSearch(Spring spring, Index length) : spring_(spring), length_(length) {
  spring.check();
  require(length > 0 && length % kBlock == 0, "the grid must be padded");
  const Index groups = length / kGroup, steps = 2 * groups;
  storage_ = aligned_array<float>(3 * groups * kWideLanes + 2 * length + 2 * steps);
  by_offset_ = storage_.get() + 3 * groups * kWideLanes;
  most_in_ = by_offset_ + 2 * length, most_from_ = most_in_ + steps;
  dispatch([&](auto) SLEMPOSE_INLINE {
    for (int offset = -length; offset < length; ++offset) by_offset_[length + offset] = -spring.cost(offset);
  });
  float onwards = kForbidden;
  for (Index step = steps - 2; step >= 0; --step) {
    const float* scores = &by_offset_[step * kGroup + 1];
    most_in_[step] = maximum(maximum(scores[0], scores[1]), maximum(scores[2], scores[3]));
    most_from_[step] = onwards = maximum(onwards, most_in_[step]);
  }
}

/// Transforms a strip of as many columns as there are lanes. Returns the number of groups that it visited.
template <int Lanes, class Output>
SLEMPOSE_INLINE inline Index ColumnSearch::search(const float* strip, Index stride, Index column,
                                                  Output& output) {
  using V = Floats<Lanes>;
  const Index rows = length_, groups = rows / kGroup;
  const V nothing = broadcast<V>(kForbidden);
  // For each group: its best child, the best from it onwards, and the last parent's best up to it.
  float *in_group = storage_.get(), *from_group = in_group + groups * Lanes,
        *so_far = from_group + groups * Lanes;
  const float *by_offset = by_offset_, *all_most_in = most_in_, *all_most_from = most_from_;
  V onwards = nothing;
  for (Index group = groups - 1; group >= 0; --group) {
    V best = load<V>(strip + group * kGroup * stride);
    for (int c = 1; c < kGroup; ++c) best = maximum(best, load<V>(strip + (group * kGroup + c) * stride));
    store(in_group + group * Lanes, best);
    store(from_group + group * Lanes, onwards = maximum(onwards, best));
  }

  Index first = 0, visited = 0;
  for (Index parent = 0; parent < rows; parent += kBlock) {
    if constexpr (!Output::kWithSource) {
      for (int i = 0; i < kBlock * Lanes; i += kFloatsPerLine)
        __builtin_prefetch(output.wanted + column * rows + parent * Lanes + i, 0, 2);
    }
    V best[kBlock];
    Ints<Lanes> source[kBlock] = {};
    for (V& each : best) each = nothing;
    V& last = best[kBlock - 1];
    const Index first_step = (rows - parent - kBlock) / kGroup;  // of the block's last parent
    const float *most_in = all_most_in + first_step, *most_from = all_most_from + first_step;
    const auto try_group = [&](Index group) SLEMPOSE_INLINE {
      const Index child = group * kGroup;
      const float *children = strip + child * stride, *spring = &by_offset[rows + child - parent];
      if constexpr (Output::kWithSource) {
        try_children(children, stride, spring, best, static_cast<std::int32_t>(child), source);
      } else {
        try_children(children, stride, spring, best);
      }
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
    output.put(best, output.best + output.at(column, parent));
    if constexpr (Output::kWithSource) output.put(source, output.source + output.at(column, parent));
  }
  return visited;
}

template <class Output>
void ColumnSearch::transform(const float* columns, Index count, Index stride, Output output) {
  const bool is_long = length_ / kGroup > kMostGroups;
  Index column = 0;
  const auto strips = [&](auto lanes) SLEMPOSE_INLINE {
    Output own = output;  // Stores cannot change a local copy, so it stays in registers.
    Index done = column;
    for (; done + lanes <= count && !is_slow_; done += lanes) {
      is_slow_ = search<lanes>(columns + done, stride, done, own) > kMostGroups * length_ / kBlock;
      if (is_long) poll_interrupt();
    }
    return done;
  };
  column = dispatch<kWideLanes>(strips);
  if (column < count) column = dispatch(strips);
  if (column == count) return;
  Envelope envelope(length_, spring_);
  for (; column < count; ++column) {
    poll_interrupt();
    envelope.transform(columns + column, stride, [&](Index parent, float score, Index child) {
      output.best[output.at(column, parent)] = score;
      if constexpr (Output::kWithSource)
        output.source[output.at(column, parent)] = static_cast<std::int32_t>(child);
    });
  }
}

void ColumnSearch::to_rows(const float* band, Index count, Index stride, float* best, std::int32_t* source) {
  transform(band, count, stride, Output<true, true>{best, source, length_});
}

void ColumnSearch::to_band(const float* band, Index count, Index stride, float* best, std::int32_t* source) {
  transform(band, count, stride, Output<true, false>{best, source, length_});
}

void ColumnSearch::to_rows(View2<const float> plane, float* best, const float* wanted) {
  transform(plane.data, plane.shape[1], plane.shape[1], Output<false, true>{best, nullptr, length_, wanted});
}

void block_search(View2<const float> scores, Spring x, Spring y, View2<float> best) {
  const Index rows = scores.shape[0], columns = scores.shape[1];
  require(best.shape == scores.shape, "the transform's shapes differ");
  ColumnSearch down(y, rows), across(x, columns);
  const auto halfway = aligned_array<float>(scores.size());
  down.to_rows(scores, halfway.get(), best.data);
  // The plane that follows this one is usually the next to be transformed.
  across.to_rows({halfway.get(), {columns, rows}}, best.data, scores.end());
}

}  // namespace slempose
