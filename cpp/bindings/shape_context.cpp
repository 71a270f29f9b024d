#include "features/shape_context.hpp"

#include "bindings/binding.hpp"

namespace slempose {
namespace {

Array<std::uint8_t> describe(const Array<std::uint8_t>& edges, const Array<std::int16_t>& dx,
                             const Array<std::int16_t>& dy, int cell) {
  const auto marks = view<2>(edges);
  const auto across = view<2>(dx), down = view<2>(dy);
  Array<std::uint8_t> features({kShapeContextChannels, shape_context_cells(marks.shape[0], cell),
                                shape_context_cells(marks.shape[1], cell)});
  const auto out = mutable_view<3>(features);
  without_gil([&] { shape_context(marks, across, down, cell, out); });
  return features;
}

const Submodule registered("shape_context", [](py::module_& module) {
  module.def("shape_context", describe, "edges"_a, "dx"_a, "dy"_a, "cell"_a);
});

}  // namespace
}  // namespace slempose
