#include "inference/dense.hpp"

#include <pybind11/stl.h>

#include <tuple>

#include "bindings/binding.hpp"

namespace slempose {
namespace {

/// Stiffness and rest, each (types, 2) in x, y order; whether the parent's type chooses; the type scores.
using EdgeArrays = std::tuple<Array<float>, Array<float>, bool, Array<float>>;
using OptionalEdges = std::vector<std::optional<EdgeArrays>>;

std::vector<Edge> to_edges(const OptionalEdges& given) {
  std::vector<Edge> edges(given.size());
  for (std::size_t part = 0; part < given.size(); ++part) {
    if (!given[part]) continue;
    const auto stiffness = view<2>(std::get<0>(*given[part])), rest = view<2>(std::get<1>(*given[part]));
    const auto table = view<2>(std::get<3>(*given[part]));
    require(stiffness.shape == rest.shape && rest.shape[1] == 2, "springs must be shaped (types, 2)");
    for (Index type = 0; type < rest.shape[0]; ++type) {
      edges[part].x.push_back({stiffness(type, 0), rest(type, 0)});
      edges[part].y.push_back({stiffness(type, 1), rest(type, 1)});
    }
    edges[part].springs_of_parent = std::get<2>(*given[part]);
    edges[part].type_scores.assign(table.begin(), table.end());
  }
  return edges;
}

py::tuple transform(const Array<float>& scores, std::array<float, 2> stiffness, std::array<float, 2> rest) {
  const auto in = view<2>(scores);
  Array<float> best(in.shape);
  Array<std::int32_t> source(in.shape);
  const auto best_view = mutable_view<2>(best);
  const auto source_view = mutable_view<2>(source);
  without_gil([&] {
    distance_transform(in, {stiffness[0], rest[0]}, {stiffness[1], rest[1]}, best_view, source_view);
  });
  return py::make_tuple(best, source);
}

py::tuple best_pose(const Array<float>& scores, std::vector<int> parents, const OptionalEdges& given,
                    bool with_max_marginals) {
  const auto in = view<4>(scores);
  const Tree tree(std::move(parents));
  const auto edges = to_edges(given);
  Array<float> max_marginals(with_max_marginals ? in.shape : std::array<Index, 4>{});
  const auto out = mutable_view<4>(max_marginals);
  const DensePose pose = without_gil([&] { return max_product(in, tree, edges, out); });
  std::vector<std::array<Index, 3>> states;
  for (const DenseState& state : pose.states) states.push_back({state.type, state.row, state.column});
  return py::make_tuple(states, pose.score, max_marginals);
}

py::tuple marginals_of(const Array<float>& scores, std::vector<int> parents, const OptionalEdges& given) {
  const auto in = view<4>(scores);
  const Tree tree(std::move(parents));
  const auto edges = to_edges(given);
  Array<float> marginals(in.shape);
  const auto out = mutable_view<4>(marginals);
  const double log_partition = without_gil([&] { return sum_product(in, tree, edges, out); });
  return py::make_tuple(marginals, log_partition);
}

const Submodule registered("dense", [](py::module_& module) {
  module.def("distance_transform", transform, "scores"_a, "stiffness"_a, "rest"_a);
  module.def("max_product", best_pose, "scores"_a, "parents"_a, "edges"_a, "max_marginals"_a);
  module.def("sum_product", marginals_of, "scores"_a, "parents"_a, "edges"_a);
});

}  // namespace
}  // namespace slempose
