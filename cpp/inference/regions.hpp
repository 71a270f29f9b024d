// Max-product when the parts nearest the root are confined to small regions, and the others are free.
#pragma once

#include <array>
#include <map>

#include "inference/max_plus.hpp"
#include "inference/propagation.hpp"

namespace slempose {

/// The states from `first` up to `end`, by type, row and column.
struct Box {
  std::array<Index, 3> first, end;

  Index side(int axis) const { return end[axis] - first[axis]; }
  bool contains(DenseState state) const;
  /// Has a side of 0 if they do not overlap.
  Box within(const Box& other) const;
};

struct Region {
  Box window;
  std::vector<Box> holes;
};

/// Values for the rows and columns of a box, and for all types. Rows are padded to whole vectors.
class Patch {
 public:
  /// Forbids every state.
  explicit Patch(const Box& box, Index types);
  /// Copies a region of a volume, and forbids the rest.
  Patch(const Region& region, View3<const float> volume);

  View3<const float> view() const { return {values_.data(), shape_}; }
  float best() const;
  void add(View3<const float> volume);
  void add(const Patch& other, float bonus);

  /// What a child with these scores tells its parent's states in `parents`.
  Patch message(const Edge& edge, const Box& parents) const;

  const Box box;

 private:
  float* plane(Index type) { return &values_[type * shape_[1] * shape_[2]]; }
  template <class Visit>
  void for_each_row(const Box& part, Visit visit);

  std::array<Index, 3> shape_;
  std::vector<float> values_;
};

class ConfinedSolver {
 public:
  struct Solution {
    float score = kForbidden;        ///< Of the whole pose, on the scale of max_product's max-marginals.
    std::vector<DenseState> states;  ///< By part. Only the confined ones' are set.
  };

  explicit ConfinedSolver(const DenseModel& model);

  /// `regions[i]` confines part `tree.order()[i]`. The cost depends on their windows, not on the grid.
  Solution solve(const std::vector<const Region*>& regions) const;

  /// Sets the states of all parts but the first `confined`.
  void complete(std::vector<DenseState>& states, std::size_t confined);

 private:
  const DenseModel& model_;
  MaxPlus algebra_;
  Propagation<MaxPlus> upward_;
  std::map<std::array<Index, 4>, DenseState> best_children_;  ///< By part, and its parent's state.
};

}  // namespace slempose
