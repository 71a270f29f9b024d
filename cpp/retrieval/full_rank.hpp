// Full-rank kernel SLEM (Rezende et al., CVPR 2017), by one factorisation of the centred kernel matrix.
//
// With m(x) the mean of k(x, .) over the n negatives, c_x the centred kernel column of x, and
// alpha_x = (K + n ridge I)^-1 c_x, the product of two exemplar machines is, up to their scales,
//
//   s(x, y) = k(x, y) - m(x) - m(y) + mean(m) - (c_x + n ridge alpha_x) . alpha_y
#pragma once

#include "retrieval/kernel.hpp"
#include "retrieval/triangle.hpp"

namespace slempose {

/// Writes m for each negative, and the factor of K + n ridge I. O(n^2 d + n^3 / 3), summed in T.
template <class T>
void fit_full_rank(Kernel kernel, Matrix<const T> pool, double ridge, View1<double> means,
                   Triangle<double> factor);

/// Writes rows of n + 2 values such that s(x, y) = k(x, y) + left(x) . right(y), and s(x, x).
/// O(nd + n^2) a row.
template <class T>
void encode_full_rank(Kernel kernel, Matrix<const T> pool, double ridge, View1<const double> means,
                      Triangle<const double> factor, Matrix<const T> x, Matrix<double> left,
                      Matrix<double> right, View1<double> self);

}  // namespace slempose
