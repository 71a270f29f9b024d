// Products of a few stored rows with every query: the arithmetic under top-k search.
// Equal rows get equal results wherever they lie, which BLAS does not promise, so ties are real ties.
#pragma once

#include <vector>

#include "base/view.hpp"

namespace slempose {

enum class Precision { kHalf, kSingle, kDouble };

/// A row-major matrix of IEEE floats, usually a mapped file.
struct StoredRows {
  const void* data = nullptr;
  Index count = 0, width = 0;
  Precision precision = Precision::kSingle;
};

/// Copies a row in half or single precision to `target`.
void read_row(const StoredRows& stored, Index row, float* target);

/// What is summed over the columns.
enum class Pairing { kProduct, kMinimum };

/// The most rows that one call takes; a part of them this tall stays in the second-level cache.
inline constexpr Index kBlockRows = 96;

/// Up to this many queries, a scan waits for memory. More are multiplied in panels, which rounds differently.
inline constexpr Index kFewQueries = 7, kPanel = 16;

/// For a few queries, a call reads its rows as this many runs side by side.
inline constexpr Index kStreams = 2;

class RowProducts {
 public:
  /// Copies the queries into the layout that suits their number. They must outlive this object.
  /// The stored rows are in half or single precision.
  RowProducts(View2<const float> queries, StoredRows stored, Pairing pairing);

  /// The distance between rows of the result: the number of queries, padded.
  Index stride() const { return stride_; }

  /// Writes the result for rows[i] and query j to out[i * stride() + j]. `out` has room for kBlockRows
  /// rows, whatever their number. The caller has checked the row numbers.
  void compute(View1<const Index> rows, float* out) const;

 private:
  template <Pairing kPairing, class T>
  void stream(const T* data, View1<const Index> rows, float* out) const;
  template <Pairing kPairing, class T>
  void multiply(const T* data, View1<const Index> rows, float* out) const;

  View2<const float> queries_;
  StoredRows stored_;
  Pairing pairing_;
  Index stride_;
  std::vector<float> panels_;
};

}  // namespace slempose
