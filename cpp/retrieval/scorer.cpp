#include "retrieval/scorer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/simd.hpp"

namespace slempose {
namespace {

using Kind = Kernel::Kind;

/// The sum of term(0) ... term(count - 1), in independent parts so that it vectorises.
template <class Term>
SLEMPOSE_INLINE inline double sum_of(Index count, Term term) {
  constexpr Index kParts = 16;
  double parts[kParts] = {}, sum = 0;
  Index i = 0;
  for (; i + kParts <= count; i += kParts) {
    for (Index part = 0; part < kParts; ++part) parts[part] += term(i + part);
  }
  for (; i < count; ++i) sum += term(i);
  for (const double part : parts) sum += part;
  return sum;
}

SLEMPOSE_INLINE inline double precise_kernel(const Collection& collection, const float* x, const float* y) {
  const Index width = collection.vectors.width;
  if (collection.kernel.kind == Kind::kIntersection) {
    return sum_of(width, [&](Index i) SLEMPOSE_INLINE { return double{minimum(x[i], y[i])}; });
  }
  if (collection.kernel.kind == Kind::kGaussian) {
    const auto square = [&](Index i)
                            SLEMPOSE_INLINE { return (double{x[i]} - y[i]) * (double{x[i]} - y[i]); };
    return std::exp(-collection.kernel.gamma * sum_of(width, square));
  }
  const double product = sum_of(width, [&](Index i) SLEMPOSE_INLINE { return double{x[i]} * y[i]; });
  return collection.kernel.kind == Kind::kPolynomial ? product + collection.kernel.gamma * product * product
                                                     : product;
}

}  // namespace

void check_shapes(const Collection& collection, const Queries& queries) {
  const Index rows = collection.vectors.count, count = queries.vectors.shape[0];
  require(queries.vectors.shape[1] == collection.vectors.width, "queries and stored rows differ in width");
  require(collection.vectors.precision != Precision::kDouble, "stored vectors must be float32 or float16");
  require(collection.live.size() == rows, "there must be one live flag per row");
  if (collection.terms.width > 0) {
    require(collection.terms.count == rows, "there must be one row of terms per vector");
    require(collection.scales.shape == std::array<Index, 2>{rows, 2}, "scales must be shaped (rows, 2)");
    require(queries.terms.shape == std::array<Index, 2>{count, collection.terms.width},
            "the queries' terms do not match the stored ones");
  } else {
    require(collection.kernel.kind == Kind::kLinear, "a kernel needs terms and scales");
  }
}

Scorer::Scorer(const Collection& collection, const Queries& queries)
    : collection_(collection),
      queries_(queries),
      vectors_(queries.vectors, collection.vectors,
               collection.kernel.kind == Kind::kIntersection ? Pairing::kMinimum : Pairing::kProduct) {
  if (collection.terms.width == 0 || collection.terms.precision == Precision::kDouble) return;
  query_terms_.assign(queries.terms.begin(), queries.terms.end());
  terms_.emplace(View2<const float>{query_terms_.data(), queries.terms.shape}, collection.terms,
                 Pairing::kProduct);
  query_lengths_.resize(stride());
  for (Index query = 0; query < queries.vectors.shape[0]; ++query) {
    const auto x = queries.vectors[query];
    query_lengths_[query] = static_cast<float>(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
  }
}

void Scorer::score(View1<const Index> rows, std::vector<float>& scores) const {
  const Index size = kBlockRows * stride();
  scores.resize(terms_ ? 2 * size : size);
  if (collection_.terms.width > 0 && !terms_) return score_precisely(rows, scores.data());
  vectors_.compute(rows, scores.data());
  if (!terms_) return;
  terms_->compute(rows, scores.data() + size);
  for (Index i = 0; i < rows.size(); ++i) {
    float* values = scores.data() + i * stride();
    apply_kernel({values, {stride()}}, collection_.scales(rows[i], 1));
    const float scale = collection_.scales(rows[i], 0);
    for (Index j = 0; j < stride(); ++j) values[j] = (values[j] + values[size + j]) * scale;
  }
}

void Scorer::apply_kernel(View1<float> products, float row_length) const {
  const auto gamma = static_cast<float>(collection_.kernel.gamma);
  if (collection_.kernel.kind == Kind::kPolynomial) {
    for (float& product : products) product += gamma * product * product;
  } else if (collection_.kernel.kind == Kind::kGaussian) {
    for (Index j = 0; j < products.size(); ++j) {
      products[j] = std::exp(-gamma * std::max(0.0f, query_lengths_[j] + row_length - 2 * products[j]));
    }
  }
}

void Scorer::score_precisely(View1<const Index> rows, float* scores) const {
  const Index width = collection_.terms.width;
  std::vector<float> y(collection_.vectors.width);
  for (Index i = 0; i < rows.size(); ++i) {
    read_row(collection_.vectors, rows[i], y.data());
    const double* right = static_cast<const double*>(collection_.terms.data) + rows[i] * width;
    dispatch([&](auto) SLEMPOSE_INLINE {
      for (Index j = 0; j < queries_.vectors.shape[0]; ++j) {
        const double* left = queries_.terms[j].data;
        const double sum = precise_kernel(collection_, queries_.vectors[j].data, y.data()) +
                           sum_of(width, [&](Index t) SLEMPOSE_INLINE { return left[t] * right[t]; });
        scores[i * stride() + j] = static_cast<float>(sum * collection_.scales(rows[i], 0));
      }
    });
  }
}

}  // namespace slempose
