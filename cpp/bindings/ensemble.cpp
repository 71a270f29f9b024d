#include "inference/ensemble.hpp"

#include "bindings/array_lists.hpp"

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

void bind(py::module_& module) { module.def("decode", decode); }

const Submodule registered("ensemble", bind);

}  // namespace
}  // namespace slempose
