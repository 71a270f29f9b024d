// The structured hinge loss of a graph without loops, whose features are bytes that each choose a weight.
// The margin grows with a choice's error, as in Taskar, Guestrin and Koller, NIPS 2003.
#pragma once

#include <cstdint>
#include <vector>

#include "base/view.hpp"

namespace slempose {

/// For one kind of factor, (features, 256): the weight that each byte chooses; -1 forbids the byte.
using Bins = View2<const std::int32_t>;

/// A labelled graph. Every variable's true state is 0, and the truth must not be forbidden.
struct HingeSample {
  struct Variable {
    int kind;                            ///< Chooses the bins.
    View2<const std::uint8_t> features;  ///< (features, states)
    View1<const float> errors;           ///< What each state adds to the margin; 0 for the true one.
  };
  struct Pair {
    int kind, first, second;
    View3<const std::uint8_t> features;  ///< (features, first's states, second's states)
  };
  std::vector<Variable> variables;
  std::vector<Pair> pairs;
  float weight = 1;  ///< Multiplies the loss.
};

/// The most by which any choice's score plus its errors exceeds the truth's score, found by max-product.
/// Adds a subgradient to `gradient`. Throws if the shapes disagree or the graph has a loop.
float hinge_loss(const HingeSample& sample, const std::vector<Bins>& bins, View1<const float> weights,
                 View1<float> gradient);

}  // namespace slempose
