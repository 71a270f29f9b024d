// Finding the frames in which a model has confused left and right.
#pragma once

#include <vector>

#include "base/view.hpp"

namespace slempose {

/// For each frame, whether to exchange the sides of some twin joints, such as those of the two legs.
///
/// `spans` (frames, twins, 2) runs from each right joint to its left twin, and `weights` (frames, twins)
/// says how sure it is. Between two frames a span costs the length of its change beyond `free_step`, times
/// the lesser weight, and the mean is taken over the twins. A span that is not finite costs nothing.
/// Each exchanged frame costs `exchange_cost`, so the model's word wins if it lasts.
/// The cheapest choice is found exactly, by Viterbi's algorithm. Ties leave the sides alone.
std::vector<bool> exchanged_sides(View3<const double> spans, View2<const double> weights, double free_step,
                                  double exchange_cost);

}  // namespace slempose
