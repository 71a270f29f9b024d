#include "inference/mode_chains.hpp"

#include "bindings/binding.hpp"

namespace slempose {
namespace {

using Integers = Array<std::int32_t>;

py::tuple search(const Array<float>& filters, const Integers& templates, const Integers& dilations,
                 const Integers& windows, const Array<float>& stiffness, const Array<float>& rest,
                 const Array<float>& maps, const Integers& modes, const Array<float>& bonus) {
  const ModeChains chains{view<5>(filters), view<2>(templates), view<1>(dilations),
                          view<3>(windows), view<4>(stiffness), view<4>(rest)};
  const auto features = view<5>(maps);
  const auto searched = view<1>(modes);
  const auto added = view<4>(bonus);
  const std::array<Index, 4> shape{features.shape[0], searched.shape[0], chains.windows.shape[1], 2};
  Array<float> scores({shape[0], shape[1]}), shifts(shape);
  Integers cells(shape);
  const ChainLayouts out{mutable_view<2>(scores), mutable_view<4>(cells), mutable_view<4>(shifts)};
  without_gil([&] { best_layouts(chains, features, searched, added, out); });
  return py::make_tuple(scores, cells, shifts);
}

Array<float> patches(const Integers& templates, const Integers& dilations, const Array<float>& maps,
                     const Integers& cells, Index side) {
  require(side > 0 && side % 2 == 1, "filters need an odd side");
  Array<float> result({view<2>(templates).shape[0], side, side, view<4>(maps).shape[3]});
  layout_patches(view<2>(templates), view<1>(dilations), view<4>(maps), view<2>(cells),
                 mutable_view<4>(result));
  return result;
}

void bind(py::module_& module) {
  module.def("best_layouts", search, "filters"_a, "templates"_a, "dilations"_a, "windows"_a, "stiffness"_a,
             "rest"_a, "maps"_a, "modes"_a, "bonus"_a);
  module.def("layout_patches", patches, "templates"_a, "dilations"_a, "maps"_a, "cells"_a, "side"_a);
}

const Submodule registered("mode_chains", bind);

}  // namespace
}  // namespace slempose
