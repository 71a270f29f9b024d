#include "features/contours.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>

#include "base/checks.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

using Point = std::complex<float>;
using Path = std::vector<Point>;

constexpr float kStraightCosine = 0.7071f;
constexpr Index kDirectionSpan = 8, kSmoothingSpan = 2, kTangentSpan = 4;
constexpr float kToleranceCosines[kSupportTolerances] = {0.9848f, 0.9397f, 0.8660f};

/// The paths between junctions, and the closed loops, along the cracks between pixels of different segments.
std::vector<Path> borders(View2<const std::int32_t> segments) {
  const Index height = segments.shape[0], width = segments.shape[1], stride = width + 1;
  // For each pixel corner, one bit for each crack that leaves it: right, down, left, up.
  std::vector<std::uint8_t> cracks((height + 1) * stride);
  const Index steps[4] = {1, stride, -1, -stride};
  const auto toggle = [&](Index corner, int way) {
    cracks[corner] ^= 1 << way, cracks[corner + steps[way]] ^= 1 << (way ^ 2);
  };
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) {
      if (y > 0 && segments(y, x) != segments(y - 1, x)) toggle(y * stride + x, 0);
      if (x > 0 && segments(y, x) != segments(y, x - 1)) toggle(y * stride + x, 1);
    }
  }
  std::vector<bool> is_end;
  for (std::uint8_t bits : cracks) is_end.push_back(__builtin_popcount(bits) != 2);
  const auto place = [&](Index corner) {
    return Point(static_cast<float>(corner % stride) - 0.5f, static_cast<float>(corner / stride) - 0.5f);
  };
  std::vector<Path> paths;
  for (bool loops : {false, true}) {
    for (Index start = 0; start < static_cast<Index>(cracks.size()); ++start) {
      while (cracks[start] && (loops || is_end[start])) {
        Path& path = paths.emplace_back(1, place(start));
        Index corner = start;
        do {
          const int way = __builtin_ctz(cracks[corner]);
          toggle(corner, way);
          path.push_back(place(corner += steps[way]));
        } while (cracks[corner] && !is_end[corner]);
      }
    }
  }
  return paths;
}

Point unit(Point vector) { return vector / std::max(std::abs(vector), 1e-6f); }

/// For end e (2 * path, plus 1 for its last point), the end that continues it, or -1.
std::vector<Index> continuations(const std::vector<Path>& paths) {
  std::vector<Point> directions;
  std::map<std::pair<float, float>, std::vector<Index>> junctions;
  for (const Path& path : paths) {
    const Index span = std::min<Index>(kDirectionSpan, path.size() - 1);
    for (const auto& [end, inside] :
         {std::pair(path.front(), path[span]), {path.back(), path.rbegin()[span]}}) {
      junctions[{end.real(), end.imag()}].push_back(directions.size());
      directions.push_back(unit(inside - end));
    }
  }
  std::vector<Index> next(directions.size(), -1);
  for (const auto& junction : junctions) {
    // At most four ends meet, so there are at most two pairs; the straightest is joined first.
    for (int pair = 0; pair < 2; ++pair) {
      float best = kStraightCosine;
      Index first = -1, second = -1;
      for (Index a : junction.second) {
        for (Index b : junction.second) {
          const float straightness = -(directions[a] * std::conj(directions[b])).real();
          if (next[a] < 0 && next[b] < 0 && straightness > best) best = straightness, first = a, second = b;
        }
      }
      if (first >= 0) next[first] = second, next[second] = first;
    }
  }
  return next;
}

/// Smooths away the staircase, and takes evenly spaced points.
Contour resampled(const Path& path, float spacing) {
  const Index last = path.size() - 1;
  Path smooth(path.size());
  for (Index i = 0; i <= last; ++i) {
    const Index span = std::min({kSmoothingSpan, i, last - i});
    for (Index j = i - span; j <= i + span; ++j) smooth[i] += path[j] / static_cast<float>(2 * span + 1);
  }
  Contour contour;
  float travelled = spacing / 2;
  for (Index i = 1; i <= last; ++i) {
    travelled += std::abs(smooth[i] - smooth[i - 1]);
    if (travelled < spacing) continue;
    travelled -= spacing;
    const Point tangent =
        unit(smooth[std::min(i + kTangentSpan, last)] - smooth[std::max<Index>(i - kTangentSpan, 0)]);
    contour.push_back({smooth[i].real(), smooth[i].imag(), tangent.real(), tangent.imag()});
  }
  return contour;
}

}  // namespace

std::vector<Contour> trace_contours(View2<const std::int32_t> segments, float spacing) {
  require(spacing >= 1, "contour points must be at least a pixel apart");
  const std::vector<Path> paths = borders(segments);
  const std::vector<Index> next = continuations(paths);
  std::vector<bool> used(paths.size());
  std::vector<Contour> contours;
  for (bool loops : {false, true}) {
    for (Index start = 0; start < static_cast<Index>(next.size()); ++start) {
      if (used[start / 2] || (!loops && next[start] >= 0)) continue;
      Path joined;
      for (Index end = start; end >= 0 && !used[end / 2]; end = next[end ^ 1]) {
        used[end / 2] = true;
        const Path& path = paths[end / 2];
        const Index shared = joined.empty() ? 0 : 1;
        if (end % 2) {
          joined.insert(joined.end(), path.rbegin() + shared, path.rend());
        } else {
          joined.insert(joined.end(), path.begin() + shared, path.end());
        }
      }
      contours.push_back(resampled(joined, spacing));
    }
  }
  std::stable_sort(contours.begin(), contours.end(),
                   [](const Contour& a, const Contour& b) { return a.size() > b.size(); });
  return contours;
}

void contour_support(View2<const float> points, View1<const std::int32_t> contour_of_point,
                     View3<const float> sticks, float near, float far, View3<std::uint8_t> support) {
  const Index count = points.shape[0], tracks = support.shape[1];
  require(points.shape[1] == 4 && contour_of_point.size() == count,
          "every point needs a tangent and a contour");
  require(
      sticks.shape == std::array<Index, 3>{support.shape[0], 2, 2} && support.shape[2] == kSupportTolerances,
      "sticks must be shaped (sticks, 2, 2)");
  require(all_within(contour_of_point, 0, tracks / 2), "unknown contour");
  std::vector<float> xs, ys, counts(tracks * kSupportTolerances);
  for (Index i = 0; i < count; ++i) xs.push_back(points(i, 0)), ys.push_back(points(i, 1));
  // Padded, since the few points inside are looked for eight at a time.
  std::vector<std::uint8_t> inside(count + 8);
  dispatch([&](auto) SLEMPOSE_INLINE {
    for (Index stick = 0; stick < sticks.shape[0]; ++stick) {
      const float x = sticks(stick, 0, 0), y = sticks(stick, 0, 1);
      const float length = std::max(1e-6f, std::hypot(sticks(stick, 1, 0) - x, sticks(stick, 1, 1) - y));
      const float ux = (sticks(stick, 1, 0) - x) / length, uy = (sticks(stick, 1, 1) - y) / length;
      const float low = std::min(near, far), high = std::max(near, far), *px = xs.data(), *py = ys.data();
      std::uint8_t* __restrict flags = inside.data();
      for (Index i = 0, end = count; i < end; ++i) {
        const float along = (px[i] - x) * ux + (py[i] - y) * uy, across = (px[i] - x) * uy - (py[i] - y) * ux;
        flags[i] = (along >= 0) & (along <= length) & (across >= low) & (across <= high);
      }
      std::fill(counts.begin(), counts.end(), 0.0f);
      for (Index first = 0; first < count; first += 8) {
        if (!load<std::uint64_t>(flags + first)) continue;
        for (Index i = first; i < first + 8; ++i) {
          if (!flags[i]) continue;
          const float cosine = points(i, 2) * ux + points(i, 3) * uy;
          float* track = &counts[(2 * contour_of_point[i] + (cosine < 0)) * kSupportTolerances];
          for (Index t = 0; t < kSupportTolerances; ++t) track[t] += std::abs(cosine) >= kToleranceCosines[t];
        }
      }
      std::transform(counts.begin(), counts.end(), support[stick].data, [&](float total) SLEMPOSE_INLINE {
        return static_cast<std::uint8_t>(minimum(255 * total / length, 255.0f));
      });
    }
  });
}

}  // namespace slempose
