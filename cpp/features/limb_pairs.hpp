// The inputs of a clique potential: features of a parent limb, of its child, and of the two together.
#pragma once

#include <cstdint>

#include "base/view.hpp"
#include "features/contours.hpp"

namespace slempose {

inline constexpr Index kPaletteSize = 8, kEmbeddingSize = 32, kContourTracks = 64;

/// One row for each state of a limb.
struct Limbs {
  View2<const std::uint8_t> features;  ///< (features, states): copied as they are.
  View2<const float> frames;           ///< (states, 4): where it joins the other limb, and its unit axis.
  View2<const float> colours;          ///< (states, kPaletteSize): a histogram that sums to 1.
  View2<const float> embeddings;       ///< (states, kEmbeddingSize), of unit length.
  View3<const std::uint8_t> support;   ///< (states, kContourTracks, kSupportTolerances)
  View1<const std::uint64_t> tracks;   ///< (states): a bit for each track with any support.
};

/// In order: the child's offset along the parent, across it, and its length, with `reach` at 127 steps from
/// the middle byte; the child's axis along and across the parent; the chi-squared colour distance; the
/// embeddings' cosine; then for each pair of tolerances, the best mean and the best minimum of the two limbs'
/// support over the tracks that they share.
inline constexpr Index kPairFeatures = 7 + 2 * kSupportTolerances * kSupportTolerances;

/// Writes one column for each pair (parent_of_pair[i], child_of_pair[i]): the pair's features, then the
/// child's, then the parent's. `columns` may have more columns than there are pairs; those are zeroed.
void pair_columns(const Limbs& parents, const Limbs& children, View1<const std::int32_t> parent_of_pair,
                  View1<const std::int32_t> child_of_pair, float reach, View2<std::uint8_t> columns);

}  // namespace slempose
