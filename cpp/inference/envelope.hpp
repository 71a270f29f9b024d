// The distance transform of one line, in linear time for any spring.
// Felzenszwalb and Huttenlocher, Theory of Computing 8, 2012.
#pragma once

#include <vector>

#include "inference/spring.hpp"

namespace slempose {

/// Each allowed cell is a parabola; the stack keeps those that win somewhere.
class Envelope {
 public:
  Envelope(Index length, Spring spring) : length_(length), spring_(spring), stack_(length) {}

  /// Calls emit(parent, best score, child cell or -1) for every parent cell.
  template <class Emit>
  void transform(const float* scores, Index stride, Emit emit) {
    const double twice_stiffness = 2.0 * spring_.stiffness;
    Index size = 0;
    for (Index cell = 0; cell < length_; ++cell) {
      const double score = scores[cell * stride];
      if (!(score > kForbidden)) continue;
      double start = kForbidden;
      for (; size > 0; --size) {
        const Parabola& top = stack_[size - 1];
        const double crossing = (top.score - score) / (twice_stiffness * (cell - top.cell)) +
                                0.5 * (cell + top.cell) - spring_.rest;
        if (crossing > top.start) {
          start = crossing;
          break;
        }
      }
      stack_[size++] = {cell, score, start};
    }
    for (Index parent = 0, winner = 0; parent < length_; ++parent) {
      if (size == 0) {
        emit(parent, kForbidden, -1);
        continue;
      }
      while (winner + 1 < size && stack_[winner + 1].start < parent) ++winner;
      const Parabola& best = stack_[winner];
      emit(parent, static_cast<float>(best.score - spring_.cost(best.cell - parent)), best.cell);
    }
  }

 private:
  struct Parabola {
    Index cell;
    double score, start;
  };
  Index length_;
  Spring spring_;
  std::vector<Parabola> stack_;
};

}  // namespace slempose
