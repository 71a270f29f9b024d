// Pairs of nearly equal codes, without comparing all pairs: codes that agree in their first bits lie side by
// side once they are sorted. Charikar, STOC 2002.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/view.hpp"

namespace slempose {

/// Sorts the rows of `codes`, (count, 16), by their group and by each quarter of the code in turn, read as a
/// little-endian number, with ties to the lowest row. In each of the four orders, a row is compared with the
/// next two of its group. Returns the distinct pairs of rows that differ in at most `most_distance` bits,
/// sorted, with the lower row first. The cost is O(count log count), however many codes are equal.
std::vector<std::array<Index, 2>> close_codes(View1<const std::uint16_t> groups,
                                              View2<const std::uint8_t> codes, int most_distance);

}  // namespace slempose
