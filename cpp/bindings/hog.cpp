#include "features/hog.hpp"

#include <algorithm>

#include "bindings/binding.hpp"
#include "features/filters.hpp"

namespace slempose {
namespace {

Array<float> describe(const Array<std::uint8_t>& image, int cell) {
  const auto pixels = view<3>(image);
  Array<float> features({hog_cells(pixels.shape[0], cell), hog_cells(pixels.shape[1], cell), kHogChannels});
  const auto out = mutable_view<3>(features);
  without_gil([&] { hog(pixels, cell, out); });
  return features;
}

Array<float> respond(const Array<float>& features, const Array<float>& filters) {
  const auto cells = view<3>(features);
  const auto weights = view<4>(filters);
  const auto places = [&](int axis) {
    return std::max<Index>(0, cells.shape[axis] - weights.shape[axis + 1] + 1);
  };
  Array<float> responses({weights.shape[0], places(0), places(1)});
  const auto out = mutable_view<3>(responses);
  without_gil([&] { filter_responses(cells, weights, out); });
  return responses;
}

const Submodule registered("hog", [](py::module_& module) {
  module.def("hog", describe, "image"_a, "cell"_a);
  module.def("filter_responses", respond, "features"_a, "filters"_a);
});

}  // namespace
}  // namespace slempose
