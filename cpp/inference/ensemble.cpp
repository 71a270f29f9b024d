#include "inference/ensemble.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/parallel.hpp"
#include "inference/elimination.hpp"
#include "inference/forest.hpp"

namespace slempose {
namespace {

constexpr int kPatience = 8;  // rounds without a lower bound, after which the steps shrink
constexpr double kShrink = 0.7;

/// Single-precision sums may be off by this much.
double rounding(double score) { return 1e-5 * (1 + std::abs(score)); }

Graph graph_of(const TimeTree& tree, int joints) {
  Graph graph;
  for (const auto& scores : tree.states) {
    require(scores.size() > 0 && scores.size() <= (1 << 30), "every joint needs from 1 to 2^30 candidates");
    graph.states.emplace_back(scores.begin(), scores.end());
  }
  const int frames = graph.size() / joints;
  const auto is_joint = [&](int joint) { return joint >= 0 && joint < joints; };
  const auto join = [&](int first, int second, View2<const float> scores) {
    require(scores.shape[0] == tree.states[first].size() && scores.shape[1] == tree.states[second].size(),
            "pair scores must be shaped by the numbers of candidates at their two ends");
    graph.pairs.push_back({first, second, scores});
  };
  require(tree.pairs.size() == frames * tree.edges.size(), "every edge needs scores in every frame");
  auto scores = tree.pairs.begin();
  for (int frame = 0; frame < frames; ++frame) {
    for (const auto& [a, b] : tree.edges) {
      require(is_joint(a) && is_joint(b), "an edge's end is not one of the joints");
      join(frame * joints + a, frame * joints + b, *scores++);
    }
  }
  if (!tree.tracked) return graph;
  require(is_joint(*tree.tracked), "the tracked joint is not one of the joints");
  require(static_cast<int>(tree.steps.size()) == frames - 1, "every step in time needs its scores");
  for (int frame = 0; frame + 1 < frames; ++frame) {
    join(frame * joints + *tree.tracked, (frame + 1) * joints + *tree.tracked, tree.steps[frame]);
  }
  return graph;
}

class Ensemble {
 public:
  Ensemble(const std::vector<TimeTree>& trees, int joints) : trees_(trees), joints_(joints) {
    require(!trees.empty() && joints > 0, "an ensemble needs a tree and a joint");
    const auto& first = trees.front().states;
    require(!first.empty() && first.size() % joints == 0, "every joint needs scores in every frame");
    const auto alike = [](const auto& a, const auto& b) { return a.shape == b.shape; };
    for (const TimeTree& tree : trees) {
      require(std::equal(first.begin(), first.end(), tree.states.begin(), tree.states.end(), alike),
              "all trees must have the same frames, joints and candidates");
      forests_.emplace_back(models_.emplace_back(graph_of(tree, joints)));
    }
    best_.resize(trees.size());
  }

  /// Finds each tree's best pose; returns the sum of their scores, which no common pose exceeds.
  double solve_trees() {
    parallel_for(count(), [&](Index tree) { best_[tree] = forests_[tree].best(); });
    double bound = 0;
    for (int tree = 0; tree < count(); ++tree) bound += forests_[tree].graph().score(best_[tree]);
    return bound;
  }

  const std::vector<Assignment>& tree_states() const { return best_; }

  std::vector<Scores> summed_max_marginals() {
    parallel_for(count(), [&](Index tree) { forests_[tree].spread(); });
    std::vector<Scores> sums(variables());
    for (int variable = 0; variable < variables(); ++variable) {
      sums[variable].resize(models_[0].states[variable].size());
      for (const Forest& forest : forests_) add_to(sums[variable], forest.max_marginals(variable));
    }
    return sums;
  }

  double score(const Assignment& states) const {
    double total = 0;
    for (const Graph& model : models_) total += model.score(states);
    return total;
  }

  Assignment independent() const {
    Assignment states = best_.front();
    for (int tree = count() - 1; tree >= 0; --tree) {
      if (!trees_[tree].tracked) continue;
      for (int at = *trees_[tree].tracked; at < variables(); at += joints_) states[at] = best_[tree][at];
    }
    return states;
  }

  /// Replaces `result.states` frame by frame. The max-marginals must be there.
  void agree_on_frames(EnsembleDecoding& result) const {
    std::vector<char> solvable(variables() / joints_);
    parallel_for(solvable.size(), [&](Index frame) { solvable[frame] = agree_on_frame(frame, result); });
    if (std::count(solvable.begin(), solvable.end(), false)) result.bound = kForbidden;
  }

  void decompose(int rounds, EnsembleDecoding& result) {
    double dual = result.bound, rate = 1;
    result.score = score(result.states);
    for (int round = 0, stalled = 0;; ++round) {
      keep_if_better(independent(), result);
      for (const Assignment& states : best_) keep_if_better(states, result);
      if (round == rounds || result.bound - result.score <= rounding(result.bound) / 100) return;
      // Polyak's step. Until an allowed pose has been met, the gap is unknown.
      const double gap = result.score == kForbidden ? 1 + std::abs(dual) / variables() : dual - result.score;
      if (!step_towards_agreement(rate * gap)) return;
      dual = solve_trees();
      stalled = dual < result.bound ? 0 : stalled + 1;
      if (stalled == kPatience) rate *= kShrink, stalled = 0;
      result.bound = std::min(result.bound, dual);
    }
  }

 private:
  int count() const { return static_cast<int>(trees_.size()); }
  int variables() const { return models_[0].size(); }

  /// A tree's terms within one frame, with the messages that reach it from the past and the future.
  Graph frame_of(int tree, int frame) const {
    const Graph& model = models_[tree];
    const int first = frame * joints_, edges = static_cast<int>(trees_[tree].edges.size());
    Graph graph{{model.states.begin() + first, model.states.begin() + first + joints_}, {}};
    for (int edge = 0; edge < edges; ++edge) {
      const PairTerm& pair = model.pairs[frame * edges + edge];
      graph.pairs.push_back({pair.first - first, pair.second - first, pair.scores});
    }
    if (const auto tracked = trees_[tree].tracked) {
      const int frames = variables() / joints_;
      for (int step = std::max(frame - 1, 0); step <= std::min(frame, frames - 2); ++step) {
        add_to(graph.states[*tracked], forests_[tree].message(frames * edges + step, first + *tracked));
      }
    }
    return graph;
  }

  bool agree_on_frame(int frame, EnsembleDecoding& result) const {
    const int first = frame * joints_;
    const auto in_frame = [&](const Assignment& all) {
      return Assignment(all.begin() + first, all.begin() + first + joints_);
    };
    Graph sum;
    double ceiling = 0;
    for (int tree = 0; tree < count(); ++tree) {
      const Graph own = frame_of(tree, frame);
      ceiling += own.score(in_frame(best_[tree]));
      if (tree == 0) {
        sum = own;
        continue;
      }
      for (int joint = 0; joint < joints_; ++joint) add_to(sum.states[joint], own.states[joint]);
      sum.pairs.insert(sum.pairs.end(), own.pairs.begin(), own.pairs.end());
    }
    // The ceiling plus a candidate's max-marginals bounds every pose through it, so most cannot beat a
    // pose that we already have.
    const Assignment known = in_frame(result.states);
    double floor = sum.score(known);
    for (const Assignment& states : best_) floor = std::max(floor, sum.score(in_frame(states)));
    std::vector<std::vector<int>> hopeful(joints_);
    for (int joint = 0; joint < joints_; ++joint) {
      const Scores& losses = result.max_marginals[first + joint];
      for (int state = 0; state < static_cast<int>(losses.size()); ++state) {
        const bool may_win =
            losses[state] > kForbidden && ceiling + losses[state] + rounding(ceiling) >= floor;
        if (may_win || state == known[joint]) hopeful[joint].push_back(state);
      }
    }
    const Assignment found = maximise_exactly(sum, hopeful);
    std::copy(found.begin(), found.end(), result.states.begin() + first);
    return sum.score(found) > kForbidden;
  }

  void keep_if_better(const Assignment& states, EnsembleDecoding& result) const {
    if (const double total = score(states); total > result.score)
      result.score = total, result.states = states;
  }

  /// Makes each tree's own choices dearer, and the others' cheaper. False if they all agree already.
  bool step_towards_agreement(double gap) {
    std::vector<std::map<int, int>> votes(variables());
    double squared_length = 0;
    for (int variable = 0; variable < variables(); ++variable) {
      for (const Assignment& states : best_) ++votes[variable][states[variable]];
      for (const auto& [state, voters] : votes[variable])
        squared_length += voters * (1 - 1.0 * voters / count());
    }
    if (squared_length == 0) return false;
    for (int variable = 0; variable < variables(); ++variable) {
      if (votes[variable].size() == 1) continue;
      for (const auto& [state, voters] : votes[variable]) {
        for (int tree = 0; tree < count(); ++tree) {
          const double slope = (best_[tree][variable] == state) - 1.0 * voters / count();
          forests_[tree].adjust(variable, state, static_cast<float>(-gap / squared_length * slope));
        }
      }
    }
    return true;
  }

  const std::vector<TimeTree>& trees_;
  int joints_;
  std::vector<Graph> models_;
  std::vector<Forest> forests_;  ///< The models, with what dual decomposition adds to them.
  std::vector<Assignment> best_;
};

}  // namespace

EnsembleDecoding decode_ensemble(const std::vector<TimeTree>& trees, int joints, Agreement agreement,
                                 int rounds, bool with_max_marginals) {
  require(rounds >= 0, "the number of rounds must not be negative");
  Ensemble ensemble(trees, joints);
  EnsembleDecoding result;
  result.bound = ensemble.solve_trees();
  result.tree_states = ensemble.tree_states();
  result.states = ensemble.independent();
  if (with_max_marginals || agreement != Agreement::kIndependent) {
    result.max_marginals = ensemble.summed_max_marginals();
  }
  for (std::size_t variable = 0; variable < result.max_marginals.size(); ++variable) {
    const int state = best_state(result.max_marginals[variable]);
    if (result.max_marginals[variable][state] == kForbidden) result.bound = kForbidden;
    // A lone tree's best pose is already one of highest max-marginals, and is consistent under ties.
    if (agreement != Agreement::kIndependent && trees.size() > 1) result.states[variable] = state;
  }
  if (result.bound == kForbidden) return result;
  if (agreement == Agreement::kSingleFrame && trees.size() > 1) ensemble.agree_on_frames(result);
  if (agreement == Agreement::kDualDecomposition) ensemble.decompose(rounds, result);
  result.score = ensemble.score(result.states);
  return result;
}

}  // namespace slempose
