// Dual coordinate ascent for structured SVMs whose weights are filters and a few scalars.
// After Crammer and Singer, JMLR 2, 2001, and Ramanan, "Dual coordinate solvers for large-scale
// structural SVMs", 2013.
//
//   minimise  1/2 (w - start)' K^-1 (w - start)  +  sum_i cost_i max_j [loss_ij + w.(f_ij - f_i0)]
//
// Example i has candidates j, of which 0 is the truth: the others are its cutting planes. The prior
// covariance K lets related filters learn from each other's examples. Scalars may have lower bounds.
#pragma once

#include <cstdint>
#include <vector>

#include "base/view.hpp"

namespace slempose {

struct WeightPrior {
  View2<const float> filters;    ///< (filters, length): where the filters start.
  View2<const float> coupling;   ///< (filters, filters): their covariance. Positive semidefinite.
  View1<const float> scalars;    ///< Where the scalars start.
  View1<const float> variances;  ///< One for each scalar; not negative.
  View1<const float> floors;     ///< One for each scalar; -inf for none.
};

/// The feature vectors of one example's candidates. An id of -1 marks an unused place.
struct Candidates {
  View2<const std::int32_t> filter_ids;  ///< (candidates, patches): the filter that meets each patch.
  View3<const float> patches;            ///< (candidates, patches, length). Kept to 8 bits.
  View2<const std::int32_t> scalar_ids;  ///< (candidates, terms): the scalar that meets each value.
  View2<const float> values;             ///< (candidates, terms)
  View1<const float> losses;             ///< The margin by which the truth should beat each; 0 for itself.
};

/// Not thread-safe. Every method throws std::invalid_argument on shapes or ids that do not fit.
class DualSolver {
 public:
  explicit DualSolver(const WeightPrior& prior);

  /// Adds an example to the working set, without changing the weights.
  void add(const Candidates& candidates, double cost);

  /// Optimises the dual variables of each listed example in turn. Returns the sum of the duality gaps
  /// that they had on arrival, which is 0 at the optimum.
  double visit(View1<const std::int64_t> examples);

  Index size() const { return static_cast<Index>(examples_.size()); }
  View2<const float> filters() const { return {filters_.data(), {filter_count_, length_}}; }
  std::vector<float> scalars() const;

 private:
  struct Patch {
    std::int32_t filter;
    float step;  // The value of one unit of `levels`.
    std::vector<std::int8_t> levels;
  };
  struct Term {
    std::int32_t scalar;
    float value;
  };
  struct Candidate {
    std::vector<Patch> patches;
    std::vector<Term> terms;
    double loss = 0;
    double mass = 0;  // Its dual variable. An example's masses sum to its cost.
  };
  struct Example {
    std::vector<Candidate> candidates;
    std::vector<double> gram;
  };
  struct Link {
    std::int32_t filter;
    float covariance;
  };

  Candidate compress(const Candidates& candidates, Index row) const;
  double inner_product(const Candidate& a, const Candidate& b) const;
  double score(const Candidate& candidate);
  void add_to_weights(const Candidate& candidate, double amount);
  double optimise(Example& example);

  Index filter_count_, length_;
  std::vector<float> filters_, coupling_, variances_, floors_, expanded_;
  std::vector<double> unbounded_scalars_;
  std::vector<std::vector<Link>> links_;  // The non-zero entries of each row of the coupling.
  std::vector<Example> examples_;
};

}  // namespace slempose
