#include "inference/ensemble.hpp"

#include "bindings/array_lists.hpp"
#include "inference/reweighted.hpp"

namespace slempose {
namespace {

using GivenTree = std::tuple<Arrays, std::vector<std::array<int, 2>>, Arrays, std::optional<int>, Arrays>;

py::tuple decode(const std::vector<GivenTree>& given, int joints, int agreement, int rounds,
                 bool with_max_marginals) {
  require(agreement >= 0 && agreement <= static_cast<int>(Agreement::kDualDecomposition), "unknown method");
  std::vector<TimeTree> trees;
  for (const auto& [states, edges, pairs, tracked, steps] : given) {
    trees.push_back({views<1>(states), edges, views<2>(pairs), tracked, views<2>(steps)});
  }
  const EnsembleDecoding found = without_gil([&] {
    return decode_ensemble(trees, joints, static_cast<Agreement>(agreement), rounds, with_max_marginals);
  });
  const Arrays max_marginals = with_max_marginals ? to_arrays(found.max_marginals) : Arrays{};
  return py::make_tuple(found.states, found.score, found.bound, found.tree_states, max_marginals);
}

Assignment decode_loops(const Array<float>& states, const Array<int>& ends, const Array<float>& pairs,
                        int sweeps) {
  return without_gil([&, own = view<2>(states), joined = view<2>(ends), tables = view<3>(pairs)] {
    require(own.shape[1] > 0 && joined.shape == std::array<Index, 2>{tables.shape[0], 2},
            "every variable needs a state, and every pair two ends");
    Graph graph;
    for (Index i = 0; i < own.shape[0]; ++i) graph.states.emplace_back(own[i].begin(), own[i].end());
    for (Index i = 0; i < tables.shape[0]; ++i)
      graph.pairs.push_back({joined(i, 0), joined(i, 1), tables[i]});
    return maximise_with_loops(graph, sweeps);
  });
}

void bind(py::module_& module) {
  module.def("decode", decode);
  module.def("decode_loops", decode_loops);
}

const Submodule registered("ensemble", bind);

}  // namespace
}  // namespace slempose
