// Averaged stochastic subgradient descent, for any convex loss of a linear model.
// The average is that of Shamir and Zhang, ICML 2013, which forgets early steps at a polynomial rate.
#pragma once

#include <functional>
#include <vector>

#include "base/view.hpp"

namespace slempose {

/// Returns one sample's loss at `weights`, and writes a subgradient to `gradient`, which arrives as zeros.
using Loss = std::function<float(Index sample, View1<const float> weights, View1<float> gradient)>;

struct Descent {
  std::vector<Index> order;   ///< The sample of each step.
  std::vector<double> rates;  ///< The length of each step.
  double shrinkage = 0;       ///< The regulariser is shrinkage / 2 * |weights - start|^2.
  double averaging = 0;       ///< Step t counts about t^averaging in the result; 0 gives the plain mean.
};

struct DescentResult {
  std::vector<float> weights;  ///< The average over the steps.
  std::vector<float> losses;   ///< Before each step.
};

/// Each step is weights -= rate * (smoothing * gradient + shrinkage * (weights - start)).
/// `smoothing` (weights, weights) is symmetric, and shares a step among related weights; empty means none.
/// A step costs one loss, and O(weights) for each entry of the gradient that is smoothed and not 0.
/// Throws if the steps' lists differ in length, or name no one of the `samples`.
DescentResult descend(const Loss& loss, Index samples, View1<const float> start, const Descent& descent,
                      View2<const float> smoothing = {});

}  // namespace slempose
