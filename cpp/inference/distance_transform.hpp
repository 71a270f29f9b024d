// Generalised distance transforms: the max-product message across one spring.
// Felzenszwalb and Huttenlocher, Theory of Computing 8, 2012.
#pragma once

#include <cstdint>

#include "inference/spring.hpp"

namespace slempose {

/// For each parent cell, maximises child score minus both penalties, in linear time.
/// `best` receives the maximum and `source` the row-major index of the child cell.
/// Ties go to the lowest index. A score of -inf marks a pruned cell; if all are
/// pruned, `best` is -inf and `source` is -1.
void distance_transform(View2<const float> scores, Spring x, Spring y, View2<float> best,
                        View2<std::int32_t> source);

}  // namespace slempose
