#include "inference/limb_cascade.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr int kScoreBins = 21, kMostPlaceBins = 20, kMostOffsetBins = 30;
constexpr int kLargestSide = 1 << 10;
enum Table { kScore, kAngle, kPlace, kOffset, kAngles };

bool are_sides(const Triple& sides) { return all_within(sides, 1, kLargestSide + 1); }

float best_covered(const Triple& state, const Triple& covered, View3<const float> map, int top, int left) {
  const Index origin[3] = {0, top, left};
  Index low[3], high[3];
  for (int axis = 0; axis < 3; ++axis) {
    const Index first = Index{state[axis]} * covered[axis] - origin[axis];
    low[axis] = std::max<Index>(first, 0);
    high[axis] = std::min(first + covered[axis], map.shape[axis]);
  }
  float best = kForbidden;
  for (Index angle = low[0]; angle < high[0]; ++angle) {
    for (Index row = low[1]; row < high[1]; ++row) {
      for (Index column = low[2]; column < high[2]; ++column) best = std::max(best, map(angle, row, column));
    }
  }
  return best;
}

}  // namespace

ScoredStates refine_states(View2<const std::int32_t> states, Triple split, Triple covered,
                           View3<const float> map, int top, int left) {
  require(states.shape[1] == 3 && are_sides(split) && are_sides(covered), "the levels' sizes are wrong");
  require(all_within(states, 0, kLargestSide), "a state is outside the grid");
  ScoredStates refined;
  for (Index i = 0; i < states.shape[0]; ++i) {
    for (int piece = 0; piece < split[0] * split[1] * split[2]; ++piece) {
      const Triple state{states(i, 0) * split[0] + piece / (split[1] * split[2]),
                         states(i, 1) * split[1] + piece / split[2] % split[1],
                         states(i, 2) * split[2] + piece % split[2]};
      if (const float score = best_covered(state, covered, map, top, left); score > kForbidden) {
        refined.states.push_back(state);
        refined.scores.push_back(score);
      }
    }
  }
  return refined;
}

/// Carries a child's cell to its offset bin, for one state of the parent.
struct LevelModel::OffsetBins {
  float along[3], across[3];  ///< In bins, as factors of the row, the column and 1.
  int bins;

  /// bins * bins if out of reach.
  SLEMPOSE_INLINE int bin(float row, float column) const {
    const float u = along[0] * row + along[1] * column + along[2];
    const float n = across[0] * row + across[1] * column + across[2];
    const float half = 0.5f * static_cast<float>(bins), last = static_cast<float>(bins - 1);
    const auto whole = [&](float value) SLEMPOSE_INLINE {
      return static_cast<int>(minimum(maximum(value + half, 0.0f), last));
    };
    const int inside = whole(u) * bins + whole(n);
    return u * u + n * n < half * half ? inside : bins * bins;
  }
};

LevelModel::LevelModel(Tree tree, Triple grid, View2<const float> axes, View3<const float> rests,
                       View2<const float> score_ranges, float reach)
    : tree_(std::move(tree)),
      grid_(grid),
      axes_(axes.begin(), axes.end()),
      rests_(rests.begin(), rests.end()),
      score_ranges_(score_ranges.begin(), score_ranges.end()),
      reach_(reach) {
  require(are_sides(grid) && reach > 0, "the grid and the reach must be positive");
  require(axes.shape == std::array<Index, 2>{grid[0], 2} &&
              rests.shape == std::array<Index, 3>{tree_.size(), grid[0], 2} &&
              score_ranges.shape == std::array<Index, 2>{tree_.size(), 2},
          "the axes, rests or score ranges do not fit the grid and the tree");
  const int offsets = std::min(std::max(grid[1], grid[2]), kMostOffsetBins);
  shapes_ = {{{1, kScoreBins},
              {1, grid[0]},
              {std::min(grid[1], kMostPlaceBins), std::min(grid[2], kMostPlaceBins)},
              {offsets, offsets},
              {grid[0], grid[0]}}};
  for (int table = 0; table < kTables; ++table) {
    starts_[table + 1] = starts_[table] + shapes_[table][0] * shapes_[table][1];
  }
}

void LevelModel::check(const Triple& state) const {
  for (int axis = 0; axis < 3; ++axis) {
    require(state[axis] >= 0 && state[axis] < grid_[axis], "a state is outside the level's grid");
  }
}

LevelModel::OffsetBins LevelModel::offset_bins(int part, const Triple& parent) const {
  const int bins = shapes_[kOffset][0];
  const float scale = static_cast<float>(bins) / (2 * reach_);
  const float* rest = &rests_[(part * grid_[0] + parent[0]) * 2];
  const float height = 1.0f / static_cast<float>(grid_[1]), width = 1.0f / static_cast<float>(grid_[2]);
  const float x = static_cast<float>(parent[2]) * width + rest[0];
  const float y = static_cast<float>(parent[1]) * height + rest[1];
  const float ux = scale * axes_[2 * parent[0]], uy = scale * axes_[2 * parent[0] + 1];
  return {{uy * height, ux * width, -(ux * x + uy * y)}, {-ux * height, uy * width, ux * y - uy * x}, bins};
}

LevelModel::Features LevelModel::own_features(int part, const Triple& state, float score) const {
  const float low = score_ranges_[2 * part], high = score_ranges_[2 * part + 1];
  const float position = (score - low) / (high - low) * kScoreBins;
  const auto [rows, columns] = shapes_[kPlace];
  return {position > 0 ? static_cast<int>(std::min(position, kScoreBins - 1.0f)) : 0,
          starts_[kAngle] + state[0],
          starts_[kPlace] + state[1] * rows / grid_[1] * columns + state[2] * columns / grid_[2], -1, -1};
}

std::array<std::int32_t, 2> LevelModel::pair_features(int part, const Triple& parent,
                                                      const Triple& state) const {
  const int offset =
      starts_[kOffset] +
      offset_bins(part, parent).bin(static_cast<float>(state[1]), static_cast<float>(state[2]));
  return {offset < starts_[kAngles] ? offset : -1, starts_[kAngles] + parent[0] * grid_[0] + state[0]};
}

std::vector<LevelModel::Features> LevelModel::features(const std::vector<Triple>& pose,
                                                       const std::vector<float>& scores) const {
  require(pose.size() == scores.size() && static_cast<int>(pose.size()) == tree_.size(),
          "a pose has one state and one score for each part");
  for (const Triple& state : pose) check(state);
  std::vector<Features> found;
  for (int part = 0; part < tree_.size(); ++part) {
    found.push_back(own_features(part, pose[part], scores[part]));
    if (part == tree_.root()) continue;
    const auto pair = pair_features(part, pose[tree_.parent(part)], pose[part]);
    std::copy(pair.begin(), pair.end(), found.back().begin() + kOffset);
  }
  return found;
}

void LevelModel::score_pairs(int part, const float* weights, const std::vector<Triple>& parents,
                             const std::vector<Triple>& states, float* scores) const {
  // States share cells, so offsets are binned once for each cell.
  const Index count = states.size();
  std::vector<std::int32_t> slot_of_cell(grid_[1] * grid_[2], -1), slots;
  std::vector<float> rows, columns, by_angles(grid_[0] * count);
  for (Index i = 0; i < count; ++i) {
    std::int32_t& slot = slot_of_cell[states[i][1] * grid_[2] + states[i][2]];
    if (slot < 0) {
      slot = static_cast<std::int32_t>(rows.size());
      rows.push_back(static_cast<float>(states[i][1]));
      columns.push_back(static_cast<float>(states[i][2]));
    }
    slots.push_back(slot);
    for (int angle = 0; angle < grid_[0]; ++angle) {
      by_angles[angle * count + i] = weights[starts_[kAngles] + angle * grid_[0] + states[i][0]];
    }
  }
  std::vector<float> by_bin(weights + starts_[kOffset], weights + starts_[kAngles]), by_cell(rows.size());
  by_bin.push_back(kFarScore);
  std::vector<std::int32_t> bins(rows.size());
  dispatch([&](auto) SLEMPOSE_INLINE {
    const Index cells = rows.size();
    float* __restrict row = scores;
    for (const Triple& parent : parents) {
      const OffsetBins from = offset_bins(part, parent);
      for (Index cell = 0; cell < cells; ++cell) bins[cell] = from.bin(rows[cell], columns[cell]);
      for (Index cell = 0; cell < cells; ++cell) by_cell[cell] = by_bin[bins[cell]];
      const float* angles = &by_angles[parent[0] * count];
      for (Index i = 0; i < count; ++i) row[i] = angles[i] + by_cell[slots[i]];
      row += count;
    }
  });
}

ListDecoding LevelModel::decode(View2<const float> weights, const std::vector<ScoredStates>& lists) const {
  require(weights.shape == std::array<Index, 2>{tree_.size(), starts_.back()}, "the weights' shape is wrong");
  require(std::all_of(weights.begin(), weights.end(), [](float value) { return std::abs(value) < 1e3f; }),
          "a weight is too large");
  require(static_cast<int>(lists.size()) == tree_.size(), "every part needs a list of states");
  for (const ScoredStates& list : lists) {
    require(!list.states.empty() && list.states.size() == list.scores.size(), "every state needs a score");
    for (const Triple& state : list.states) check(state);
  }
  // Kept between calls: mapping fresh pages for millions of pairs costs more than scoring them.
  thread_local std::vector<std::vector<float>> pairs;
  pairs.resize(std::max<std::size_t>(pairs.size(), tree_.size()));
  std::vector<std::vector<float>> own(tree_.size());
  ListScores scores;
  scores.pairs.resize(tree_.size());
  for (int part = 0; part < tree_.size(); ++part) {
    const auto& [states, detected] = lists[part];
    const Index count = states.size();
    for (Index i = 0; i < count; ++i) {
      const Features at = own_features(part, states[i], detected[i]);
      own[part].push_back(weights(part, at[kScore]) + weights(part, at[kAngle]) + weights(part, at[kPlace]));
    }
    scores.states.push_back({own[part].data(), {count}});
    if (part == tree_.root()) continue;
    const std::vector<Triple>& parents = lists[tree_.parent(part)].states;
    pairs[part].resize(std::max(pairs[part].size(), parents.size() * count));
    score_pairs(part, weights[part].data, parents, states, pairs[part].data());
    scores.pairs[part] = {pairs[part].data(), {static_cast<Index>(parents.size()), count}};
  }
  ListDecoding found = decode_lists(tree_, scores, true);
  for (auto& values : found.max_marginals) {
    std::replace_if(
        values.begin(), values.end(), [&](float value) { return value < found.score + kFarScore / 2; },
        kForbidden);
  }
  return found;
}

std::vector<std::vector<float>> LevelModel::max_marginals(View2<const float> weights,
                                                          const std::vector<ScoredStates>& lists) const {
  return decode(weights, lists).max_marginals;
}

float LevelModel::filtering_loss(View2<const float> weights, const std::vector<ScoredStates>& lists,
                                 const std::vector<int>& truth, View2<float> gradient) const {
  const ListDecoding found = decode(weights, lists);
  require(truth.size() == lists.size() && gradient.shape == weights.shape, "every part needs a true state");
  std::fill(gradient.begin(), gradient.end(), 0.0f);
  std::vector<Triple> pose;
  std::vector<float> detected;
  for (int part = 0; part < tree_.size(); ++part) {
    pose.push_back(lists[part].states.at(truth[part]));
    detected.push_back(lists[part].scores[truth[part]]);
  }
  const std::vector<Features> wanted = features(pose, detected);

  // Each live state has a share in the mean, which its witness (the best pose through it) carries.
  double loss = 1;
  std::vector<std::vector<float>> mass(tree_.size());
  for (int part = 0; part < tree_.size(); ++part) {
    if (part != tree_.root() && wanted[part][kOffset] < 0) return 0;  // No weights can keep this pose.
    const std::vector<float>& values = found.max_marginals[part];
    const Index live = values.size() - std::count(values.begin(), values.end(), kForbidden);
    const float share = 1.0f / static_cast<float>(live * tree_.size());
    for (float value : values) {
      mass[part].push_back(value > kForbidden ? share : 0.0f);
      if (value > kForbidden) loss += double{share} * value;
    }
    for (int feature : wanted[part]) loss -= feature < 0 ? 0 : weights(part, feature);
  }
  if (loss <= 0) return 0;

  const auto add = [&](int part, const auto& features, float amount) {
    for (int feature : features) {
      if (feature >= 0) gradient(part, feature) += amount;
    }
  };
  const auto add_pair = [&](int part, Index parent, Index state, float amount) {
    add(part, pair_features(part, lists[tree_.parent(part)].states[parent], lists[part].states[state]),
        amount);
  };
  std::vector<std::vector<float>> sent_up(tree_.size());
  for (auto at = tree_.order().rbegin(); *at != tree_.root(); ++at) {
    const int part = *at;
    sent_up[part].resize(mass[tree_.parent(part)].size());
    for (std::size_t state = 0; state < mass[part].size(); ++state) {
      const int parent = found.best_parent[part][state];
      sent_up[part][parent] += mass[part][state];
      mass[tree_.parent(part)][parent] += mass[part][state];
      add_pair(part, parent, state, mass[part][state]);
    }
  }
  for (int part : tree_.order()) {
    for (std::size_t parent = 0; parent < sent_up[part].size(); ++parent) {
      const float sent_down = mass[tree_.parent(part)][parent] - sent_up[part][parent];
      mass[part][found.best_child[part][parent]] += sent_down;
      add_pair(part, parent, found.best_child[part][parent], sent_down);
    }
    for (std::size_t state = 0; state < mass[part].size(); ++state) {
      add(part, own_features(part, lists[part].states[state], lists[part].scores[state]), mass[part][state]);
    }
    add(part, wanted[part], -1.0f);
  }
  return static_cast<float>(loss);
}

}  // namespace slempose
