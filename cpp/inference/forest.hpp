// Exact max-product on a graph without loops, which is cheap to repeat after a few scores have changed.
#pragma once

#include "inference/graph.hpp"

namespace slempose {

/// Messages and max-marginals are shifted so that their best is 0, which keeps long chains precise.
class Forest {
 public:
  /// Throws if the graph has a loop.
  explicit Forest(Graph graph);

  const Graph& graph() const { return graph_; }
  void adjust(int variable, int state, float change);

  /// The best assignment, in O(pairs). It resends only the messages that `adjust` has changed.
  Assignment best();

  /// After `best`, sends the messages from the roots to the leaves, which the next two need.
  void spread();
  Scores max_marginals(int variable) const;
  const Scores& message(int pair, int receiver) const;

 private:
  /// The variable's own scores, plus the message along each of its pairs but one.
  Scores belief(int variable, int except_pair) const;
  int parent(int variable) const { return graph_.pairs[to_parent_[variable]].other(variable); }

  static constexpr int kNone = -1;
  Graph graph_;
  std::vector<std::vector<int>> pairs_of_;
  std::vector<int> order_;      ///< Parents before their children.
  std::vector<int> to_parent_;  ///< A pair, or kNone for a root.
  std::vector<Scores> below_, upward_, downward_;
  std::vector<char> stale_;
};

}  // namespace slempose
