// Exact search: the best k stored rows for each query, scored in blocks and never all held at once.
// The cost is O(queries * rows * columns).
#pragma once

#include <cstdint>

#include "base/view.hpp"
#include "retrieval/scorer.hpp"

namespace slempose {

/// Both (queries, k), best first, ties to the lowest row. Unused places hold row -1 and -inf.
/// A score that is NaN or -inf is never ranked.
struct Ranking {
  View2<std::int64_t> rows;
  View2<float> scores;
};

/// Ranks every live row. Throws std::invalid_argument if shapes disagree.
void top_k(const Collection& collection, const Queries& queries, Ranking ranking);

/// The very result of `top_k`, for plain products, scoring only the rows that their eight-bit copies do not
/// dismiss. The copies (see byte_copies.hpp) may be of fewer rows than the collection has, or of more.
void top_k_filtered(const Collection& collection, const Queries& queries,
                    View2<const std::uint8_t> byte_copies, Ranking ranking);

/// Ranks only each query's own distinct `candidates`, among which negative numbers are skipped.
void top_k_among(const Collection& collection, const Queries& queries, View2<const std::int64_t> candidates,
                 Ranking ranking);

}  // namespace slempose
