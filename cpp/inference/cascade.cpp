#include "inference/cascade.hpp"

#include <algorithm>
#include <cmath>

#include "base/aligned.hpp"
#include "base/simd.hpp"
#include "inference/max_plus.hpp"

namespace slempose {
namespace {

constexpr Index kCoarsestSide = 10;

/// An array of (parts, types, rows, columns).
struct Volumes {
  explicit Volumes(std::array<Index, 4> shape)
      : values(aligned_array<float>(shape[0] * shape[1] * shape[2] * shape[3])), view{values.get(), shape} {}

  AlignedArray<float> values;
  View4<float> view;
};

/// The best of each two by two cells.
Volumes pooled(View4<const float> fine) {
  const Index rows = fine.shape[2], columns = fine.shape[3];
  Volumes coarse({fine.shape[0], fine.shape[1], (rows + 1) / 2, (columns + 1) / 2});
  float* out = coarse.view.data;
  for (const float* plane = fine.begin(); plane != fine.end(); plane += rows * columns) {
    for (Index row = 0; row < rows; row += 2, out += coarse.view.shape[3]) {
      const float *upper = plane + row * columns, *lower = row + 1 < rows ? upper + columns : upper;
      for (Index x = 0; x < columns / 2; ++x)
        out[x] = maximum(maximum(upper[2 * x], upper[2 * x + 1]), maximum(lower[2 * x], lower[2 * x + 1]));
      if (columns % 2) out[columns / 2] = maximum(upper[columns - 1], lower[columns - 1]);
    }
  }
  return coarse;
}

/// The cells of one axis that a level looks at: as many for every part, each from its own origin.
struct Extent {
  std::vector<Index> origins;
  Index length = 0;

  /// Adds a part, given which coarser cells hold a survivor.
  void cover(const std::vector<std::uint8_t>& live) {
    const Index first = std::find(live.begin(), live.end(), 1) - live.begin();
    const Index end = live.rend() - std::find(live.rbegin(), live.rend(), 1);
    origins.push_back(2 * first);
    length = std::max(length, padded_to_blocks(2 * (end - first)));
  }

  /// Not knowing where in their cells the two ends lie adds to a spring's variance.
  Spring coarsened(Spring spring, double stride, int part, int parent) const {
    const double looseness = 1.0 / spring.stiffness + (stride * stride - 1) / 3;
    const double rest = spring.rest / stride - (origins[part] - origins[parent]);
    return {static_cast<float>(stride * stride / looseness), static_cast<float>(std::clamp(rest, -1e6, 1e6))};
  }
};

/// One level's work, on windows around the states that the coarser level has kept.
class Level {
 public:
  Level(View4<const float> scores, const PrunedLevel& coarser)
      : scores_(scores), stride_(coarser.stride / 2), inherited_{coarser.survivors.data(), coarser.shape} {
    const auto [parts, types, rows, columns] = coarser.shape;
    for (Index part = 0; part < parts; ++part) {
      std::vector<std::uint8_t> anywhere(rows * columns), live_rows(rows), live_columns(columns);
      for (Index type = 0; type < types; ++type) {
        std::transform(anywhere.begin(), anywhere.end(), inherited_[part][type].data, anywhere.begin(),
                       std::bit_or<>());
      }
      for (Index row = 0; row < rows; ++row) {
        for (Index x = 0; x < columns; ++x) {
          if (anywhere[row * columns + x]) live_rows[row] = live_columns[x] = 1;
        }
      }
      down_.cover(live_rows), across_.cover(live_columns);
    }
    shape_ = {parts, types, down_.length, across_.length};
  }

  /// Adds this level to `result`, and leaves its best pose there.
  void run(const Tree& tree, std::vector<Edge> edges, const std::vector<double>& alphas,
           Cascade& result) const {
    for (int part = 0; part < tree.size(); ++part) {
      if (part == tree.root()) continue;
      for (Spring& x : edges[part].x) x = across_.coarsened(x, stride_, part, tree.parent(part));
      for (Spring& y : edges[part].y) y = down_.coarsened(y, stride_, part, tree.parent(part));
    }
    const Volumes scores = surviving_scores(), max_marginals(shape_);
    result.pose = max_product({scores.view, tree, std::move(edges)}, max_marginals.view).pose;
    if (result.pose.states.empty()) return;

    std::vector<std::uint8_t> in_windows(scores.view.size()), survivors(scores_.size());
    const View4<std::uint8_t> kept{in_windows.data(), shape_}, whole{survivors.data(), scores_.shape};
    for (int part = 0; part < tree.size(); ++part) {
      prune({max_marginals.view[part].data, {kept[0].size()}}, alphas[part],
            {kept[part].data, {kept[0].size()}});
      DenseState& best = result.pose.states[part];
      kept(part, best.type, best.row, best.column) = 1;  // Rounding must not break up the best pose.
      best.row += down_.origins[part], best.column += across_.origins[part];
    }
    for_each_row([&](Index part, Index type, Index row, Index top, Index left, Index count) {
      std::copy_n(&kept(part, type, row, 0), count, &whole(part, type, top + row, left));
    });
    result.levels.push_back({stride_, scores_.shape, std::move(survivors)});
  }

 private:
  /// Visits the windows' rows, as far as they lie on the grid.
  template <class Visit>
  void for_each_row(Visit visit) const {
    for (Index part = 0; part < shape_[0]; ++part) {
      const Index top = down_.origins[part], left = across_.origins[part];
      for (Index type = 0; type < shape_[1]; ++type) {
        for (Index row = 0; row < std::min(shape_[2], scores_.shape[2] - top); ++row)
          visit(part, type, row, top, left, std::min(shape_[3], scores_.shape[3] - left));
      }
    }
  }

  Volumes surviving_scores() const {
    Volumes windows(shape_);
    std::fill(windows.view.begin(), windows.view.end(), kForbidden);
    for_each_row([&](Index part, Index type, Index row, Index top, Index left, Index count) {
      const std::uint8_t* live = &inherited_(part, type, (top + row) / 2, left / 2);
      const float* in = &scores_(part, type, top + row, left);
      float* out = &windows.view(part, type, row, 0);
      for (Index x = 0; x < count; ++x) {
        if (live[x / 2]) out[x] = in[x];
      }
    });
    return windows;
  }

  const View4<const float> scores_;
  const Index stride_;
  const View4<const std::uint8_t> inherited_;
  Extent down_, across_;
  std::array<Index, 4> shape_;
};

}  // namespace

void prune(View1<const float> max_marginals, double alpha, View1<std::uint8_t> kept) {
  require(kept.shape == max_marginals.shape && alpha <= 1, "alpha must be at most 1");
  const float best = highest(max_marginals);
  dispatch([&](auto) SLEMPOSE_INLINE {
    const float* __restrict values = max_marginals.data;
    std::uint8_t* __restrict mask = kept.data;
    const Index count = kept.size();
    double sums[kMaxLanes] = {}, counts[kMaxLanes] = {}, sum = 0, live = 0;
    const auto add = [&](int lane, float value) SLEMPOSE_INLINE {
      sums[lane] += value > kForbidden ? double{value} - best : 0.0;
      counts[lane] += value > kForbidden ? 1.0 : 0.0;
    };
    Index i = 0;
    for (; i + kMaxLanes <= count; i += kMaxLanes) {
      for (int lane = 0; lane < kMaxLanes; ++lane) add(lane, values[i + lane]);
    }
    for (; i < count; ++i) add(0, values[i]);
    for (int lane = 0; lane < kMaxLanes; ++lane) sum += sums[lane], live += counts[lane];
    const double least = (1 - alpha) * sum / std::max(live, 1.0);
    for (i = 0; i < count; ++i) mask[i] = (values[i] > kForbidden) & (double{values[i]} - best >= least);
  });
}

Cascade cascade(View4<const float> scores, const Tree& tree, const std::vector<Edge>& edges,
                const std::vector<double>& alphas) {
  const DenseModel model(scores, tree, edges);
  require(static_cast<int>(alphas.size()) == tree.size(), "every part needs an alpha");
  std::vector<Volumes> pyramid;
  const auto coarsest = [&]() -> View4<const float> {
    return pyramid.empty() ? scores : pyramid.back().view;
  };
  while (std::max(coarsest().shape[2], coarsest().shape[3]) > kCoarsestSide)
    pyramid.push_back(pooled(coarsest()));

  const auto [parts, types, rows, columns] = coarsest().shape;
  PrunedLevel everything{Index{2} << pyramid.size(), {parts, types, (rows + 1) / 2, (columns + 1) / 2}, {}};
  everything.survivors.assign(parts * types * everything.shape[2] * everything.shape[3], 1);
  Cascade result;
  for (;; pyramid.pop_back()) {
    Level(coarsest(), result.levels.empty() ? everything : result.levels.back())
        .run(tree, edges, alphas, result);
    if (result.pose.states.empty()) return {};
    if (pyramid.empty()) break;
  }
  result.pose.score = model.score(result.pose.states);
  return result;
}

}  // namespace slempose
