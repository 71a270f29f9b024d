#include "inference/distance_transform.hpp"

#include <vector>

#include "base/parallel.hpp"

namespace slempose {
namespace {

constexpr Index kLinesPerTask = 128;

/// The 1-D transform. Each allowed cell is a parabola; the stack keeps those that win somewhere.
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

template <class Line>
void for_each_line(Index lines, Index length, Spring spring, Line line) {
  parallel_ranges(lines, kLinesPerTask, [&](Index first, Index end) {
    Envelope envelope(length, spring);
    for (Index i = first; i < end; ++i) line(envelope, i);
  });
}

}  // namespace

void distance_transform(View2<const float> scores, Spring x, Spring y, View2<float> best,
                        View2<std::int32_t> source) {
  x.check();
  y.check();
  require(best.shape == scores.shape && source.shape == scores.shape, "the transform's shapes differ");
  require(scores.size() <= INT32_MAX, "the grid is too large");
  if (scores.size() == 0) return;
  const Index rows = scores.shape[0], columns = scores.shape[1];
  std::vector<float> row_best(scores.size());
  std::vector<std::int32_t> row_source(scores.size());
  for_each_line(rows, columns, x, [&](Envelope& envelope, Index row) {
    envelope.transform(scores[row].data, 1, [&](Index column, float score, Index from) {
      row_best[row * columns + column] = score;
      row_source[row * columns + column] = static_cast<std::int32_t>(row * columns + from);
    });
  });
  for_each_line(columns, rows, y, [&](Envelope& envelope, Index column) {
    envelope.transform(&row_best[column], columns, [&](Index row, float score, Index from) {
      best(row, column) = score;
      source(row, column) = from < 0 ? -1 : row_source[from * columns + column];
    });
  });
}

}  // namespace slempose
