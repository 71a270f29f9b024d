#include "tracking/sides.hpp"

#include <algorithm>
#include <cmath>

namespace slempose {

std::vector<bool> exchanged_sides(View3<const double> spans, View2<const double> weights, double free_step,
                                  double exchange_cost) {
  const auto [frames, twins] = weights.shape;
  require(spans.shape == std::array<Index, 3>{frames, twins, 2}, "each span needs a weight");
  const auto step_cost = [&, twins = twins](Index frame, double sign) {
    double cost = 0;
    for (Index twin = 0; twin < twins; ++twin) {
      const auto now = spans[frame][twin], before = spans[frame - 1][twin];
      const double change = std::hypot(now[0] - sign * before[0], now[1] - sign * before[1]);
      const double weight = std::min(weights(frame, twin), weights(frame - 1, twin));
      if (std::isfinite(change * weight)) cost += weight * std::max(change - free_step, 0.0) / twins;
    }
    return cost;
  };
  std::array<double, 2> best{0, exchange_cost};
  std::vector<std::array<bool, 2>> was_exchanged(frames);
  for (Index frame = 1; frame < frames; ++frame) {
    const double steps[2] = {step_cost(frame, 1), step_cost(frame, -1)};
    const auto before = best;
    for (int state : {0, 1}) {
      const double from_plain = before[0] + steps[state], from_exchanged = before[1] + steps[1 - state];
      was_exchanged[frame][state] = from_exchanged < from_plain;
      best[state] = std::min(from_plain, from_exchanged) + state * exchange_cost;
    }
  }
  std::vector<bool> exchanged(frames);
  bool state = best[1] < best[0];
  for (Index frame = frames - 1; frame >= 0; --frame) {
    exchanged[frame] = state;
    state = was_exchanged[frame][state];
  }
  return exchanged;
}

}  // namespace slempose
