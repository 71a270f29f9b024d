// Prints what the kernels make of fixed random input, for .ci/arm to compare between processors.
// Each line is "exact" or "close", a name, and numbers.
#include <cstdio>
#include <random>

#include "base/parallel.hpp"
#include "inference/cascade.hpp"
#include "inference/distance_transform.hpp"
#include "inference/heat_maps.hpp"
#include "inference/k_best.hpp"
#include "inference/lists.hpp"
#include "learning/boosting.hpp"
#include "learning/trees.hpp"

namespace {

using namespace slempose;

/// From `low` up to `high`, in 4096 steps. The standard distributions differ between libraries.
template <class T = float>
std::vector<T> draw(Index count, float low, float high) {
  static std::mt19937 random;
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(low + (high - low) * (random() % 4096) / 4096.0);
  return values;
}

template <class Values>
void print(const char* label, const Values& values) {
  std::printf("%s", label);
  for (auto value : values) std::printf(" %.9g", static_cast<double>(value));
  std::printf("\n");
}

void print_pose(const char* label, const DensePose& pose) {
  std::vector<double> numbers{pose.score};
  for (const auto& [type, row, column] : pose.states) {
    for (Index each : {type, row, column}) numbers.push_back(each);
  }
  print(label, numbers);
}

void grids(SpringsOf springs_of) {
  const std::array<Index, 4> shape{4, 3, 21, 37};
  const Tree tree({-1, 0, 0, 2});
  std::vector<float> scores = draw(4 * 3 * 21 * 37, -4, 4), out(scores.size());
  for (float& score : scores) score = score < -3 ? kForbidden : score;
  std::vector<Edge> edges(4);
  for (Edge& edge : edges) {
    edge = {3, springs_of, draw(9, -1, 1), {}, {}};
    for (int i = 0; i < (springs_of == SpringsOf::kPair ? 9 : 3); ++i) {
      edge.x.push_back({draw(1, 0.0625f, 0.5f)[0], draw(1, -8, 8)[0]});
      edge.y.push_back({draw(1, 0.0625f, 0.5f)[0], draw(1, -8, 8)[0]});
    }
  }
  const DenseModel model({scores.data(), shape}, tree, edges);
  print_pose("exact max_product", max_product(model, {out.data(), shape}).pose);
  print("exact max_marginals", out);
  sum_product(model, {out.data(), shape});
  print("close sum_product", out);
  for (const DensePose& pose : k_best(model, 5, 3)) print_pose("exact k_best", pose);
  print("exact cascade", cascade(model.scores, tree, edges, {0, 0, 0, 0}).levels.back().survivors);

  std::vector<std::int32_t> source(21 * 37);
  distance_transform(model.scores[0][0], edges[1].x[0], edges[1].y[0], {out.data(), {21, 37}},
                     {source.data(), {21, 37}});
  print("exact distance_transform", source);
}

void lists() {
  const auto first = draw(19, -4, 4), second = draw(45, -4, 4), pairs = draw(19 * 45, -4, 4);
  const ListScores scores{{{first.data(), {19}}, {second.data(), {45}}}, {{}, {pairs.data(), {19, 45}}}};
  const ListDecoding found = decode_lists(Tree({-1, 0}), scores, true);
  print("exact lists", found.states);
  for (const auto& values : found.max_marginals) print("exact list_max_marginals", values);
}

void heat_maps() {
  const auto chances = draw(2 * 20 * 20, 0.0625f, 1);
  const auto cells = draw<std::int64_t>(2 * 8 * 2, 0, 20);
  std::vector<double> points(cells.size());
  mean_shift({chances.data(), {2, 20, 20}}, {cells.data(), {2, 8, 2}}, 2, false, {points.data(), {2, 8, 2}});
  print("close mean_shift", points);
}

void boosting() {
  constexpr Index kRows = 500, kFeatures = 6, kRounds = 10;
  const auto bytes = draw<std::uint8_t>(kRows * kFeatures, 0, 16);
  const auto noise = draw(kRows, 0, 64), weights = draw(kRows, 1, 2);
  bool positive[kRows];
  for (Index i = 0; i < kRows; ++i) positive[i] = bytes[i * kFeatures] * bytes[i * kFeatures + 1] > noise[i];
  std::vector<std::int32_t> features(kRounds * 3);
  std::vector<float> thresholds(kRounds * 3), leaves(kRounds * 4), margins(kRows), slid(kWindowRun);
  const GrownTrees grown{
      {features.data(), {kRounds, 3}}, {thresholds.data(), {kRounds, 3}}, {leaves.data(), {kRounds, 4}}};
  boost({bytes.data(), {kRows, kFeatures}}, {positive, {kRows}}, {weights.data(), {kRows}}, {}, grown);

  const Trees trees{grown.features, grown.thresholds, grown.leaves};
  const std::vector<float> rows(bytes.begin(), bytes.end());
  tree_margins(trees, {rows.data(), {kRows, kFeatures}}, {margins.data(), {kRows}});
  print("close boosting", margins);
  const std::int32_t offsets[kFeatures] = {0, 3, 40, 41, 90, 200}, start = 7;
  window_margins(trees, {bytes.data(), {kRows}}, {offsets, {1, kFeatures}}, {&start, {1}},
                 {slid.data(), {1, 1, kWindowRun}});
  print("close window_margins", slid);
}

}  // namespace

int main() {
  set_num_threads(2);
  for (SpringsOf springs_of : {SpringsOf::kParent, SpringsOf::kChild, SpringsOf::kPair}) grids(springs_of);
  lists();
  heat_maps();
  boosting();
}
