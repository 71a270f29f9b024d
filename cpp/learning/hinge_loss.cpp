#include "learning/hinge_loss.hpp"

#include "base/checks.hpp"
#include "features/joint_pairs.hpp"
#include "inference/forest.hpp"

namespace slempose {
namespace {

constexpr Index kByteValues = 256;
using Features = View2<const std::uint8_t>;  ///< (features, choices)

Features flat(const HingeSample::Pair& pair) {
  const auto [features, rows, columns] = pair.features.shape;
  return {pair.features.data, {features, rows * columns}};
}

/// The weights, looked up by byte.
class Tables {
 public:
  Tables(const std::vector<Bins>& bins, View1<const float> weights) : bins_(bins) {
    for (const Bins& own : bins) {
      require(own.shape[1] == kByteValues && all_within(own, -1, weights.size()), "a bin has no weight");
      Scores& table = tables_.emplace_back();
      for (std::int32_t bin : own) table.push_back(bin < 0 ? kForbidden : weights[bin]);
    }
  }

  Scores scores(int kind, Features features) const {
    require(features.shape[1] > 0 && bins_.at(kind).shape[0] == features.shape[0],
            "a factor needs a choice, and the features of its kind");
    Scores sums(features.shape[1]);
    lookup_sums(features, {tables_[kind].data(), bins_[kind].shape}, {sums.data(), {features.shape[1]}});
    require(sums[0] > kForbidden, "the truth is forbidden");
    return sums;
  }

 private:
  const std::vector<Bins>& bins_;
  std::vector<Scores> tables_;
};

}  // namespace

float hinge_loss(const HingeSample& sample, const std::vector<Bins>& bins, View1<const float> weights,
                 View1<float> gradient) {
  const Tables tables(bins, weights);
  Graph graph;
  for (const auto& [kind, features, errors] : sample.variables) {
    require(errors.size() == features.shape[1] && all_finite(errors), "every state needs an error");
    add_to(graph.states.emplace_back(tables.scores(kind, features)), {errors.begin(), errors.end()});
  }
  std::vector<Scores> pair_scores(sample.pairs.size());
  for (std::size_t i = 0; i < sample.pairs.size(); ++i) {
    const HingeSample::Pair& pair = sample.pairs[i];
    const Index rows = graph.states.at(pair.first).size(), columns = graph.states.at(pair.second).size();
    require(pair.features.shape[1] == rows && pair.features.shape[2] == columns,
            "a pair's features must be shaped by the states of its two ends");
    pair_scores[i] = tables.scores(pair.kind, flat(pair));
    graph.pairs.push_back({pair.first, pair.second, {pair_scores[i].data(), {rows, columns}}});
  }
  const Assignment worst = Forest(graph).best();

  const auto add = [&](int kind, Features features, Index choice) {
    if (choice == 0) return;
    for (Index feature = 0; feature < features.shape[0]; ++feature) {
      gradient[bins[kind](feature, features(feature, choice))] += sample.weight;
      gradient[bins[kind](feature, features(feature, 0))] -= sample.weight;
    }
  };
  for (int i = 0; i < graph.size(); ++i)
    add(sample.variables[i].kind, sample.variables[i].features, worst[i]);
  for (const HingeSample::Pair& pair : sample.pairs) {
    add(pair.kind, flat(pair), worst[pair.first] * pair.features.shape[2] + worst[pair.second]);
  }
  return sample.weight * static_cast<float>(graph.score(worst) - graph.score(Assignment(graph.size(), 0)));
}

}  // namespace slempose
