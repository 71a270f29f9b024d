// Tests of whole arrays, for `require`.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/view.hpp"

namespace slempose {

template <class Values>
bool all_finite(const Values& values) {
  return std::all_of(values.begin(), values.end(), [](auto value) { return std::isfinite(value); });
}

/// True if every index is at least `first` and below `end`.
template <class Indices>
bool all_within(const Indices& indices, Index first, Index end) {
  return std::all_of(indices.begin(), indices.end(),
                     [=](Index index) { return first <= index && index < end; });
}

}  // namespace slempose
