// Linear SLEM (Rezende et al., CVPR 2017): the machine of x points along (C + ridge I)^-1 (x - mean),
// where C is the covariance of the negatives.
#pragma once

#include "base/blas.hpp"

namespace slempose {

/// Adds the outer products of the rows of x - centre to all of the symmetric matrix `scatter`.
template <class T>
void add_scatter(Matrix<const T> x, View1<const double> centre, Matrix<double> scatter);

/// The primal form, for scatter = nC and shift = n ridge: the map ridge (C + ridge I)^-1. O(d^3).
void solve_primal(Matrix<const double> scatter, double shift, Matrix<double> map);

/// The dual form, for n rows with root^T root = nC: the same map is I - basis^T basis. O(n^2 d).
template <class T>
void solve_dual(Matrix<const T> root, double shift, Matrix<T> basis);

/// Writes the unit machine of each row, or zeros for a row at the mean. `solution` is a map or a basis.
template <class T>
void encode_linear(Matrix<const T> x, View1<const double> mean, Matrix<const T> solution, bool dual,
                   Matrix<float> machines);

}  // namespace slempose
