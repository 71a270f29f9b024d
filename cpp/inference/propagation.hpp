// The order in which messages pass on a dense tree, whatever the algebra.
//
// An Algebra has a Value type and works on volumes of (types, positions) values:
//   volume_size()
//   load(part, out)                  the part's own scores
//   combine(a, b, out)               the elementwise product, which for log scores is a sum
//   mix(edge, upward, in, out)       crosses the edge's table of type scores
//   spread(edge, upward, in, out)    crosses its springs
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "base/parallel.hpp"
#include "inference/dense.hpp"

namespace slempose {

inline void check_model(View4<const float> scores, const Tree& tree, const std::vector<Edge>& edges) {
  require(scores.size() > 0, "the scores are empty");
  require(scores.shape[0] == tree.size() && scores.shape[0] == static_cast<Index>(edges.size()),
          "scores, parents and edges must each have one entry per part");
  const std::size_t types = scores.shape[1];
  for (int part = 0; part < tree.size(); ++part) {
    if (part == tree.root()) continue;
    const Edge& edge = edges[part];
    require(edge.x.size() == types && edge.y.size() == types, "an edge needs a spring per type");
    require(edge.type_scores.size() == types * types, "an edge needs a score per pair of types");
    for (std::size_t type = 0; type < types; ++type) edge.x[type].check(), edge.y[type].check();
  }
}

/// The score between the receiving and the sending part's types.
inline float type_score(const Edge& edge, bool upward, Index receiver, Index sender) {
  const Index types = edge.x.size();
  return edge.type_scores[upward ? receiver * types + sender : sender * types + receiver];
}

template <class Algebra>
class Propagation {
 public:
  using Value = typename Algebra::Value;

  /// Passes messages from the leaves to the root.
  Propagation(Algebra& algebra, const Tree& tree, const std::vector<Edge>& edges)
      : algebra_(algebra),
        tree_(tree),
        edges_(edges),
        storage_(new Value[(2 * tree.size() + 2) * algebra.volume_size()]) {
    for (auto part = tree.order().rbegin(); part != tree.order().rend(); ++part) {
      algebra_.load(*part, belief(*part));
      for (int child : tree.children(*part)) algebra_.combine(belief(*part), message(child), belief(*part));
      if (*part != tree.root()) send(edges_[*part], true, belief(*part), message(*part));
    }
  }

  /// Covers the part's subtree, or after pass_down the whole tree.
  Value* belief(int part) { return volume(part); }

  /// Passes messages from the root to the leaves.
  void pass_down() {
    for (int parent : tree_.order()) {
      const std::vector<int>& children = tree_.children(parent);
      if (children.empty()) continue;
      // What a child hears excludes its own message. That cannot be divided out again where it is -inf,
      // so the product is rebuilt. `heard` gathers the parent's scores and the children already served.
      Value* heard = belief(parent);
      algebra_.load(parent, heard);
      if (parent != tree_.root()) algebra_.combine(heard, message(parent), heard);
      for (auto child = children.begin(); child != children.end(); ++child) {
        const Value* others = heard;
        for (auto later = child + 1; later != children.end(); ++later) {
          algebra_.combine(others, message(*later), spare(1));
          others = spare(1);
        }
        send(edges_[*child], false, others, spare(1));
        algebra_.combine(heard, message(*child), heard);
        if (tree_.children(*child).empty()) {
          algebra_.combine(belief(*child), spare(1), belief(*child));
        } else {
          std::copy_n(spare(1), algebra_.volume_size(), message(*child));
        }
      }
    }
  }

 private:
  Value* volume(Index i) { return storage_.get() + i * algebra_.volume_size(); }
  /// From the part to its parent, and later the other way.
  Value* message(int part) { return volume(tree_.size() + part); }
  Value* spare(int i) { return volume(2 * tree_.size() + i); }

  /// The springs are crossed while the volume is indexed by the types that choose them.
  void send(const Edge& edge, bool upward, const Value* in, Value* out) {
    poll_interrupt();
    Value* halfway = spare(0);
    if (edge.springs_of_parent == upward) {
      algebra_.mix(edge, upward, in, halfway);
      algebra_.spread(edge, upward, halfway, out);
    } else {
      algebra_.spread(edge, upward, in, halfway);
      algebra_.mix(edge, upward, halfway, out);
    }
  }

  Algebra& algebra_;
  const Tree& tree_;
  const std::vector<Edge>& edges_;
  std::unique_ptr<Value[]> storage_;
};

}  // namespace slempose
