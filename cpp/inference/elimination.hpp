// The exact maximum of a small graph with loops, by variable elimination.
#pragma once

#include "inference/graph.hpp"

namespace slempose {

/// The best assignment that uses only the `allowed` states of each variable. Pairs may repeat.
/// For n states, a variable with two neighbours costs n^3, which covers ladders and other series-parallel
/// graphs. Where every variable has more, one is enumerated. Throws if that would take too long.
Assignment maximise_exactly(const Graph& graph, const std::vector<std::vector<int>>& allowed);

}  // namespace slempose
