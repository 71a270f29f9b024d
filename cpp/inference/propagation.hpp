// The order in which messages pass on a dense tree, whatever the algebra.
//
// An Algebra has a Value type and works on volumes of (types, positions) values:
//   volume_size()
//   load(part, scratch)              the part's own scores: where they are, or else written to `scratch`
//   combine(a, b, out)               the elementwise product, which for log scores is a sum; true if its
//                                    best has drifted so far from 0 that it costs precision
//   mix(edge, upward, in, out)       crosses the edge's table of type scores
//   spread(edge, upward, in, out)    crosses its springs; this and `mix` may work in place
//   cross(edge, upward, in, out)     crosses both at once, where each pair of types has its own springs
//   drift(volume)                    what to take off a message, to bring its best to 0
//   shift(volume, drift)             takes it off
#pragma once

#include <numeric>
#include <utility>
#include <vector>

#include "base/aligned.hpp"
#include "base/parallel.hpp"
#include "inference/dense.hpp"

namespace slempose {

/// The score between the receiving and the sending part's types.
inline float type_score(const Edge& edge, bool upward, Index receiver, Index sender) {
  return edge.type_scores[upward ? receiver * edge.types + sender : sender * edge.types + receiver];
}

/// Calls visit(sender, link) for each allowed link to a type of the receiver, taken as the parent.
template <class Visit>
void for_each_link(const Edge& edge, bool upward, Index receiver, Visit visit) {
  for (Index component = 0; component < edge.components(); ++component) {
    for (Index sender = 0; sender < edge.types; ++sender) {
      const Link link =
          upward ? edge.link(component, receiver, sender) : edge.link(component, sender, receiver);
      if (link.score > kForbidden)
        visit(sender, upward ? link : Link{link.x.reversed(), link.y.reversed(), link.score});
    }
  }
}

template <class Algebra>
class Propagation {
 public:
  using Value = typename Algebra::Value;

  /// Passes messages from the leaves to the root. `beliefs` may offer room for one volume per part.
  Propagation(Algebra& algebra, const DenseModel& model, Value* beliefs = nullptr)
      : algebra_(algebra),
        tree_(model.tree),
        edges_(model.edges),
        storage_(((beliefs ? 1 : 2) * tree_.size() + 1) * algebra.volume_size()),
        beliefs_(tree_.size()),
        messages_(tree_.size()),
        drifts_(tree_.size()) {
    const Index parts = tree_.size(), size = algebra.volume_size();
    spare_ = storage_.get();
    rooms_ = beliefs ? beliefs : spare_ + (1 + parts) * size;
    for (auto part = tree_.order().rbegin(); part != tree_.order().rend(); ++part) {
      messages_[*part] = spare_ + (1 + *part) * size;
      if (gather(*part)) {
        for (int child : tree_.children(*part))
          algebra_.shift(messages_[child], drifts_[child] = algebra_.drift(messages_[child]));
        gather(*part);
      }
      if (*part != tree_.root()) send(edges_[*part], true, belief(*part), messages_[*part]);
    }
  }

  /// Covers the part's subtree, or after pass_down the whole tree.
  const Value* belief(int part) const { return beliefs_[part]; }

  /// Before pass_down, what the part told its parent, less `drift(part)`.
  const Value* message(int part) const { return messages_[part]; }
  Value drift(int part) const { return drifts_[part]; }

  /// What the beliefs that cover the whole tree lack.
  double offset() const { return std::accumulate(drifts_.begin(), drifts_.end(), 0.0); }

  /// Passes messages from the root to the leaves.
  void pass_down() {
    for (int parent : tree_.order()) {
      // What a child hears excludes its own message. That cannot be divided out again where it is -inf,
      // so the parent's belief is rebuilt from its scores and the children already served.
      beliefs_[parent] = algebra_.load(parent, room(parent));
      if (parent != tree_.root()) absorb(parent, messages_[parent]);
      const std::vector<int>& children = tree_.children(parent);
      const std::vector<const Value*> later = later_messages(children);
      for (std::size_t i = 0; i < children.size(); ++i) {
        const int child = children[i];
        if (later[i]) algebra_.combine(belief(parent), later[i], room(child));
        send(edges_[child], false, later[i] ? room(child) : belief(parent), spare_);
        algebra_.shift(spare_, drifts_[child]);
        absorb(parent, messages_[child]);
        std::swap(messages_[child], spare_);
      }
    }
  }

 private:
  Value* room(int part) { return rooms_ + part * algebra_.volume_size(); }

  bool absorb(int part, const Value* message) {
    return algebra_.combine(std::exchange(beliefs_[part], room(part)), message, room(part));
  }

  /// Combines the part's scores with its children's messages. True if the result has drifted.
  bool gather(int part) {
    bool drifted = false;
    beliefs_[part] = algebra_.load(part, room(part));
    for (int child : tree_.children(part)) drifted |= absorb(part, messages_[child]);
    return drifted;
  }

  /// For each child, its later siblings' messages combined, in its own room, which is free until its turn.
  std::vector<const Value*> later_messages(const std::vector<int>& children) {
    std::vector<const Value*> later(children.size());
    for (int i = static_cast<int>(children.size()) - 2; i >= 0; --i) {
      const Value* next = messages_[children[i + 1]];
      if (later[i + 1]) algebra_.combine(later[i + 1], next, room(children[i]));
      later[i] = later[i + 1] ? room(children[i]) : next;
    }
    return later;
  }

  /// The springs are crossed while the volume is indexed by the types that choose them.
  void send(const Edge& edge, bool upward, const Value* in, Value* out) {
    poll_interrupt();
    if (edge.springs_of == SpringsOf::kPair) {
      algebra_.cross(edge, upward, in, out);
    } else if ((edge.springs_of == SpringsOf::kParent) == upward) {
      algebra_.mix(edge, upward, in, out);
      algebra_.spread(edge, upward, out, out);
    } else {
      algebra_.spread(edge, upward, in, out);
      algebra_.mix(edge, upward, out, out);
    }
  }

  Algebra& algebra_;
  const Tree& tree_;
  const std::vector<Edge>& edges_;
  ReusedArray<Value> storage_;
  Value *spare_, *rooms_;
  std::vector<const Value*> beliefs_;
  std::vector<Value*> messages_;  ///< From each part to its parent, and later the other way.
  std::vector<Value> drifts_;
};

}  // namespace slempose
