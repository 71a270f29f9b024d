// A branch is the set of poses whose first parts, from the root down, lie in given regions. Once its best
// pose is listed, or found too near a listed one, the rest of it is split by the first part that leaves that
// pose's neighbourhood. Max-marginals bound each branch, so that most are never solved.
#include "inference/k_best.hpp"

#include <algorithm>
#include <deque>
#include <queue>
#include <tuple>

#include "inference/regions.hpp"

namespace slempose {
namespace {

constexpr Index kTile = 8;

/// A region of one part, and the highest max-marginal in it.
struct Bounded {
  Region region;
  float ceiling;
};

struct Branch {
  enum Stage { kOpen, kClosed, kSolved };

  float bound;
  Stage stage;
  std::vector<const Bounded*> regions;
  /// While it is open, one more part lies outside `hole`, in one of its tiles from `next_tile` on.
  Box hole{};
  std::size_t next_tile = 0;
  std::vector<DenseState> states{};  ///< Once it is solved.

  bool operator<(const Branch& other) const {
    return std::tie(bound, stage) < std::tie(other.bound, other.stage);
  }
};

class Search {
 public:
  Search(const DenseModel& model, View4<const float> max_marginals, Index radius)
      : model_(model),
        max_marginals_(max_marginals),
        grid_{{}, max_marginals[0].shape},
        radius_(radius),
        solver_(model) {
    for (int part : model.tree.order()) tiles_.push_back(best_tiles_first(max_marginals[part]));
  }

  std::vector<DensePose> run(const DensePose& best, Index k) {
    std::vector<DensePose> poses{best};
    split({std::numeric_limits<float>::max(), Branch::kSolved, {}}, best.states);
    while (static_cast<Index>(poses.size()) < k && !queue_.empty()) {
      poll_interrupt();
      Branch branch = queue_.top();
      queue_.pop();
      if (branch.stage == Branch::kOpen) {
        close_next_tile(std::move(branch));
      } else if (branch.stage == Branch::kClosed) {
        solve(std::move(branch));
      } else {
        solver_.complete(branch.states, branch.regions.size());
        const auto is_near = [&](const DensePose& pose) { return are_near(pose.states, branch.states); };
        const auto rival = radius_ > 0 ? std::find_if(poses.begin(), poses.end(), is_near) : poses.end();
        split(branch, rival == poses.end() ? branch.states : rival->states);
        if (rival == poses.end()) poses.push_back({model_.score(branch.states), branch.states});
      }
    }
    // Rounding may have exchanged poses that all but tie.
    std::stable_sort(poses.begin() + 1, poses.end(), [](auto& a, auto& b) { return a.score > b.score; });
    return poses;
  }

 private:
  struct Tile {
    float ceiling;
    Index row, column;
  };

  static std::vector<Tile> best_tiles_first(View3<const float> values) {
    const auto [types, rows, columns] = values.shape;
    std::vector<Tile> tiles;
    std::vector<float> by_column(columns);
    for (Index top = 0; top < rows; top += kTile) {
      std::fill(by_column.begin(), by_column.end(), kForbidden);
      for (Index type = 0; type < types; ++type) {
        for (Index row = top; row < std::min(rows, top + kTile); ++row) {
          const float* line = &values(type, row, 0);
          for (Index x = 0; x < columns; ++x) by_column[x] = std::max(by_column[x], line[x]);
        }
      }
      for (Index left = 0; left < columns; left += kTile)
        tiles.push_back({highest({&by_column[left], {std::min(kTile, columns - left)}}), top, left});
    }
    std::stable_sort(tiles.begin(), tiles.end(), [](auto& a, auto& b) { return a.ceiling > b.ceiling; });
    return tiles;
  }

  /// The states that do not count as different from this one.
  Box neighbourhood(DenseState state) const {
    const auto [type, row, column] = state;
    if (radius_ == 0) return {{type, row, column}, {type + 1, row + 1, column + 1}};
    return {{0, row + 1 - radius_, column + 1 - radius_}, {grid_.end[0], row + radius_, column + radius_}};
  }

  bool are_near(const std::vector<DenseState>& first, const std::vector<DenseState>& second) const {
    return std::equal(first.begin(), first.end(), second.begin(),
                      [&](DenseState a, DenseState b) { return neighbourhood(a).contains(b); });
  }

  const Bounded* bounded(std::size_t position, Region region) {
    const float ceiling = Patch(region, max_marginals_[model_.tree.order()[position]]).best();
    return &regions_.emplace_back(Bounded{std::move(region), ceiling});
  }

  void push(Branch branch) {
    for (const Bounded* each : branch.regions) branch.bound = std::min(branch.bound, each->ceiling);
    if (branch.stage == Branch::kOpen) {
      const std::vector<Tile>& tiles = tiles_[branch.regions.size()];
      if (branch.next_tile == tiles.size()) return;
      branch.bound = std::min(branch.bound, tiles[branch.next_tile].ceiling);
    }
    if (branch.bound > kForbidden) queue_.push(std::move(branch));
  }

  /// Queues what is left of a branch without the poses near `pose`.
  void split(const Branch& branch, const std::vector<DenseState>& pose) {
    std::vector<const Bounded*> regions = branch.regions;
    for (std::size_t i = 0; i < pose.size(); ++i) {
      const Box near = neighbourhood(pose[model_.tree.order()[i]]);
      if (i == regions.size()) {
        push({branch.bound, Branch::kOpen, regions, near});
        regions.push_back(bounded(i, {near.within(grid_), {}}));
        continue;
      }
      const Region& whole = regions[i]->region;
      const Box inside = near.within(whole.window);
      if (inside.first == whole.window.first && inside.end == whole.window.end) continue;
      Region outside = whole;
      outside.holes.push_back(near);
      regions[i] = bounded(i, std::move(outside));
      push({branch.bound, Branch::kClosed, regions});
      regions[i] = bounded(i, {inside, whole.holes});
    }
  }

  void close_next_tile(Branch open) {
    const std::size_t position = open.regions.size();
    const Tile& tile = tiles_[position][open.next_tile++];
    const Box window{{0, tile.row, tile.column}, {grid_.end[0], tile.row + kTile, tile.column + kTile}};
    Branch closed{open.bound, Branch::kClosed, open.regions};
    closed.regions.push_back(bounded(position, {window.within(grid_), {open.hole}}));
    push(std::move(closed));
    push(std::move(open));
  }

  void solve(Branch branch) {
    std::vector<const Region*> regions;
    for (const Bounded* each : branch.regions) regions.push_back(&each->region);
    auto [score, states] = solver_.solve(regions);
    branch.stage = Branch::kSolved, branch.bound = score, branch.states = std::move(states);
    if (score > kForbidden) queue_.push(std::move(branch));
  }

  const DenseModel& model_;
  const View4<const float> max_marginals_;
  const Box grid_;
  const Index radius_;
  ConfinedSolver solver_;
  std::vector<std::vector<Tile>> tiles_;  ///< By position in the tree's order.
  std::deque<Bounded> regions_;           ///< Shared among the branches.
  std::priority_queue<Branch> queue_;
};

}  // namespace

std::vector<DensePose> k_best(const DenseModel& model, Index k, Index radius) {
  require(k >= 1 && radius >= 0 && radius <= INT32_MAX, "k must be 1 or more, and the radius 0 or more");
  const auto values = aligned_array<float>(model.scores.size());
  const View4<float> max_marginals{values.get(), model.scores.shape};
  const DensePose best = max_product(model, max_marginals).pose;
  if (best.states.empty()) return {};
  return Search(model, max_marginals, radius).run(best, k);
}

}  // namespace slempose
