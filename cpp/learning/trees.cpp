#include "learning/trees.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

/// Rows of floats are evaluated in blocks of this many, stored feature by feature.
constexpr Index kTreeBlock = 32;

/// The leaves that `Count` vectors of rows reach below `node`. The vectors share each node's constants.
template <int Depth, int Count, class V, class Value, class T>
struct Descent {
  using Constants = typename VectorOf<T, sizeof(V) / sizeof(T)>::type;

  const Value* const* rows;  ///< For each vector, where its features start.
  const std::int32_t* offsets;
  Index offset_scale;
  const T* thresholds;
  const T* leaves;

  template <int Node = 0>
  SLEMPOSE_INLINE void reach(V (&reached)[Count]) const {
    constexpr int kNodes = (1 << Depth) - 1;
    if constexpr (Node >= kNodes) {
      const V leaf = (V)broadcast<Constants>(leaves[Node - kNodes]);
      for (int i = 0; i < Count; ++i) reached[i] = leaf;
    } else {
      V right[Count];
      reach<2 * Node + 1>(reached);
      reach<2 * Node + 2>(right);
      const V threshold = (V)broadcast<Constants>(thresholds[Node]);
      const Index offset = offsets[Node] * offset_scale;
      for (int i = 0; i < Count; ++i) {
        reached[i] = load<V>(rows[i] + offset) > threshold ? right[i] : reached[i];
      }
    }
  }
};

template <int Depth = 1, class Work>
void with_depth(int depth, Work&& work) {
  if (depth == Depth) return work(std::integral_constant<int, Depth>{});
  if constexpr (Depth < kMaxTreeDepth) with_depth<Depth + 1>(depth, work);
}

template <int Depth>
void sum_block(const Trees& trees, const float* block, float* margins) {
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    constexpr int kCount = 4, kLeaves = 1 << Depth;
    for (Index first = 0; first < kTreeBlock; first += kCount * lanes) {
      const float* rows[kCount];
      for (int i = 0; i < kCount; ++i) rows[i] = block + first + i * lanes;
      V sums[kCount] = {}, reached[kCount];
      for (Index tree = 0; tree < trees.count(); ++tree) {
        const Index node = tree * (kLeaves - 1);
        Descent<Depth, kCount, V, float, float>{rows, trees.features.data + node, kTreeBlock,
                                                trees.thresholds.data + node,
                                                trees.leaves.data + tree * kLeaves}
            .reach(reached);
        for (int i = 0; i < kCount; ++i) sums[i] += reached[i];
      }
      for (int i = 0; i < kCount; ++i) store(margins + first + i * lanes, sums[i]);
    }
  });
}

/// Trees over signed bytes, since x86 compares only those. Each constant is repeated to fill 32 bits,
/// which can be broadcast straight from memory.
struct ByteTrees {
  std::vector<std::uint32_t> thresholds, leaves;
  float leaf_unit;

  static std::uint32_t repeated(long value) { return static_cast<std::uint8_t>(value) * 0x01010101u; }

  explicit ByteTrees(const Trees& trees) {
    for (float threshold : trees.thresholds) {
      require(threshold >= 0, "trees over bytes need thresholds of 0 or more");
      thresholds.push_back(repeated(static_cast<int>(std::min(threshold, 255.0f)) - 128));
    }
    float largest = std::numeric_limits<float>::min() * 127;
    require(all_finite(trees.leaves), "leaves must be finite");
    for (float leaf : trees.leaves) largest = std::max(largest, std::abs(leaf));
    leaf_unit = largest / 127;
    for (float leaf : trees.leaves) leaves.push_back(repeated(std::lrint(leaf / leaf_unit)));
  }
};

constexpr int kRunsAtOnce = 4;

/// Adds the trees from `first` to `last` (at most 256, so that 16 bits hold the sums) to kRunsAtOnce runs.
template <int Depth>
void sum_runs(const ByteTrees& trees, const std::int32_t* offsets, Index first, Index last,
              const std::int8_t* const* runs, std::int32_t (&totals)[kRunsAtOnce][kWindowRun]) {
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    constexpr int kBytes = 4 * lanes, kLeaves = 1 << Depth;
    using V = typename VectorOf<std::int8_t, kBytes>::type;
    using Pairs = typename VectorOf<std::int16_t, kBytes / 2>::type;
    using UnsignedPairs = typename VectorOf<std::uint16_t, kBytes / 2>::type;
    for (Index window = 0; window < kWindowRun; window += kBytes) {
      const std::int8_t* rows[kRunsAtOnce];
      for (int i = 0; i < kRunsAtOnce; ++i) rows[i] = runs[i] + window;
      Pairs even[kRunsAtOnce] = {}, odd[kRunsAtOnce] = {};
      V reached[kRunsAtOnce];
      for (Index tree = first; tree < last; ++tree) {
        const Index node = tree * (kLeaves - 1);
        Descent<Depth, kRunsAtOnce, V, std::int8_t, std::uint32_t>{
            rows, offsets + node, 1, &trees.thresholds[node], &trees.leaves[tree * kLeaves]}
            .reach(reached);
        for (int i = 0; i < kRunsAtOnce; ++i) {
          even[i] += (Pairs)((UnsignedPairs)reached[i] << 8) >> 8;
          odd[i] += (Pairs)reached[i] >> 8;
        }
      }
      for (int i = 0; i < kRunsAtOnce; ++i) {
        for (int pair = 0; pair < kBytes / 2; ++pair) {
          totals[i][window + 2 * pair] += even[i][pair];
          totals[i][window + 2 * pair + 1] += odd[i][pair];
        }
      }
    }
  });
}

}  // namespace

int Trees::checked_depth(Index feature_count) const {
  int depth = 1;
  while (depth < kMaxTreeDepth && (Index{1} << depth) != leaves.shape[1]) ++depth;
  require((Index{1} << depth) == leaves.shape[1], "a tree must have 2, 4, 8, 16, 32 or 64 leaves");
  const std::array<Index, 2> nodes{count(), leaves.shape[1] - 1};
  require(features.shape == nodes && thresholds.shape == nodes,
          "a tree must have one node fewer than leaves");
  require(all_within(features, 0, feature_count), "a tree tests a feature that the rows do not have");
  return depth;
}

void tree_margins(const Trees& trees, View2<const float> rows, View1<float> margins) {
  constexpr Index kRowsPerTask = 32 * kTreeBlock;
  const auto [row_count, feature_count] = rows.shape;
  const int depth = trees.checked_depth(feature_count);
  require(margins.shape[0] == row_count, "there must be one margin for each row");

  // Wide rows are mostly unused, so only the features that are tested go into a block.
  std::vector<std::int32_t> used(trees.features.begin(), trees.features.end()), slots;
  std::sort(used.begin(), used.end());
  used.erase(std::unique(used.begin(), used.end()), used.end());
  for (std::int32_t feature : trees.features) {
    slots.push_back(
        static_cast<std::int32_t>(std::lower_bound(used.begin(), used.end(), feature) - used.begin()));
  }
  const Trees packed{{slots.data(), trees.features.shape}, trees.thresholds, trees.leaves};

  parallel_ranges(row_count, kRowsPerTask, [&](Index begin, Index end) {
    std::vector<float> block(used.size() * kTreeBlock);
    float sums[kTreeBlock];
    for (Index first = begin; first < end; first += kTreeBlock) {
      const Index count = std::min(kTreeBlock, end - first);
      for (Index i = 0; i < count; ++i) {
        const float* row = rows[first + i].data;
        for (std::size_t slot = 0; slot < used.size(); ++slot) block[slot * kTreeBlock + i] = row[used[slot]];
      }
      with_depth(depth, [&](auto fixed) { sum_block<fixed>(packed, block.data(), sums); });
      std::copy_n(sums, count, &margins[first]);
    }
  });
}

void window_margins(const Trees& trees, View1<const std::uint8_t> values, View2<const std::int32_t> offsets,
                    View1<const std::int32_t> starts, View3<float> margins) {
  constexpr Index kTreesAtOnce = 256;
  const int depth = trees.checked_depth(offsets.shape[1]);
  const Index runs = starts.size();
  require(margins.shape == std::array<Index, 3>{offsets.shape[0], runs, kWindowRun},
          "margins must be shaped (layouts, runs, 32)");
  if (margins.size() == 0) return;
  require(offsets.size() > 0, "a window needs at least one feature");
  const auto nearest = std::minmax_element(offsets.begin(), offsets.end());
  for (Index start : starts) {
    require(start >= 0 && start <= values.size() - kWindowRun && start + *nearest.first >= 0 &&
                start + *nearest.second <= values.size() - kWindowRun,
            "a window reaches outside the values");
  }
  const ByteTrees bytes(trees);
  std::vector<std::int8_t> centred(values.size());
  std::transform(values.begin(), values.end(), centred.begin(),
                 [](std::uint8_t value) { return static_cast<std::int8_t>(value - 128); });

  parallel_for(offsets.shape[0], [&](Index layout) {
    std::vector<std::int32_t> node_offsets(trees.features.size());
    std::transform(trees.features.begin(), trees.features.end(), node_offsets.begin(),
                   [&](Index feature) { return offsets(layout, feature); });
    for (Index first_run = 0; first_run < runs; first_run += kRunsAtOnce) {
      const Index count = std::min<Index>(kRunsAtOnce, runs - first_run);
      const std::int8_t* rows[kRunsAtOnce];
      for (Index i = 0; i < kRunsAtOnce; ++i) rows[i] = &centred[starts[first_run + std::min(i, count - 1)]];
      std::int32_t totals[kRunsAtOnce][kWindowRun] = {};
      for (Index first = 0; first < trees.count(); first += kTreesAtOnce) {
        const Index last = std::min(trees.count(), first + kTreesAtOnce);
        with_depth(depth, [&](auto fixed) {
          sum_runs<fixed>(bytes, node_offsets.data(), first, last, rows, totals);
        });
      }
      for (Index i = 0; i < count; ++i) {
        std::transform(totals[i], totals[i] + kWindowRun, &margins(layout, first_run + i, 0),
                       [&](std::int32_t total) { return static_cast<float>(total) * bytes.leaf_unit; });
      }
    }
  });
}

}  // namespace slempose
