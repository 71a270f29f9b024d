#include "features/limb_pairs.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr Index kFirstSupport = 7;

void check(const Limbs& limbs, View1<const std::int32_t> chosen) {
  const Index count = limbs.tracks.size();
  using Shape = std::array<Index, 2>;
  require(limbs.features.shape[1] == count && limbs.frames.shape == Shape{count, 4} &&
              limbs.colours.shape == Shape{count, kPaletteSize} &&
              limbs.embeddings.shape == Shape{count, kEmbeddingSize} &&
              limbs.support.shape == std::array<Index, 3>{count, kContourTracks, kSupportTolerances},
          "a limb's tables have the wrong shapes");
  require(all_within(chosen, 0, count), "a pair names an unknown state");
}

/// From -1 to 1.
SLEMPOSE_INLINE inline std::uint8_t to_byte(float value) {
  return static_cast<std::uint8_t>(minimum(maximum(128 + 127 * value, 0.0f), 255.0f));
}

void copy_features(const Limbs& limbs, View1<const std::int32_t> chosen, View2<std::uint8_t> columns,
                   Index first_row) {
  const Index count = chosen.size();
  // Most pairs come in runs of one parent with consecutive children, which are filled or copied whole.
  for (Index start = 0, end; start < count; start = end) {
    const bool repeats = start + 1 < count && chosen[start + 1] == chosen[start];
    for (end = start + 1; end < count && chosen[end] == chosen[end - 1] + !repeats;) ++end;
    for (Index feature = 0; feature < limbs.features.shape[0]; ++feature) {
      const std::uint8_t* source = &limbs.features(feature, chosen[start]);
      std::uint8_t* target = &columns(first_row + feature, start);
      repeats ? std::fill_n(target, end - start, *source) : std::copy_n(source, end - start, target);
    }
  }
}

SLEMPOSE_INLINE inline void add_support(const std::uint8_t* upper, const std::uint8_t* lower,
                                        std::uint8_t* column, Index stride) {
  for (Index a = 0; a < kSupportTolerances; ++a) {
    for (Index b = 0; b < kSupportTolerances; ++b, column += 2 * stride) {
      const std::uint8_t least = minimum(upper[a], lower[b]);
      column[0] = maximum<std::uint8_t>(column[0], least ? (upper[a] + lower[b]) / 2 : 0);
      column[stride] = maximum(column[stride], least);
    }
  }
}

}  // namespace

void pair_columns(const Limbs& parents, const Limbs& children, View1<const std::int32_t> parent_of_pair,
                  View1<const std::int32_t> child_of_pair, float reach, View2<std::uint8_t> columns) {
  check(parents, parent_of_pair);
  check(children, child_of_pair);
  const Index first_parent_row = kPairFeatures + children.features.shape[0];
  require(child_of_pair.size() == parent_of_pair.size() && columns.shape[1] >= child_of_pair.size() &&
              columns.shape[0] == first_parent_row + parents.features.shape[0],
          "there must be a column for each pair");
  std::fill(columns.begin(), columns.end(), 0);
  copy_features(children, child_of_pair, columns, kPairFeatures);
  copy_features(parents, parent_of_pair, columns, first_parent_row);
  // By value, since a byte that is written could alias anything that is held by reference.
  dispatch([=](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    const Limbs upper = parents, lower = children;
    const Index count = child_of_pair.size(), stride = columns.shape[1];
    const float unit = 1 / reach;
    for (Index pair = 0; pair < count; ++pair) {
      const Index parent = parent_of_pair[pair], child = child_of_pair[pair];
      const float *from = upper.frames.data + 4 * parent, *to = lower.frames.data + 4 * child;
      const float dx = (to[0] - from[0]) * unit, dy = (to[1] - from[1]) * unit, ux = from[2], uy = from[3];
      V distance{}, cosine{};
      for (Index i = 0; i < kPaletteSize; i += lanes) {
        const V p = load<V>(upper.colours.data + parent * kPaletteSize + i);
        const V q = load<V>(lower.colours.data + child * kPaletteSize + i);
        distance += (p - q) * (p - q) / (p + q + 1e-6f);
      }
      for (Index i = 0; i < kEmbeddingSize; i += lanes) {
        cosine += load<V>(upper.embeddings.data + parent * kEmbeddingSize + i) *
                  load<V>(lower.embeddings.data + child * kEmbeddingSize + i);
      }
      const float values[kFirstSupport] = {
          dx * ux + dy * uy,       dx * uy - dy * ux,       std::sqrt(dx * dx + dy * dy),
          to[2] * ux + to[3] * uy, to[2] * uy - to[3] * ux, horizontal_sum(distance) - 1,
          horizontal_sum(cosine)};
      std::uint8_t* column = columns.data + pair;
      for (Index i = 0; i < kFirstSupport; ++i) column[i * stride] = to_byte(values[i]);
      for (std::uint64_t shared = upper.tracks[parent] & lower.tracks[child]; shared; shared &= shared - 1) {
        const Index track = __builtin_ctzll(shared);
        add_support(upper.support.data + (parent * kContourTracks + track) * kSupportTolerances,
                    lower.support.data + (child * kContourTracks + track) * kSupportTolerances,
                    column + kFirstSupport * stride, stride);
      }
    }
  });
}

}  // namespace slempose
