// The scores of stored rows for a set of queries:
//
//   score(x, y) = (kernel(x, y) + terms(x) . terms(y)) * scale(y)
//
// This covers every SLEM of Rezende, Zepeda, Ponce and Perez (CVPR 2017), up to the query's own scale.
// A linear SLEM has no terms and no scales. The sum can cancel badly; where the stored terms are in double
// precision, all of it is computed in that.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/view.hpp"
#include "retrieval/kernel.hpp"
#include "retrieval/row_products.hpp"

namespace slempose {

struct Collection {
  StoredRows vectors;
  StoredRows terms;                ///< One row per vector; of width 0 for a plain product.
  View2<const float> scales;       ///< Per vector, its scale and squared length; unused without terms.
  View1<const std::uint8_t> live;  ///< Rows marked 0 are left out.
  Kernel kernel;
};

struct Queries {
  View2<const float> vectors;
  View2<const double> terms;
};

/// Throws std::invalid_argument unless the queries can be scored against the collection.
void check_shapes(const Collection& collection, const Queries& queries);

class Scorer {
 public:
  /// The shapes have been checked, and both arguments' arrays outlive this object.
  Scorer(const Collection& collection, const Queries& queries);
  Scorer(const Scorer&) = delete;

  Index stride() const { return vectors_.stride(); }

  /// Leaves the score of rows[i] for query j in scores[i * stride() + j], for up to kBlockRows rows.
  void score(View1<const Index> rows, std::vector<float>& scores) const;

 private:
  void apply_kernel(View1<float> products, float row_length) const;
  void score_precisely(View1<const Index> rows, float* scores) const;

  const Collection collection_;
  const Queries queries_;
  RowProducts vectors_;
  std::vector<float> query_terms_, query_lengths_;
  std::optional<RowProducts> terms_;
};

}  // namespace slempose
