// The k best poses, exactly, by branch and bound over regions of states.
// Lawler, Management Science 18(7), 1972; Park and Ramanan, "N-best maximal decoders", ICCV 2011.
#pragma once

#include "inference/dense.hpp"

namespace slempose {

/// Each pose is the best of those that differ from every earlier one: with a radius of 0 in any state, and
/// otherwise by `radius` cells or more, along x or y, in at least one part. The list ends early if no
/// allowed pose is left. Beyond the max-marginals and one more upward pass, all work is in small windows.
std::vector<DensePose> k_best(const DenseModel& model, Index k, Index radius);

}  // namespace slempose
