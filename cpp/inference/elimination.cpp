#include "inference/elimination.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/parallel.hpp"

namespace slempose {
namespace {

constexpr double kMostEnumerated = 1e5;

struct Variable {
  Scores scores;
  std::map<int, Scores> tables;  ///< By neighbour: (own states, the neighbour's states).

  Index size() const { return static_cast<Index>(scores.size()); }
  View2<const float> table(int neighbour) const {
    const Scores& values = tables.at(neighbour);
    return {values.data(), {size(), static_cast<Index>(values.size()) / size()}};
  }
};
using Problem = std::map<int, Variable>;

void join(Problem& problem, int a, int b, const Scores& table) {
  const Index rows = problem[a].size(), columns = problem[b].size();
  Scores &forward = problem[a].tables[b], &backward = problem[b].tables[a];
  forward.resize(table.size());
  backward.resize(table.size());
  add_to(forward, table);
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < columns; ++c) backward[c * rows + r] = forward[r * columns + c];
  }
}

Variable take(Problem& problem, int name) {
  Variable variable = std::move(problem.extract(name).mapped());
  for (const auto& entry : variable.tables) problem[entry.first].tables.erase(name);
  return variable;
}

void add_column(Scores& sum, View2<const float> table, Index column) {
  for (Index r = 0; r < table.shape[0]; ++r) sum[r] += table(r, column);
}

/// Leaves with its one or two neighbours the best that a variable can do for each of their states.
void absorb(Problem& problem, const Variable& gone) {
  const int a = gone.tables.begin()->first, b = gone.tables.rbegin()->first;
  const Index rows = problem[a].size(), columns = problem[b].size();
  if (a == b) {
    Scores message(rows);
    max_over_rows(gone.table(a), gone.scores.data(), message.data());
    return add_to(problem[a].scores, message);
  }
  Scores table(rows * columns);
  for (Index r = 0; r < rows; ++r) {
    poll_interrupt();
    Scores given = gone.scores;
    add_column(given, gone.table(a), r);
    max_over_rows(gone.table(b), given.data(), table.data() + r * columns);
  }
  join(problem, a, b, table);
}

double solve(Problem problem, double enumerated, Assignment& states);

double enumerate(Problem problem, int name, double enumerated, Assignment& states) {
  const Variable fixed = take(problem, name);
  enumerated *= fixed.size();
  require(enumerated <= kMostEnumerated,
          "a frame's edges form too many loops to solve it exactly: use fewer candidates, or another method");
  double best = kForbidden;
  Assignment trial = states;
  for (int state = 0; state < fixed.size(); ++state) {
    poll_interrupt();
    Problem rest = problem;
    for (const auto& entry : fixed.tables) {
      const View1<const float> row = fixed.table(entry.first)[state];
      add_to(rest[entry.first].scores, Scores(row.begin(), row.end()));
    }
    trial[name] = state;
    const double score = fixed.scores[state] + solve(std::move(rest), enumerated, trial);
    if (score > best) best = score, states = trial;
  }
  return best;
}

double solve(Problem problem, double enumerated, Assignment& states) {
  const auto fewer_neighbours = [](const auto& a, const auto& b) {
    return a.second.tables.size() < b.second.tables.size();
  };
  double score = 0;
  std::vector<std::pair<int, Variable>> eliminated;
  while (!problem.empty()) {
    const auto [least, most] = std::minmax_element(problem.begin(), problem.end(), fewer_neighbours);
    if (least->second.tables.size() > 2) {
      const int busiest = most->first;
      score += enumerate(std::move(problem), busiest, enumerated, states);
      break;
    }
    const int name = least->first;
    const Variable& gone = eliminated.emplace_back(name, take(problem, name)).second;
    if (gone.tables.empty()) {
      score += gone.scores[best_state(gone.scores)];
    } else {
      absorb(problem, gone);
    }
  }
  for (auto at = eliminated.rbegin(); at != eliminated.rend(); ++at) {
    auto& [name, gone] = *at;
    for (const auto& entry : gone.tables)
      add_column(gone.scores, gone.table(entry.first), states[entry.first]);
    states[name] = best_state(gone.scores);
  }
  return score;
}

}  // namespace

Assignment maximise_exactly(const Graph& graph, const std::vector<std::vector<int>>& allowed) {
  Problem problem;
  for (int name = 0; name < graph.size(); ++name) {
    for (int state : allowed[name]) problem[name].scores.push_back(graph.states[name][state]);
  }
  std::map<std::pair<int, int>, Scores> tables;
  for (const PairTerm& pair : graph.pairs) {
    Scores& table = tables[{pair.first, pair.second}];
    table.resize(allowed[pair.first].size() * allowed[pair.second].size());
    float* entry = table.data();
    for (int r : allowed[pair.first]) {
      for (int c : allowed[pair.second]) *entry++ += pair.scores(r, c);
    }
  }
  for (const auto& [ends, table] : tables) join(problem, ends.first, ends.second, table);

  Assignment states(graph.size());
  solve(std::move(problem), 1, states);
  for (int name = 0; name < graph.size(); ++name) states[name] = allowed[name][states[name]];
  return states;
}

}  // namespace slempose
