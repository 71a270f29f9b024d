#include "inference/regions.hpp"

#include <algorithm>
#include <optional>

#include "base/simd.hpp"
#include "inference/backtracking.hpp"

namespace slempose {
namespace {

/// best = max(best, scores + bonus), for whole vectors.
template <int Lanes>
SLEMPOSE_INLINE inline void raise(float* best, const float* scores, float bonus, Index count) {
  using V = Floats<Lanes>;
  for (Index i = 0; i < count; i += Lanes)
    store(best + i, maximum(load<V>(best + i), load<V>(scores + i) + bonus));
}

/// The distance transform from one small rectangle to another, by trying every pair along each axis.
class SmallTransform {
 public:
  SmallTransform(const Box& children, const Box& parents)
      : children_(children),
        parents_(parents),
        row_(padded_to_blocks(children.side(2))),
        across_(children.side(2) + padded_to_blocks(parents.side(2))) {}

  /// Raises `out` to the transform of `in`, plus the link's score.
  template <int Lanes>
  SLEMPOSE_INLINE void apply(const float* in, const Link& link, float* out) {
    const Index width = row_.size(), out_width = padded_to_blocks(parents_.side(2)),
                last = children_.side(2) - 1;
    for (std::size_t i = 0; i < across_.size(); ++i)
      across_[i] = -link.x.cost(children_.first[2] + last - parents_.first[2] - i);
    for (Index y = parents_.first[1]; y < parents_.end[1]; ++y, out += out_width) {
      std::fill(row_.begin(), row_.end(), kForbidden);
      for (Index row = 0; row < children_.side(1); ++row)
        raise<Lanes>(row_.data(), in + row * width, -link.y.cost(children_.first[1] + row - y), width);
      for (Index column = 0; column <= last; ++column)
        raise<Lanes>(out, &across_[last - column], row_[column] + link.score, out_width);
    }
  }

 private:
  const Box children_, parents_;
  std::vector<float> row_, across_;
};

}  // namespace

bool Box::contains(DenseState state) const {
  const Index at[3] = {state.type, state.row, state.column};
  for (int axis = 0; axis < 3; ++axis) {
    if (at[axis] < first[axis] || at[axis] >= end[axis]) return false;
  }
  return true;
}

Box Box::within(const Box& other) const {
  Box common;
  for (int axis = 0; axis < 3; ++axis) {
    common.first[axis] = std::clamp(first[axis], other.first[axis], other.end[axis]);
    common.end[axis] = std::clamp(end[axis], common.first[axis], other.end[axis]);
  }
  return common;
}

/// Calls visit(values, type, row) for each row of a part of the box.
template <class Visit>
void Patch::for_each_row(const Box& part, Visit visit) {
  if (part.side(2) == 0) return;
  for (Index type = part.first[0]; type < part.end[0]; ++type) {
    for (Index row = part.first[1]; row < part.end[1]; ++row)
      visit(plane(type) + (row - box.first[1]) * shape_[2] + part.first[2] - box.first[2], type, row);
  }
}

Patch::Patch(const Box& given, Index types)
    : box(given),
      shape_{types, box.side(1), padded_to_blocks(box.side(2))},
      values_(shape_[0] * shape_[1] * shape_[2], kForbidden) {}

Patch::Patch(const Region& region, View3<const float> volume) : Patch(region.window, volume.shape[0]) {
  for_each_row(box, [&](float* values, Index type, Index row) {
    std::copy_n(&volume(type, row, box.first[2]), box.side(2), values);
  });
  for (const Box& hole : region.holes) {
    const Box inside = hole.within(box);
    for_each_row(inside,
                 [&](float* values, Index, Index) { std::fill_n(values, inside.side(2), kForbidden); });
  }
}

float Patch::best() const { return highest({values_.data(), {static_cast<Index>(values_.size())}}); }

void Patch::add(View3<const float> volume) {
  for_each_row(box, [&](float* values, Index type, Index row) {
    const float* terms = &volume(type, row, box.first[2]);
    for (Index i = 0; i < box.side(2); ++i) values[i] += terms[i];
  });
}

void Patch::add(const Patch& other, float bonus) {
  for (std::size_t i = 0; i < values_.size(); ++i) values_[i] += other.values_[i] + bonus;
}

Patch Patch::message(const Edge& edge, const Box& parents) const {
  Patch sent(parents, edge.types);
  SmallTransform transform(box, parents);
  const Index size = view()[0].size(), sent_size = sent.view()[0].size();
  std::vector<float> halfway(edge.springs_of == SpringsOf::kParent ? size : sent_size);
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    if (edge.springs_of == SpringsOf::kParent) {
      for (Index parent = parents.first[0]; parent < parents.end[0]; ++parent) {
        std::fill(halfway.begin(), halfway.end(), kForbidden);
        for (Index child = box.first[0]; child < box.end[0]; ++child)
          raise<lanes>(halfway.data(), view()[child].data, type_score(edge, true, parent, child), size);
        transform.apply<lanes>(halfway.data(), {edge.x[parent], edge.y[parent], 0}, sent.plane(parent));
      }
    } else if (edge.springs_of == SpringsOf::kChild) {
      for (Index child = box.first[0]; child < box.end[0]; ++child) {
        std::fill(halfway.begin(), halfway.end(), kForbidden);
        transform.apply<lanes>(view()[child].data, {edge.x[child], edge.y[child], 0}, halfway.data());
        for (Index parent = parents.first[0]; parent < parents.end[0]; ++parent)
          raise<lanes>(sent.plane(parent), halfway.data(), type_score(edge, true, parent, child), sent_size);
      }
    } else {
      for (Index parent = parents.first[0]; parent < parents.end[0]; ++parent) {
        for_each_link(edge, true, parent, [&](Index child, const Link& link) {
          if (child >= box.first[0] && child < box.end[0])
            transform.apply<4>(view()[child].data, link, sent.plane(parent));
        });
      }
    }
  });
  return sent;
}

ConfinedSolver::ConfinedSolver(const DenseModel& model)
    : model_(model), algebra_(model.scores), upward_(algebra_, model) {}

ConfinedSolver::Solution ConfinedSolver::solve(const std::vector<const Region*>& regions) const {
  const Tree& tree = model_.tree;
  const std::vector<int> confined(tree.order().begin(), tree.order().begin() + regions.size());
  std::vector<std::optional<Patch>> beliefs(tree.size());
  for (std::size_t i = 0; i < regions.size(); ++i)
    beliefs[confined[i]].emplace(*regions[i], model_.scores[confined[i]]);
  for (auto part = confined.rbegin(); part != confined.rend(); ++part) {
    poll_interrupt();
    Patch& belief = *beliefs[*part];
    for (int child : tree.children(*part)) {
      if (beliefs[child]) {
        belief.add(beliefs[child]->message(model_.edges[child], belief.box), -upward_.drift(child));
      } else {
        belief.add(algebra_.view(upward_.message(child)));
      }
    }
  }

  Solution best{beliefs[tree.root()]->best(), std::vector<DenseState>(tree.size())};
  if (best.score == kForbidden) return best;
  for (int part : confined) {
    const Patch& belief = *beliefs[part];
    const Index top = belief.box.first[1], left = belief.box.first[2];
    const auto given = [&](DenseState parent) {
      return best_child(belief.view(), model_.edges[part],
                        {parent.type, parent.row - top, parent.column - left});
    };
    const DenseState found =
        part == tree.root() ? *best_root(belief.view()) : given(best.states[tree.parent(part)]);
    best.states[part] = {found.type, found.row + top, found.column + left};
  }
  return best;
}

void ConfinedSolver::complete(std::vector<DenseState>& states, std::size_t confined) {
  const Tree& tree = model_.tree;
  for (auto part = tree.order().begin() + confined; part != tree.order().end(); ++part) {
    const DenseState parent = states[tree.parent(*part)];
    const auto [known, is_new] = best_children_.try_emplace({*part, parent.type, parent.row, parent.column});
    if (is_new) known->second = best_child(algebra_.view(upward_.belief(*part)), model_.edges[*part], parent);
    states[*part] = known->second;
  }
}

}  // namespace slempose
