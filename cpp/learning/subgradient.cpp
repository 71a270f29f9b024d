#include "learning/subgradient.hpp"

#include "base/checks.hpp"
#include "base/parallel.hpp"

namespace slempose {
namespace {

std::vector<float> smoothed(View2<const float> smoothing, const std::vector<float>& gradient) {
  std::vector<float> sum(gradient.size());
  for (std::size_t row = 0; row < sum.size(); ++row) {
    if (gradient[row] == 0) continue;
    const float *shares = smoothing[row].data, amount = gradient[row];
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += amount * shares[i];
  }
  return sum;
}

}  // namespace

DescentResult descend(const Loss& loss, Index samples, View1<const float> start, const Descent& descent,
                      View2<const float> smoothing) {
  const Index size = start.size();
  require(descent.order.size() == descent.rates.size(), "every step needs a sample and a rate");
  require(all_within(descent.order, 0, samples), "a step's sample does not exist");
  require(all_finite(descent.rates) && descent.shrinkage >= 0 && descent.averaging >= 0,
          "the rates must be finite, and the shrinkage and the averaging not negative");
  require(smoothing.size() == 0 || smoothing.shape == std::array<Index, 2>{size, size},
          "the smoothing needs a row and a column for each weight");
  std::vector<float> weights(start.begin(), start.end()), losses;
  std::vector<double> mean(start.begin(), start.end());
  for (std::size_t step = 0; step < descent.order.size(); ++step) {
    poll_interrupt();
    std::vector<float> gradient(size);
    losses.push_back(loss(descent.order[step], {weights.data(), {size}}, {gradient.data(), {size}}));
    if (smoothing.size() > 0) gradient = smoothed(smoothing, gradient);
    const double share = (descent.averaging + 1) / (static_cast<double>(step) + descent.averaging + 1);
    for (Index i = 0; i < size; ++i) {
      const double slope = gradient[i] + descent.shrinkage * (weights[i] - start[i]);
      weights[i] -= static_cast<float>(descent.rates[step] * slope);
      mean[i] += share * (weights[i] - mean[i]);
    }
  }
  return {{mean.begin(), mean.end()}, losses};
}

}  // namespace slempose
