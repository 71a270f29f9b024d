// A sum of scores on variables with lists of states and on pairs of them, and its max-plus messages.
#pragma once

#include <vector>

#include "base/view.hpp"

namespace slempose {

using Scores = std::vector<float>;
using Assignment = std::vector<int>;  ///< A state for each variable.

struct PairTerm {
  int first, second;
  View2<const float> scores;  ///< (first's states, second's states)

  int other(int variable) const { return variable == first ? second : first; }
};

struct Graph {
  std::vector<Scores> states;
  std::vector<PairTerm> pairs;

  int size() const { return static_cast<int>(states.size()); }
  double score(const Assignment& assignment) const;
};

/// out[c] = max over r of in[r] + table(r, c).
void max_over_rows(View2<const float> table, const float* in, float* out);

/// What `sender`, whose states have these scores, tells the other end of the pair.
Scores message_across(const PairTerm& pair, int sender, const Scores& scores);

/// The best state of `variable`, whose states have these scores, given the other end's state.
int best_state_given(const PairTerm& pair, int variable, const Scores& scores, int other_state);

/// Adds to the scores of `variable` the pair's, given the other end's state.
void add_pair(Scores& scores, const PairTerm& pair, int variable, int other_state);

Scores with_best_at_zero(Scores scores);

void add_to(Scores& sum, const Scores& term);

/// The lowest index of the highest score.
int best_state(const Scores& scores);

}  // namespace slempose
