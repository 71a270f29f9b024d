#include "inference/dense.hpp"

#include <algorithm>

namespace slempose {
namespace {

void check(const Edge& edge, Index types) {
  const bool by_pair = edge.springs_of == SpringsOf::kPair;
  const std::size_t entries = edge.type_scores.size(), springs = by_pair ? entries : types;
  require(edge.types == types && entries > 0 && entries % (types * types) == 0 &&
              (by_pair || edge.components() == 1),
          "an edge needs a score per pair of types");
  require(edge.x.size() == springs && edge.y.size() == springs, "an edge needs a spring per type or pair");
  for (std::size_t i = 0; i < springs; ++i) edge.x[i].check(), edge.y[i].check();
}

/// Moves large least costs from the springs into the table, and takes out what all its entries then share.
/// Returns that, as a cost.
double level(Edge& edge, Index rows, Index columns) {
  for (Spring& spring : edge.x) spring = spring.levelled(columns);
  for (Spring& spring : edge.y) spring = spring.levelled(rows);
  const auto is_waived = [](const Spring& spring) { return spring.waived != 0; };
  if (std::none_of(edge.x.begin(), edge.x.end(), is_waived) &&
      std::none_of(edge.y.begin(), edge.y.end(), is_waived))
    return 0;
  const Index entries = edge.type_scores.size();
  const auto waived = [&](Index i) {
    return edge.x[edge.spring_of(i)].waived + edge.y[edge.spring_of(i)].waived;
  };
  double shared = std::numeric_limits<double>::max();
  for (Index i = 0; i < entries; ++i) {
    if (edge.type_scores[i] > kForbidden) shared = std::min(shared, waived(i));
  }
  for (Index i = 0; i < entries; ++i) edge.type_scores[i] -= waived(i) - shared;
  return shared;
}

}  // namespace

DenseModel::DenseModel(View4<const float> given_scores, Tree given_tree, std::vector<Edge> given_edges)
    : scores(given_scores), tree(std::move(given_tree)), edges(std::move(given_edges)) {
  require(scores.size() > 0, "the scores are empty");
  require(scores.shape[0] == tree.size() && scores.shape[0] == static_cast<Index>(edges.size()),
          "scores, parents and edges must each have one entry per part");
  for (int part = 0; part < tree.size(); ++part) {
    if (part == tree.root()) continue;
    check(edges[part], scores.shape[1]);
    offset -= level(edges[part], scores.shape[2], scores.shape[3]);
  }
}

double DenseModel::score(const std::vector<DenseState>& states) const {
  double total = 0;
  for (int part = 0; part < tree.size(); ++part) {
    const DenseState own = states[part];
    total += scores(part, own.type, own.row, own.column);
    if (part == tree.root()) continue;
    const DenseState parent = states[tree.parent(part)];
    double best = kForbidden;
    for (Index component = 0; component < edges[part].components(); ++component) {
      const auto [x, y, bonus] = edges[part].link(component, parent.type, own.type);
      best = std::max(best, bonus - x.cost(own.column - parent.column) - y.cost(own.row - parent.row));
    }
    total += best;
  }
  return total + offset;
}

}  // namespace slempose
