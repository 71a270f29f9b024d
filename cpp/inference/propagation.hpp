// The order in which messages pass on a dense tree, whatever the algebra.
//
// An Algebra has a Value type and works on volumes of (types, positions) values:
//   volume_size()
//   load(part, scratch)              the part's own scores: where they are, or else written to `scratch`
//   combine(a, b, out)               the elementwise product, which for log scores is a sum
//   mix(edge, upward, in, out)       crosses the edge's table of type scores
//   spread(edge, upward, in, out)    crosses its springs
#pragma once

#include <utility>
#include <vector>

#include "base/aligned.hpp"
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

  /// Passes messages from the leaves to the root. `beliefs` may offer room for one volume per part.
  Propagation(Algebra& algebra, const Tree& tree, const std::vector<Edge>& edges, Value* beliefs = nullptr)
      : algebra_(algebra),
        tree_(tree),
        edges_(edges),
        storage_(((beliefs ? 1 : 2) * tree.size() + 2) * algebra.volume_size()),
        beliefs_(tree.size()),
        messages_(tree.size()) {
    const Index parts = tree.size(), size = algebra.volume_size();
    halfway_ = storage_.get(), spare_ = halfway_ + size;
    rooms_ = beliefs ? beliefs : spare_ + (1 + parts) * size;
    for (auto part = tree.order().rbegin(); part != tree.order().rend(); ++part) {
      messages_[*part] = spare_ + (1 + *part) * size;
      beliefs_[*part] = algebra_.load(*part, room(*part));
      for (int child : tree.children(*part)) absorb(*part, messages_[child]);
      if (*part != tree.root()) send(edges_[*part], true, belief(*part), messages_[*part]);
    }
  }

  /// Covers the part's subtree, or after pass_down the whole tree.
  const Value* belief(int part) const { return beliefs_[part]; }

  /// Passes messages from the root to the leaves.
  void pass_down() {
    for (int parent : tree_.order()) {
      const std::vector<int>& children = tree_.children(parent);
      // What a child hears excludes its own message. That cannot be divided out again where it is -inf,
      // so the parent's belief is rebuilt from its scores and the children already served.
      if (!children.empty()) beliefs_[parent] = algebra_.load(parent, room(parent));
      if (parent != tree_.root()) absorb(parent, messages_[parent]);
      for (auto child = children.begin(); child != children.end(); ++child) {
        const Value* others = belief(parent);
        for (auto later = child + 1; later != children.end(); ++later) {
          algebra_.combine(others, messages_[*later], spare_);
          others = spare_;
        }
        send(edges_[*child], false, others, spare_);
        absorb(parent, messages_[*child]);
        std::swap(messages_[*child], spare_);
      }
    }
  }

 private:
  Value* room(int part) { return rooms_ + part * algebra_.volume_size(); }

  void absorb(int part, const Value* message) {
    algebra_.combine(belief(part), message, room(part));
    beliefs_[part] = room(part);
  }

  /// The springs are crossed while the volume is indexed by the types that choose them.
  void send(const Edge& edge, bool upward, const Value* in, Value* out) {
    poll_interrupt();
    if (edge.springs_of_parent == upward) {
      algebra_.mix(edge, upward, in, halfway_);
      algebra_.spread(edge, upward, halfway_, out);
    } else {
      algebra_.spread(edge, upward, in, halfway_);
      algebra_.mix(edge, upward, halfway_, out);
    }
  }

  Algebra& algebra_;
  const Tree& tree_;
  const std::vector<Edge>& edges_;
  ReusedArray<Value> storage_;
  Value *halfway_, *spare_, *rooms_;
  std::vector<const Value*> beliefs_;
  std::vector<Value*> messages_;  ///< From each part to its parent, and later the other way.
};

}  // namespace slempose
