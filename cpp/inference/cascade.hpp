// Pruning by max-marginals, and a cascade of it from coarse cells to fine ones.
// Weiss and Taskar, AISTATS 2010; Sapp, Toshev and Taskar, ECCV 2010.
#pragma once

#include <cstdint>

#include "inference/dense.hpp"

namespace slempose {

/// Sets `kept` to 1 for the states of one part whose max-marginal reaches alpha * best + (1 - alpha) * mean,
/// and to 0 for the others. Forbidden states are left out of the mean, and never kept.
void prune(View1<const float> max_marginals, double alpha, View1<std::uint8_t> kept);

struct PrunedLevel {
  Index stride;                         ///< One of its cells spans this many of the finest, along each axis.
  std::array<Index, 4> shape;           ///< Parts, types, rows and columns.
  std::vector<std::uint8_t> survivors;  ///< 1 or 0, in that shape.
};

struct Cascade {
  DensePose pose;                   ///< The best among the survivors.
  std::vector<PrunedLevel> levels;  ///< Coarsest first. The last has a stride of 1.
};

/// Each level halves the cells of the last one's survivors, and prunes them with each part's alpha.
/// A coarse state scores as the best that it covers. If any pose is allowed, one survives.
Cascade cascade(View4<const float> scores, const Tree& tree, const std::vector<Edge>& edges,
                const std::vector<double>& alphas);

}  // namespace slempose
