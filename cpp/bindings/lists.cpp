#include "inference/lists.hpp"

#include "bindings/array_lists.hpp"

namespace slempose {
namespace {

py::tuple decode(std::vector<int> parents, const Arrays& states, const Arrays& pairs,
                 bool with_max_marginals) {
  const Tree tree(std::move(parents));
  const ListScores scores{views<1>(states), views<2>(pairs)};
  const ListDecoding found =
      without_gil([&] { return decode_lists(tree, scores, with_max_marginals, true); });
  return py::make_tuple(found.states, found.score, to_arrays(found.max_marginals), found.offset);
}

void bind(py::module_& module) { module.def("decode", decode); }

const Submodule registered("lists", bind);

}  // namespace
}  // namespace slempose
