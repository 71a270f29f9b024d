// Reading a pose off the beliefs of an upward pass. Messages keep no argmax: recomputing it at the one chosen
// state is far cheaper. Beliefs are padded as MaxPlus pads them, and ties go to the first state.
#pragma once

#include <optional>

#include "inference/dense.hpp"

namespace slempose {

/// Nothing if every state is forbidden.
std::optional<DenseState> best_root(View3<const float> belief);

/// The best state of a part, given its parent's.
DenseState best_child(View3<const float> belief, const Edge& edge, DenseState parent);

}  // namespace slempose
