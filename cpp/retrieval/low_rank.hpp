// Low-rank kernel SLEM (Rezende et al., CVPR 2017), on an incomplete Cholesky factorisation K ~ B B^T whose
// pivots are drawn in blocks, in proportion to the residual diagonal (randomly pivoted Cholesky).
//
// With L the pivots' rows of B, x has the coordinates v_x = L^-1 k(pivots, x). With mu and C their mean and
// covariance over the pool, and g_x = ridge^2 (C + ridge I)^-2 (v_x - mu), two machines have the product
//
//   s(x, y) = k(x, y) + (g_x - v_x) . v_y - g_x . mu
#pragma once

#include <cstdint>
#include <vector>

#include "retrieval/kernel.hpp"
#include "retrieval/triangle.hpp"

namespace slempose {

struct Pivots {
  std::vector<Index> rows;
  std::vector<double> triangle;  ///< L, row-major and square.
};

/// Chooses up to `rank` rows, and stops early once no row's residual exceeds `tolerance`.
/// O(n rank (d + rank)) time and O(n rank) memory: the kernel matrix is never formed.
Pivots choose_pivots(Kernel kernel, Matrix<const double> candidates, Index rank, double tolerance,
                     std::uint64_t seed);

/// Writes v for each row of x. Given only the first h columns of L, it writes the first h values of v, and
/// then the other values multiplied by the rest of L, which takes O(h rank) a row and not O(rank^2).
template <class T>
void low_rank_coordinates(Kernel kernel, Matrix<const T> pivots, Matrix<const T> triangle, Matrix<const T> x,
                          Matrix<T> coordinates);

/// Given `coordinates` and the map ridge (C + ridge I)^-1, writes rows of rank + 1 values such that
/// s(x, y) = k(x, y) + left(x) . (v_y, 1), and adds s(x, x) - k(x, x) to `self`.
void encode_low_rank(Matrix<const double> coordinates, View1<const double> mean, Matrix<const double> map,
                     Matrix<double> left, View1<double> self);

}  // namespace slempose
