// Max-product on a graph with loops, by sequential tree-reweighted message passing.
// Kolmogorov, "Convergent tree-reweighted message passing for energy minimization", PAMI 28(10), 2006.
#pragma once

#include "inference/graph.hpp"

namespace slempose {

/// The best assignment met in up to `sweeps` passes up and down the variables, each in O(pairs of states).
/// It solves the same relaxation as dual decomposition into trees, without a copy of the variables for each
/// tree. The result is usually the maximum, but need not be. Scores must be finite.
Assignment maximise_with_loops(const Graph& graph, int sweeps);

}  // namespace slempose
