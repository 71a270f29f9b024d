#include "retrieval/exemplar_svm.hpp"

#include <algorithm>
#include <vector>

#include "base/dot.hpp"
#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr Index kStepsPerPoll = 4096;
constexpr Index kExemplarsPerTask = 24;

void check_visits(View1<const std::int32_t> visits, Index count) {
  require(std::all_of(visits.begin(), visits.end(), [&](std::int32_t i) { return i >= 0 && i < count; }),
          "a step names a negative that does not exist");
}

}  // namespace

void exemplar_svms(View2<const float> pool, View2<const float> x, View1<const std::int32_t> visits,
                   double ridge, View2<float> directions) {
  const Index d = pool.shape[1], steps = visits.size();
  require(x.shape[1] == d && directions.shape == x.shape, "the exemplars do not match the pool");
  check_visits(visits, pool.shape[0]);
  parallel_for(x.shape[0], [&](Index row) {
    dispatch([&](auto lanes) SLEMPOSE_INLINE {
      const float* exemplar = x[row].data;
      float* __restrict sum = directions[row].data;
      std::fill_n(sum, d, 0.0f);
      float own_score = 0;
      for (Index t = 0; t < steps; ++t) {
        if (t % kStepsPerPoll == 0) poll_interrupt();
        const float* negative = pool[visits[t]].data;
        if (own_score - dot<lanes>(sum, negative, d) > 4 * ridge * t) continue;
        for (Index k = 0; k < d; ++k) sum[k] += exemplar[k] - negative[k];
        own_score = dot<lanes>(sum, exemplar, d);
      }
    });
  });
}

void exemplar_svm_counts(View2<const float> gram, View2<const float> products, View1<const float> squares,
                         View1<const std::int32_t> visits, double ridge, View2<float> counts) {
  const Index n = gram.shape[0], rows = products.shape[0], steps = visits.size();
  require(gram.shape[1] == n && products.shape[1] == n && squares.size() == rows &&
              counts.shape == products.shape,
          "the products do not match the pool");
  check_visits(visits, n);
  std::fill(counts.begin(), counts.end(), 0.0f);
  // Exemplars take their steps together, so that a row of `gram` is fetched from memory once for all.
  parallel_ranges(rows, kExemplarsPerTask, [&](Index first, Index end) {
    const Index count = end - first;
    // With s the sum of the negatives taken, the direction is taken * x - s.
    std::vector<float> s_dot_negatives(count * n);
    std::vector<double> taken(count), own_score(count);
    dispatch([&](auto) SLEMPOSE_INLINE {
      for (Index t = 0; t < steps; ++t) {
        if (t % kStepsPerPoll == 0) poll_interrupt();
        const Index i = visits[t];
        const float* gram_row = gram[i].data;
        for (Index e = 0; e < count; ++e) {
          float* __restrict s_dot = &s_dot_negatives[e * n];
          const double product = products(first + e, i);
          if (own_score[e] - (taken[e] * product - s_dot[i]) > 4 * ridge * t) continue;
          for (Index j = 0; j < n; ++j) s_dot[j] += gram_row[j];
          own_score[e] += squares[first + e] - product;
          ++taken[e];
          ++counts(first + e, i);
        }
      }
    });
  });
}

}  // namespace slempose
