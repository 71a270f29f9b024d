#include "inference/mode_chains.hpp"

#include <algorithm>
#include <vector>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "features/window_responses.hpp"

namespace slempose {
namespace {

constexpr int kMaxDilation = 16;

struct AxisSpring {
  float stiffness, rest;

  float cost(Index offset) const {
    const float stretch = static_cast<float>(offset) - rest;
    return stiffness * stretch * stretch;
  }
  AxisSpring reversed() const { return {stiffness, -rest}; }
};

/// Scores on a window, with rows padded to whole vectors.
struct Grid {
  Grid(Window area, float fill)
      : window(area),
        stride((area.cols + kMaxLanes - 1) / kMaxLanes * kMaxLanes),
        values(area.rows * stride, fill) {}

  float& operator()(Index row, Index col) { return values[row * stride + col]; }
  const float& operator()(Index row, Index col) const { return values[row * stride + col]; }
  void add(const Grid& other) {
    for (std::size_t k = 0; k < values.size(); ++k) values[k] += other.values[k];
  }

  Window window;
  Index stride;
  std::vector<float> values;
};

/// On each cell t of `to`: the maximum over the cells s of `from` of from(s) - springs(s - t).
Grid message(const Grid& from, Window to, AxisSpring x, AxisSpring y) {
  const Window source = from.window;
  Grid result(to, 0), x_costs({0, 0, to.cols, source.cols}, 0);
  std::vector<float> line(from.stride);
  for (Index s = 0; s < source.cols; ++s) {
    for (Index t = 0; t < to.cols; ++t) x_costs(s, t) = x.cost(source.left + s - to.left - t);
  }
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    for (Index row = 0; row < to.rows; ++row) {
      for (Index col = 0; col < source.cols; col += lanes) {
        V best = broadcast<V>(kForbidden);
        for (Index s = 0; s < source.rows; ++s) {
          best = maximum(best, load<V>(&from(s, col)) - y.cost(source.top + s - to.top - row));
        }
        store(&line[col], best);
      }
      for (Index col = 0; col < to.cols; col += lanes) {
        V best = broadcast<V>(kForbidden);
        for (Index s = 0; s < source.cols; ++s) best = maximum(best, line[s] - load<V>(&x_costs(s, col)));
        store(&result(row, col), best);
      }
    }
  });
  return result;
}

/// The cell (x, y) of `grid` that is best once springs tie it to the cell `origin` of the map.
std::array<Index, 2> best_cell(const Grid& grid, std::array<Index, 2> origin, AxisSpring x, AxisSpring y) {
  const Window window = grid.window;
  std::array<Index, 2> cell{};
  float best = kForbidden;
  for (Index row = 0; row < window.rows; ++row) {
    const float y_cost = y.cost(window.top + row - origin[1]);
    for (Index col = 0; col < window.cols; ++col) {
      const float score = grid(row, col) - y_cost - x.cost(window.left + col - origin[0]);
      if (score > best) best = score, cell = {col, row};
    }
  }
  return cell;
}

float parabola_peak(float before, float at, float after) {
  const float peak = (after - before) / (2 * (2 * at - before - after));
  return peak == peak ? std::clamp(peak, -0.5f, 0.5f) : 0;
}

class ModeSearch {
 public:
  ModeSearch(const ModeChains& chains, Index mode) : chains_(chains), mode_(mode) {}

  void score_parts(const std::vector<PaddedMap>& maps, const View3<const float>* bonus) {
    for (Index part = 0; part < chains_.windows.shape[1]; ++part) {
      const auto given = chains_.windows[mode_][part];
      const Window window{given[0], given[1], given[2], given[3]};
      const AxisSpring x = spring(part, kAnchor, 0), y = spring(part, kAnchor, 1);
      Grid& scores = parts_.emplace_back(window, 0.0f);
      for (Index row = 0; row < window.rows; ++row) {
        for (Index col = 0; col < window.cols; ++col) {
          scores(row, col) = (bonus ? (*bonus)(part, window.top + row, window.left + col) : 0) -
                             x.cost(window.left + col) - y.cost(window.top + row);
        }
      }
    }
    for (Index t = 0; t < chains_.templates.shape[0]; ++t) {
      Grid& scores = parts_[chains_.templates(t, 0)];
      maps[chains_.templates(t, 1)].add_responses(chains_.filters[mode_][t].data, scores.window,
                                                  scores.values.data(), scores.stride);
    }
  }

  float decode(View2<std::int32_t> cells, View2<float> shifts) {
    const Index count = static_cast<Index>(parts_.size());
    std::vector<Grid> upward = parts_;
    for (Index part = count - 1; part > 0; --part) {
      upward[part - 1].add(
          message(upward[part], parts_[part - 1].window, spring(part, kLink, 0), spring(part, kLink, 1)));
    }
    const auto root = best_cell(upward[0], {}, {}, {});
    report(upward[0], root, cells[0], shifts[0]);
    for (Index part = 1; part < count; ++part) {
      const AxisSpring x = spring(part, kLink, 0), y = spring(part, kLink, 1);
      const auto cell = best_cell(upward[part], {cells(part - 1, 0), cells(part - 1, 1)}, x, y);
      const Grid downward = message(parts_[part - 1], parts_[part].window, x.reversed(), y.reversed());
      parts_[part].add(downward);
      upward[part].add(downward);
      report(upward[part], cell, cells[part], shifts[part]);
    }
    return upward[0](root[1], root[0]);
  }

 private:
  enum Kind { kAnchor, kLink };

  AxisSpring spring(Index part, Kind kind, int axis) const {
    return {chains_.stiffness(mode_, part, kind, axis), chains_.rest(mode_, part, kind, axis)};
  }

  static void report(const Grid& marginals, std::array<Index, 2> at, View1<std::int32_t> cell,
                     View1<float> shift) {
    const auto [col, row] = at;
    const Window window = marginals.window;
    cell[0] = static_cast<std::int32_t>(window.left + col);
    cell[1] = static_cast<std::int32_t>(window.top + row);
    const float* top = &marginals(row, col);
    shift[0] = 0 < col && col + 1 < window.cols ? parabola_peak(top[-1], *top, top[1]) : 0;
    shift[1] = 0 < row && row + 1 < window.rows
                   ? parabola_peak(top[-marginals.stride], *top, top[marginals.stride])
                   : 0;
  }

  const ModeChains& chains_;
  Index mode_;
  std::vector<Grid> parts_;
};

void check_templates(View2<const std::int32_t> templates, View1<const std::int32_t> dilations, Index parts,
                     Index maps) {
  require(templates.shape[1] == 2 && dilations.shape[0] == maps,
          "each template needs a part and a map, and each map a dilation");
  require(all_within(dilations, 1, kMaxDilation + 1), "a dilation is out of range");
  for (Index t = 0; t < templates.shape[0]; ++t) {
    require(0 <= templates(t, 0) && templates(t, 0) < parts && 0 <= templates(t, 1) && templates(t, 1) < maps,
            "a template names a part or a map that does not exist");
  }
}

void check(const ModeChains& chains, View<const float, 5> maps, View1<const std::int32_t> modes,
           View4<const float> bonus) {
  const auto [levels, map_count, rows, cols, channels] = maps.shape;
  const Index count = chains.windows.shape[0], parts = chains.windows.shape[1],
              side = chains.filters.shape[2];
  require(parts > 0 && chains.windows.shape[2] == 4, "each part needs a window of four numbers");
  check_templates(chains.templates, chains.dilations, parts, map_count);
  require(chains.filters.shape == std::array{count, chains.templates.shape[0], side, side, channels},
          "the filters do not fit the modes, the templates or the channels");
  require(chains.stiffness.shape == std::array<Index, 4>{count, parts, 2, 2} &&
              chains.rest.shape == chains.stiffness.shape,
          "each part needs an anchor and a link on both axes");
  require(bonus.shape[0] == 0 || bonus.shape == std::array{levels, parts, rows, cols},
          "the bonus does not fit the maps");
  require(all_within(modes, 0, count), "there is no such mode");
  for (auto mode : modes) {
    for (Index part = 0; part < parts; ++part) {
      const auto window = chains.windows[mode][part];
      require(window[0] >= 0 && window[1] >= 0 && window[2] > 0 && window[3] > 0 &&
                  window[2] <= cols - window[0] && window[3] <= rows - window[1],
              "a window is empty or leaves the map");
    }
  }
}

}  // namespace

void best_layouts(const ModeChains& chains, View<const float, 5> maps, View1<const std::int32_t> modes,
                  View4<const float> bonus, ChainLayouts out) {
  check(chains, maps, modes, bonus);
  parallel_for(maps.shape[0], [&](Index level) {
    std::vector<PaddedMap> padded;
    for (Index map = 0; map < maps.shape[1]; ++map) {
      padded.emplace_back(maps[level][map], chains.filters.shape[2], chains.dilations[map]);
    }
    const bool has_bonus = bonus.shape[0] > 0;
    const auto level_bonus = has_bonus ? bonus[level] : View3<const float>{};
    for (Index k = 0; k < modes.shape[0]; ++k) {
      ModeSearch search(chains, modes[k]);
      search.score_parts(padded, has_bonus ? &level_bonus : nullptr);
      out.scores(level, k) = search.decode(out.cells[level][k], out.shifts[level][k]);
    }
  });
}

void layout_patches(View2<const std::int32_t> templates, View1<const std::int32_t> dilations,
                    View4<const float> maps, View2<const std::int32_t> cells, View4<float> patches) {
  require(cells.shape[1] == 2, "a cell is an x and a y");
  check_templates(templates, dilations, cells.shape[0], maps.shape[0]);
  for (Index t = 0; t < templates.shape[0]; ++t) {
    const Index part = templates(t, 0), map = templates(t, 1);
    copy_patch(maps[map], cells(part, 0), cells(part, 1), dilations[map], patches[t]);
  }
}

}  // namespace slempose
