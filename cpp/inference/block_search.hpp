// The distance transform by vectorised branch and bound.
//
// Along a line, a later parent's best child is never an earlier one. So each block of 8 parents starts at the
// previous block's best child, and tries groups of 4 children until a bound shows that no later one can help
// its last parent, and hence any. That holds for every spring, pruned cells included. Neighbouring lines
// share a vector, and all try what any needs. On grids of image size that is several times faster
// than lower envelopes. Its worst case is quadratic per line, so envelopes take over where it is slow.
#pragma once

#include <cstdint>

#include "base/aligned.hpp"
#include "inference/spring.hpp"

namespace slempose {

inline constexpr Index kSearchBlock = 8, kSearchBand = 2 * kSearchBlock;

constexpr Index padded_to_blocks(Index length) {
  return (length + kSearchBlock - 1) / kSearchBlock * kSearchBlock;
}

/// Transforms bands of one or two blocks of columns, whose rows lie `stride` apart. Ties go to the lowest
/// row.
class ColumnSearch {
 public:
  /// The length of a column must be a multiple of kSearchBlock: pad the scores with -inf.
  ColumnSearch(Spring spring, Index length);

  /// Writes each column's result as a row of `best`, and the children's rows likewise.
  void to_rows(const float* band, Index count, Index stride, float* best, std::int32_t* source);
  /// The same into bands of their own, (length, kSearchBand).
  void to_band(const float* band, Index count, Index stride, float* best, std::int32_t* source);
  /// All of a plane's columns, as rows and without their argmax. Meanwhile it fetches a plane at `wanted`.
  void to_rows(View2<const float> plane, float* best, const float* wanted);

 private:
  template <class Output>
  void transform(const float* columns, Index count, Index stride, Output output);
  template <int Lanes, class Output>
  Index search(const float* strip, Index stride, Index column, Output& output);

  const Spring spring_;
  const Index length_;
  bool is_slow_ = false;
  AlignedArray<float> storage_;
  float* by_offset_;  ///< The spring's scores, which are minus its penalties.
  float* most_in_;    ///< Its best with any child of a group.
  float* most_from_;  ///< Its best with any child of that group or a later one.
};

/// As distance_transform, without the argmax. Both sides must be multiples of kSearchBlock.
/// `best` may be `scores` itself.
void block_search(View2<const float> scores, Spring x, Spring y, View2<float> best);

}  // namespace slempose
