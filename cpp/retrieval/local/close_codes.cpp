#include "retrieval/local/close_codes.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "retrieval/local/signs.hpp"

namespace slempose {
namespace {

constexpr Index kOrders = 4, kNeighbours = 2;

}  // namespace

std::vector<std::array<Index, 2>> close_codes(View1<const std::uint16_t> groups,
                                              View2<const std::uint8_t> codes, int most_distance) {
  const Index count = groups.size();
  require(codes.shape == std::array{count, kCodeBytes}, "each row needs a group and a code of 16 bytes");
  std::vector<std::array<Index, 2>> pairs;
  std::vector<std::pair<std::uint64_t, Index>> sorted(count);
  for (Index order = 0; order < kOrders; ++order) {
    poll_interrupt();
    for (Index row = 0; row < count; ++row) {
      sorted[row] = {std::uint64_t{groups[row]} << 32 | load<std::uint32_t>(&codes(row, 4 * order)), row};
    }
    std::sort(sorted.begin(), sorted.end());
    for (Index place = 0; place < count; ++place) {
      for (Index next = place + 1; next < std::min(count, place + 1 + kNeighbours); ++next) {
        const auto [a, b] = std::minmax(sorted[place].second, sorted[next].second);
        if (groups[a] == groups[b] && hamming_distance(codes[a].data, codes[b].data) <= most_distance) {
          pairs.push_back({a, b});
        }
      }
    }
  }
  std::sort(pairs.begin(), pairs.end());
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  return pairs;
}

}  // namespace slempose
