#include "inference/graph.hpp"

#include <algorithm>
#include <functional>

#include "base/simd.hpp"

namespace slempose {
namespace {

/// out[r] = max over c of table(r, c) + in[c].
void max_over_columns(View2<const float> table, const float* in, float* out) {
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    const Index columns = table.shape[1], whole = columns / (2 * lanes) * (2 * lanes);
    for (Index r = 0; r < table.shape[0]; ++r) {
      const float* row = table.data + r * columns;
      V even = broadcast<V>(kForbidden), odd = even;
      for (Index c = 0; c < whole; c += 2 * lanes) {
        even = maximum(even, load<V>(row + c) + load<V>(in + c));
        odd = maximum(odd, load<V>(row + c + lanes) + load<V>(in + c + lanes));
      }
      float best = horizontal_max(maximum(even, odd));
      for (Index c = whole; c < columns; ++c) best = maximum(best, row[c] + in[c]);
      out[r] = best;
    }
  });
}

}  // namespace

double Graph::score(const Assignment& assignment) const {
  double total = 0;
  for (int variable = 0; variable < size(); ++variable) total += states[variable][assignment[variable]];
  for (const PairTerm& pair : pairs) total += pair.scores(assignment[pair.first], assignment[pair.second]);
  return total;
}

void max_over_rows(View2<const float> table, const float* in, float* out) {
  dispatch([&](auto) SLEMPOSE_INLINE {
    const Index columns = table.shape[1];
    float* __restrict best = out;
    std::fill_n(best, columns, kForbidden);
    for (Index r = 0; r < table.shape[0]; ++r) {
      const float* __restrict row = table.data + r * columns;
      const float rest = in[r];
      if (rest == kForbidden) continue;
      for (Index c = 0; c < columns; ++c) best[c] = maximum(best[c], row[c] + rest);
    }
  });
}

Scores message_across(const PairTerm& pair, int sender, const Scores& scores) {
  const bool from_rows = sender == pair.first;
  Scores message(pair.scores.shape[from_rows ? 1 : 0]);
  (from_rows ? max_over_rows : max_over_columns)(pair.scores, scores.data(), message.data());
  return message;
}

int best_state_given(const PairTerm& pair, int variable, const Scores& scores, int other_state) {
  Scores totals = scores;
  add_pair(totals, pair, variable, other_state);
  return best_state(totals);
}

void add_pair(Scores& scores, const PairTerm& pair, int variable, int other_state) {
  for (std::size_t state = 0; state < scores.size(); ++state) {
    scores[state] +=
        variable == pair.first ? pair.scores(state, other_state) : pair.scores(other_state, state);
  }
}

Scores with_best_at_zero(Scores scores) {
  const float best = scores[best_state(scores)];
  if (best == kForbidden) return scores;
  for (float& score : scores) score -= best;
  return scores;
}

void add_to(Scores& sum, const Scores& term) {
  std::transform(sum.begin(), sum.end(), term.begin(), sum.begin(), std::plus<>());
}

int best_state(const Scores& scores) {
  return static_cast<int>(std::max_element(scores.begin(), scores.end()) - scores.begin());
}

}  // namespace slempose
