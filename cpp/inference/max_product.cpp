#include <algorithm>

#include "base/lane_bits.hpp"
#include "base/simd.hpp"
#include "inference/dense.hpp"
#include "inference/max_plus.hpp"
#include "inference/propagation.hpp"

namespace slempose {
namespace {

/// Finds the first best state of a belief, less penalties. Messages keep no argmax: recomputing it at the
/// one chosen state is far cheaper.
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

DenseState best_child(View3<const float> belief, const Edge& edge, DenseState parent) {
  StateSearch search(belief);
  for (Index type = 0; type < belief.shape[0]; ++type) {
    if (type == 0 || !edge.springs_of_parent) {
      const Index owner = edge.springs_of_parent ? parent.type : type;
      for (Index y = 0; y < belief.shape[1]; ++y) search.row_penalty[y] = edge.y[owner].cost(y - parent.row);
      for (Index x = 0; x < belief.shape[2]; ++x)
        search.column_penalty[x] = edge.x[owner].cost(x - parent.column);
    }
    const float bonus = type_score(edge, true, parent.type, type);
    if (bonus > kForbidden) search.scan(type, bonus);
  }
  return search.state;
}

}  // namespace

DensePose max_product(View4<const float> scores, const Tree& tree, const std::vector<Edge>& edges,
                      View4<float> max_marginals) {
  check_model(scores, tree, edges);
  require(max_marginals.size() == 0 || max_marginals.shape == scores.shape,
          "max-marginals have the scores' shape");
  MaxPlus algebra(scores);
  Propagation propagation(algebra, tree, edges,
                          max_marginals.size() > 0 && !algebra.is_padded() ? max_marginals.data : nullptr);

  StateSearch root(algebra.view(propagation.belief(tree.root())));
  for (Index type = 0; type < scores.shape[1]; ++type) root.scan(type, 0);
  DensePose pose{root.score, {}};
  if (root.score > kForbidden) {
    pose.states.assign(tree.size(), root.state);
    for (int part : tree.order()) {
      if (part == tree.root()) continue;
      pose.states[part] =
          best_child(algebra.view(propagation.belief(part)), edges[part], pose.states[tree.parent(part)]);
    }
  }

  if (max_marginals.size() > 0) {
    propagation.pass_down();
    for (int part = 0; part < tree.size(); ++part)
      algebra.unload(propagation.belief(part), max_marginals[part]);
  }
  return pose;
}

}  // namespace slempose
