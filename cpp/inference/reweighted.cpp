#include "inference/reweighted.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"

namespace slempose {
namespace {

constexpr float kSettled = 1e-3f;  // the largest change of a message that ends the sweeps
constexpr int kPatience = 10;      // sweeps without a better assignment that end them too

class Messages {
 public:
  explicit Messages(const Graph& graph) : graph_(graph), earlier_(graph.size()), later_(graph.size()) {
    for (const PairTerm& pair : graph.pairs) {
      const auto [low, high] = std::minmax(pair.first, pair.second);
      require(low >= 0 && low < high && high < graph.size(), "a pair must join two of the variables");
      require(pair.scores.shape[0] == static_cast<Index>(graph.states[pair.first].size()) &&
                  pair.scores.shape[1] == static_cast<Index>(graph.states[pair.second].size()),
              "pair scores must be shaped by the numbers of states at their two ends");
      const int to_low = static_cast<int>(messages_.size()), to_high = to_low + 1;
      messages_.emplace_back(graph.states[low].size());
      messages_.emplace_back(graph.states[high].size());
      later_[low].push_back({&pair, to_low, to_high});
      earlier_[high].push_back({&pair, to_high, to_low});
    }
  }

  /// Sends every message that points one way. Returns the largest change.
  float pass(bool forwards) {
    float change = 0;
    Scores belief, share;
    for (int step = 0; step < graph_.size(); ++step) {
      const int variable = forwards ? step : graph_.size() - 1 - step;
      belief = graph_.states[variable];
      add_messages(belief, earlier_[variable]);
      add_messages(belief, later_[variable]);
      // The belief is shared among the chains that run through the variable.
      const float chains = std::max(earlier_[variable].size(), later_[variable].size());
      share.resize(belief.size());
      for (const End& end : forwards ? later_[variable] : earlier_[variable]) {
        for (std::size_t i = 0; i < share.size(); ++i) share[i] = belief[i] / chains - messages_[end.in][i];
        Scores sent = with_best_at_zero(message_across(*end.pair, variable, share));
        for (std::size_t i = 0; i < sent.size(); ++i)
          change = std::max(change, std::abs(sent[i] - messages_[end.out][i]));
        messages_[end.out] = std::move(sent);
      }
    }
    return change;
  }

  /// Each variable's best state, given the earlier ones' states and the later ones' messages.
  Assignment choose() const {
    Assignment states(graph_.size());
    Scores scores;
    for (int variable = 0; variable < graph_.size(); ++variable) {
      scores = graph_.states[variable];
      add_messages(scores, later_[variable]);
      for (const End& end : earlier_[variable])
        add_pair(scores, *end.pair, variable, states[end.pair->other(variable)]);
      states[variable] = best_state(scores);
    }
    return states;
  }

 private:
  /// A pair as one of its variables sees it, with the messages that come in and go out along it.
  struct End {
    const PairTerm* pair;
    int in, out;
  };

  void add_messages(Scores& scores, const std::vector<End>& ends) const {
    for (const End& end : ends) add_to(scores, messages_[end.in]);
  }

  const Graph& graph_;
  std::vector<std::vector<End>> earlier_, later_;
  std::vector<Scores> messages_;
};

}  // namespace

Assignment maximise_with_loops(const Graph& graph, int sweeps) {
  Messages messages(graph);
  Assignment best = messages.choose();
  double best_score = graph.score(best);
  for (int sweep = 0, stalled = 0; sweep < sweeps && stalled < kPatience; ++sweep, ++stalled) {
    poll_interrupt();
    messages.pass(true);
    const float change = messages.pass(false);
    Assignment states = messages.choose();
    if (const double score = graph.score(states); score > best_score)
      best = std::move(states), best_score = score, stalled = 0;
    if (change < kSettled) break;
  }
  return best;
}

}  // namespace slempose
