// Exemplar SVMs as encoders, by stochastic gradient descent (Zepeda and Perez, CVPR 2015).
//
// The objective is hinge(w.x + b) + mean hinge(-w.x_i - b) + ridge |w|^2. Some optimum has w.x + b = 1, which
// leaves mean max(0, 2 - w.(x - x_i)) + ridge |w|^2, with no bias. Steps of size 1 / (2 ridge t) then make w
// the sum of x - x_i over the steps whose negative was inside the margin, divided by 2 ridge t.
// A negative equal to x adds nothing, so an exemplar from the pool is left out of its own pool.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

/// Writes the direction of w, not normalised, for each row of x. `visits` gives the negative of each step.
/// O(steps * d) a row.
void exemplar_svms(View2<const float> pool, View2<const float> x, View1<const std::int32_t> visits,
                   double ridge, View2<float> directions);

/// The same descent on dot products alone: `gram` among the negatives, `products` between the exemplars and
/// the negatives, `squares` of each exemplar with itself. Writes how often each negative was inside the
/// margin. O(n) for each such step and O(1) for the others, whatever the dimension.
void exemplar_svm_counts(View2<const float> gram, View2<const float> products, View1<const float> squares,
                         View1<const std::int32_t> visits, double ridge, View2<float> counts);

}  // namespace slempose
