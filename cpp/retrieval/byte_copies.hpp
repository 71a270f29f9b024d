// Eight-bit copies of stored rows, which dismiss most rows of an exact search at a quarter of the memory
// traffic.
//
// A row is y = b + r and a query x = c + q, where b and c are small whole numbers times a scale. Then
//
//   x . y = c . b + q . b + x . r  <=  c . b + |q| |b| + |x| |r|
//
// by Cauchy and Schwarz, and c . b is exact in integers. |r| is widened to cover all rounding, that of the
// floating-point scan included. So a row whose bound is below a score cannot reach that score.
#pragma once

#include <cstdint>
#include <vector>

#include "retrieval/row_products.hpp"

namespace slempose {

/// Copies lie in tiles of this many rows. They are never stored, so their layout may change.
inline constexpr Index kByteTileRows = 16;

/// Sums over wider rows could overflow.
inline constexpr Index kMaxByteWidth = 1 << 16;

Index byte_tile_size(Index width);

/// Fills `tiles`, (count, byte_tile_size), from the leading count * kByteTileRows rows.
void make_byte_copies(const StoredRows& stored, View2<std::uint8_t> tiles);

/// Upper bounds on the products of some queries with the copied rows.
class ByteFilter {
 public:
  ByteFilter(View2<const float> queries, View2<const std::uint8_t> tiles);

  /// Bit i is clear only if row i of the tile scores below thresholds[j] for every query j.
  unsigned may_reach(Index tile, const float* thresholds) const;

  /// The terms of one query's bound.
  struct Query {
    float scale, error, length;
    std::int32_t offset;  ///< What the rows' unsigned bytes add to the sum.
  };

 private:
  View2<const std::uint8_t> tiles_;
  Index depth_;
  std::vector<std::int8_t> bytes_;
  std::vector<Query> queries_;
};

}  // namespace slempose
