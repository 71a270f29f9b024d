#include "inference/backtracking.hpp"

#include "base/lane_bits.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

/// Finds the first best state of a belief, less penalties.
struct StateSearch {
  explicit StateSearch(View3<const float> volume)
      : belief(volume), row_penalty(volume.shape[1]), column_penalty(volume.shape[2]) {}

  void scan(Index type, float bonus) {
    dispatch([&](auto lanes) SLEMPOSE_INLINE {
      using V = Floats<lanes>;
      for (Index row = 0; row < belief.shape[1]; ++row) {
        const float* scores = &belief(type, row, 0);
        V maxima = broadcast<V>(kForbidden);
        for (Index x = 0; x < belief.shape[2]; x += lanes) {
          maxima = maximum(maxima, load<V>(scores + x) - load<V>(&column_penalty[x]));
        }
        if (!any_greater(maxima - row_penalty[row] + bonus, broadcast<V>(score))) continue;
        const float row_best = horizontal_max(maxima);
        Index column = 0;
        while (column + 1 < belief.shape[2] && scores[column] - column_penalty[column] != row_best) ++column;
        score = row_best - row_penalty[row] + bonus;
        state = {type, row, column};
      }
    });
  }

  View3<const float> belief;
  std::vector<float> row_penalty, column_penalty;
  float score = kForbidden;
  DenseState state;
};

}  // namespace

std::optional<DenseState> best_root(View3<const float> belief) {
  StateSearch search(belief);
  for (Index type = 0; type < belief.shape[0]; ++type) search.scan(type, 0);
  return search.score > kForbidden ? std::optional(search.state) : std::nullopt;
}

DenseState best_child(View3<const float> belief, const Edge& edge, DenseState parent) {
  StateSearch search(belief);
  for (Index component = 0; component < edge.components(); ++component) {
    for (Index type = 0; type < edge.types; ++type) {
      const Link link = edge.link(component, parent.type, type);
      if (type == 0 || edge.springs_of != SpringsOf::kParent) {
        for (Index y = 0; y < belief.shape[1]; ++y) search.row_penalty[y] = link.y.cost(y - parent.row);
        for (Index x = 0; x < belief.shape[2]; ++x) search.column_penalty[x] = link.x.cost(x - parent.column);
      }
      if (link.score > kForbidden) search.scan(type, link.score);
    }
  }
  return search.state;
}

}  // namespace slempose
