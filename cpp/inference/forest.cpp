#include "inference/forest.hpp"

#include <utility>

#include "base/parallel.hpp"

namespace slempose {

Forest::Forest(Graph graph)
    : graph_(std::move(graph)),
      pairs_of_(graph_.size()),
      to_parent_(graph_.size(), kNone),
      below_(graph_.size()),
      upward_(graph_.size()),
      downward_(graph_.size()),
      stale_(graph_.size(), true) {
  for (int pair = 0; pair < static_cast<int>(graph_.pairs.size()); ++pair) {
    pairs_of_[graph_.pairs[pair].first].push_back(pair);
    pairs_of_[graph_.pairs[pair].second].push_back(pair);
  }
  std::vector<char> reached(graph_.size());
  for (int root = 0; root < graph_.size(); ++root) {
    if (std::exchange(reached[root], true)) continue;
    order_.push_back(root);
    for (std::size_t next = order_.size() - 1; next < order_.size(); ++next) {
      const int variable = order_[next];
      for (int pair : pairs_of_[variable]) {
        if (pair == to_parent_[variable]) continue;
        const int child = graph_.pairs[pair].other(variable);
        require(!std::exchange(reached[child], true), "a tree's edges must not form a loop");
        to_parent_[child] = pair;
        order_.push_back(child);
      }
    }
  }
}

void Forest::adjust(int variable, int state, float change) {
  graph_.states[variable][state] += change;
  stale_[variable] = true;
}

Assignment Forest::best() {
  for (auto at = order_.rbegin(); at != order_.rend(); ++at) {
    const int variable = *at, pair = to_parent_[variable];
    if (!std::exchange(stale_[variable], false)) continue;
    poll_interrupt();
    below_[variable] = belief(variable, pair);
    if (pair == kNone) continue;
    Scores sent = with_best_at_zero(message_across(graph_.pairs[pair], variable, below_[variable]));
    if (sent != upward_[variable]) stale_[parent(variable)] = true;
    upward_[variable] = std::move(sent);
  }
  Assignment states(graph_.size());
  for (int variable : order_) {
    const int pair = to_parent_[variable];
    states[variable] = pair == kNone ? best_state(below_[variable])
                                     : best_state_given(graph_.pairs[pair], variable, below_[variable],
                                                        states[parent(variable)]);
  }
  return states;
}

void Forest::spread() {
  for (int variable : order_) {
    const int pair = to_parent_[variable];
    if (pair == kNone) continue;
    poll_interrupt();
    const int sender = parent(variable);
    downward_[variable] = with_best_at_zero(message_across(graph_.pairs[pair], sender, belief(sender, pair)));
  }
}

Scores Forest::max_marginals(int variable) const { return with_best_at_zero(belief(variable, kNone)); }

const Scores& Forest::message(int pair, int receiver) const {
  return pair == to_parent_[receiver] ? downward_[receiver] : upward_[graph_.pairs[pair].other(receiver)];
}

Scores Forest::belief(int variable, int except_pair) const {
  Scores total = graph_.states[variable];
  for (int pair : pairs_of_[variable]) {
    if (pair != except_pair) add_to(total, message(pair, variable));
  }
  return total;
}

}  // namespace slempose
