// Exact inference on a tree whose parts each take a type and a cell of one grid.
// Felzenszwalb and Huttenlocher, IJCV 61(1), 2005; Yang and Ramanan, CVPR 2011.
//
// A pose's score is the sum of its parts' scores and, for each edge, of the table's entry for the two types
// less the springs' penalties. Scores are shaped (parts, types, rows, columns), and may be -inf. For the sake
// of precision, the best score of each part should be near 0.
#pragma once

#include <vector>

#include "base/view.hpp"
#include "inference/spring.hpp"
#include "inference/tree.hpp"

namespace slempose {

/// Whose type chooses an edge's springs.
enum class SpringsOf { kParent, kChild, kPair };

/// What joins a parent of one type to a child of one type.
struct Link {
  Spring x, y;
  float score;
};

/// What joins a part to its parent.
struct Edge {
  Index types = 0;
  SpringsOf springs_of = SpringsOf::kParent;
  /// (components, parent's type, child's type), row-major. Only springs for each pair may come as a mixture
  /// of several components, among which a pose chooses freely.
  std::vector<float> type_scores;
  std::vector<Spring> x, y;  ///< One of each per type, or with kPair per type score.

  Index components() const { return type_scores.size() / (types * types); }

  Index spring_of(Index entry) const {
    return springs_of == SpringsOf::kPair     ? entry
           : springs_of == SpringsOf::kParent ? entry / types
                                              : entry % types;
  }

  Link link(Index component, Index parent_type, Index child_type) const {
    const Index entry = (component * types + parent_type) * types + child_type;
    return {x[spring_of(entry)], y[spring_of(entry)], type_scores[entry]};
  }
};

struct DenseState {
  Index type = 0, row = 0, column = 0;
};

struct DensePose {
  double score = kForbidden;       ///< -inf if no pose is allowed.
  std::vector<DenseState> states;  ///< Empty if no pose is allowed.
};

/// A checked model. What all poses pay for a spring that cannot come to rest on the grid is set apart, since
/// it could swamp the scores.
struct DenseModel {
  /// `edges[i]` joins part i to its parent; the root's is ignored.
  DenseModel(View4<const float> scores, Tree tree, std::vector<Edge> edges);

  /// In double precision, with the offset.
  double score(const std::vector<DenseState>& states) const;

  View4<const float> scores;
  Tree tree;
  std::vector<Edge> edges;
  double offset = 0;  ///< What every pose scores beyond `scores` and `edges`.
};

struct MaxProduct {
  DensePose pose;
  double offset = 0;  ///< What the max-marginals lack, so that they stay precise. Usually 0.
};

/// The best pose. Unless it is empty, `max_marginals` receives for each state the best score of a pose that
/// includes it.
MaxProduct max_product(const DenseModel& model, View4<float> max_marginals = {});

/// Each state's probability when poses are drawn in proportion to exp(score).
/// Returns the log of the sum of exp(score) over all poses, which is -inf if none is allowed.
double sum_product(const DenseModel& model, View4<float> marginals);

}  // namespace slempose
