#include "inference/lists.hpp"

#include <pybind11/stl.h>

#include "bindings/binding.hpp"

namespace slempose {
namespace {

py::tuple decode(std::vector<int> parents, const std::vector<Array<float>>& states,
                 const std::vector<Array<float>>& pairs, bool with_max_marginals) {
  const Tree tree(std::move(parents));
  ListScores scores;
  for (const auto& array : states) scores.states.push_back(view<1>(array));
  for (const auto& array : pairs) scores.pairs.push_back(view<2>(array));
  const ListDecoding found = without_gil([&] { return decode_lists(tree, scores, with_max_marginals); });
  py::list max_marginals;
  for (const auto& values : found.max_marginals)
    max_marginals.append(Array<float>(values.size(), values.data()));
  return py::make_tuple(found.states, found.score, max_marginals);
}

void bind(py::module_& module) { module.def("decode", decode); }

const Submodule registered("lists", bind);

}  // namespace
}  // namespace slempose
