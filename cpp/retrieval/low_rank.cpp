#include "retrieval/low_rank.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "base/parallel.hpp"

namespace slempose {
namespace {

constexpr Index kDrawsPerRound = 128;
constexpr Index kBlockRows = 1024;

/// Distinct rows, drawn in proportion to their residuals. None if all are within the tolerance.
std::vector<Index> draw(const std::vector<double>& residuals, double tolerance, std::mt19937_64& random) {
  std::vector<double> cumulative(residuals.size());
  double total = 0;
  for (std::size_t i = 0; i < residuals.size(); ++i) {
    cumulative[i] = total += residuals[i] > tolerance ? residuals[i] : 0;
  }
  std::vector<Index> drawn;
  for (Index i = 0; i < kDrawsPerRound && total > 0; ++i) {
    const double position = static_cast<double>(random() >> 11) * 0x1p-53 * total;
    const auto found = std::upper_bound(cumulative.begin(), cumulative.end(), position);
    if (found != cumulative.end()) drawn.push_back(found - cumulative.begin());
  }
  std::sort(drawn.begin(), drawn.end());
  drawn.erase(std::unique(drawn.begin(), drawn.end()), drawn.end());
  return drawn;
}

std::vector<double> gather(Matrix<const double> matrix, const std::vector<Index>& rows) {
  std::vector<double> gathered;
  for (Index row : rows) gathered.insert(gathered.end(), matrix[row], matrix[row] + matrix.cols);
  return gathered;
}

/// Greedy pivoted Cholesky of the drawn rows' residual kernel. It passes over rows that the others drawn
/// have nearly explained: those would waste rank, and their small pivots would amplify rounding errors.
/// Returns the rows kept; row i of `factor` receives drawn row i's coefficients.
std::vector<Index> thin(Matrix<const double> residual, Index limit, double tolerance, Matrix<double> factor) {
  constexpr double kMinNovelty = 0.1;
  std::vector<double> diagonal(residual.rows);
  for (Index i = 0; i < residual.rows; ++i) diagonal[i] = residual[i][i];
  std::vector<Index> kept;
  for (Index column = 0; column < limit; ++column) {
    // A Gaussian kernel's diagonal is all ties, which rounding must not break.
    const double top = *std::max_element(diagonal.begin(), diagonal.end());
    const auto ties = [&](double value) { return !(value < top - 1e-9 * std::abs(top)); };
    const Index best = std::find_if(diagonal.begin(), diagonal.end(), ties) - diagonal.begin();
    if (!(diagonal[best] > std::max(tolerance, kMinNovelty * residual[best][best]))) break;
    const double pivot = std::sqrt(diagonal[best]);
    for (Index i = 0; i < residual.rows; ++i) {
      const double known = std::inner_product(factor[i], factor[i] + column, factor[best], 0.0);
      factor[i][column] = (residual[i][best] - known) / pivot;
      diagonal[i] -= factor[i][column] * factor[i][column];
    }
    diagonal[best] = 0;
    kept.push_back(best);
  }
  return kept;
}

}  // namespace

Pivots choose_pivots(Kernel kernel, Matrix<const double> candidates, Index rank, double tolerance,
                     std::uint64_t seed) {
  require(rank >= 1 && tolerance >= 0, "the rank must be positive, and the tolerance not negative");
  const Index n = candidates.rows, d = candidates.cols;
  rank = std::min(rank, n);
  std::vector<double> storage(n * rank), residuals = kernel_diagonal(kernel, candidates);
  const Matrix<double> b(storage.data(), n, rank);
  std::mt19937_64 random(seed);
  Pivots pivots;
  Index done = 0;

  // The residual kernel between all of `x`, whose rows of B are `x_factor`, and some candidates.
  const auto residual_kernel = [&](Matrix<const double> x, Matrix<const double> x_factor,
                                   const std::vector<Index>& rows, Matrix<double> values) {
    const auto y = gather(candidates, rows), y_factor = gather(b.col_range(0, done), rows);
    KernelColumns<double>(kernel, {y.data(), values.cols, d}).evaluate(x, values);
    Blas<double>::gemm(-1, x_factor, Transpose::kNo, {y_factor.data(), values.cols, done}, Transpose::kYes, 1,
                       values);
  };

  while (done < rank) {
    poll_interrupt();
    const auto drawn = draw(residuals, tolerance, random);
    const Index count = drawn.size();
    if (count == 0) break;
    std::vector<double> among(count * count), coefficients(count * count);
    residual_kernel({gather(candidates, drawn).data(), count, d},
                    {gather(b.col_range(0, done), drawn).data(), count, done}, drawn,
                    {among.data(), count, count});
    const Matrix<double> factor(coefficients.data(), count, count);
    auto kept = thin({among.data(), count, count}, std::min(count, rank - done), tolerance, factor);
    const Index added = kept.size();
    if (added == 0) {
      for (Index row : drawn) residuals[row] = 0;
      continue;
    }

    const auto corner = gather(factor.col_range(0, added), kept);
    for (Index& row : kept) row = drawn[row];
    const auto columns = b.col_range(done, added);
    residual_kernel(candidates, b.col_range(0, done), kept, columns);
    Blas<double>::trsm({corner.data(), added, added}, Transpose::kYes, columns);
    for (Index i = 0; i < n; ++i) {
      residuals[i] -= std::transform_reduce(columns[i], columns[i] + added, columns[i], 0.0);
    }
    for (Index row : kept) residuals[row] = 0;
    pivots.rows.insert(pivots.rows.end(), kept.begin(), kept.end());
    done += added;
  }

  pivots.triangle.resize(done * done);
  for (Index i = 0; i < done; ++i) std::copy_n(b[pivots.rows[i]], i + 1, &pivots.triangle[i * done]);
  return pivots;
}

template <class T>
void low_rank_coordinates(Kernel kernel, Matrix<const T> pivots, Matrix<const T> triangle, Matrix<const T> x,
                          Matrix<T> coordinates) {
  const Index rank = pivots.rows, solved = triangle.cols, rest = rank - solved;
  require(triangle.rows == rank && rest >= 0, "the factor does not match the pivots");
  require(coordinates.rows == x.rows && coordinates.cols == rank, "the coordinates have the wrong shape");
  KernelColumns<T> columns(kernel, pivots);
  std::vector<double> values(std::min(kBlockRows, x.rows) * rank);
  for (Index first = 0; first < x.rows; first += kBlockRows) {
    const auto block = coordinates.row_range(first, std::min(kBlockRows, x.rows - first));
    columns.evaluate(x.row_range(first, block.rows), {values.data(), block.rows, rank});
    for (Index i = 0; i < block.rows; ++i) std::copy_n(values.data() + i * rank, rank, block[i]);
    const auto head = block.col_range(0, solved);
    Blas<T>::trsm(triangle.row_range(0, solved), Transpose::kYes, head);
    Blas<T>::gemm(-1, head, Transpose::kNo, triangle.row_range(solved, rest), Transpose::kYes, 1,
                  block.col_range(solved, rest));
  }
}

void encode_low_rank(Matrix<const double> coordinates, View1<const double> mean, Matrix<const double> map,
                     Matrix<double> left, View1<double> self) {
  const Index count = coordinates.rows, rank = coordinates.cols;
  require(mean.size() == rank && left.rows == count && left.cols == rank + 1 && self.size() == count,
          "the encodings have the wrong shape");
  const auto g = left.col_range(0, rank);
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < rank; ++j) g[i][j] = coordinates[i][j] - mean[j];
  }
  std::vector<double> storage(count * rank);
  const Matrix<double> beta(storage.data(), count, rank);
  Blas<double>::gemm(1, g, Transpose::kNo, map, Transpose::kNo, 0, beta);
  Blas<double>::gemm(1, beta, Transpose::kNo, map, Transpose::kNo, 0, g);
  for (Index i = 0; i < count; ++i) {
    const double* v = coordinates[i];
    left[i][rank] = -std::transform_reduce(g[i], g[i] + rank, mean.data, 0.0);
    for (Index j = 0; j < rank; ++j) left[i][j] -= v[j];
    self[i] += std::transform_reduce(v, v + rank, left[i], left[i][rank]);
  }
}

template void low_rank_coordinates(Kernel, Matrix<const float>, Matrix<const float>, Matrix<const float>,
                                   Matrix<float>);
template void low_rank_coordinates(Kernel, Matrix<const double>, Matrix<const double>, Matrix<const double>,
                                   Matrix<double>);

}  // namespace slempose
