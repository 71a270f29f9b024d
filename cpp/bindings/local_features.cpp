#include "bindings/binding.hpp"
#include "features/dense_sift.hpp"
#include "retrieval/vlad.hpp"

namespace slempose {
namespace {

/// One image per scale, (scales, rows, columns), each smoothed for its own bin size.
py::tuple describe(const Array<float>& image_array, const Array<Index>& bin_array, Index step) {
  const auto images = view<3>(image_array);
  const auto bins = view<1>(bin_array);
  require(bins.size() == images.shape[0], "there must be one bin size per image");
  std::vector<SiftGrid> grids;
  Index total = 0;
  for (Index bin : bins) {
    const SiftGrid& grid = grids.emplace_back(SiftGrid{bin, step});
    grid.check();
    total += grid.count(images.shape[1]) * grid.count(images.shape[2]);
  }
  Array<float> descriptor_array({total, kSiftLength}), point_array({total, Index{2}});
  float *descriptors = descriptor_array.mutable_data(), *points = point_array.mutable_data();
  without_gil([&] {
    for (Index scale = 0; scale < images.shape[0]; ++scale) {
      const SiftGrid grid = grids[scale];
      const Index down = grid.count(images.shape[1]), across = grid.count(images.shape[2]);
      dense_root_sift(images[scale], grid, {descriptors, {down * across, kSiftLength}});
      descriptors += down * across * kSiftLength;
      for (Index i = 0; i < down * across; ++i) {
        *points++ = i % across * step + 1.5f * grid.bin;
        *points++ = i / across * step + 1.5f * grid.bin;
      }
    }
  });
  return py::make_tuple(descriptor_array, point_array);
}

Array<std::int32_t> assign(const Array<float>& row_array, const Array<float>& centre_array) {
  const auto rows = view<2>(row_array), centres = view<2>(centre_array);
  Array<std::int32_t> result(rows.shape[0]);
  const auto nearest = mutable_view<1>(result);
  without_gil([&] { nearest_centres(rows, centres, nearest); });
  return result;
}

Array<float> aggregate(const Array<float>& row_array, const Array<float>& centre_array,
                       const Array<float>& basis_array, float power) {
  const auto rows = view<2>(row_array), centres = view<2>(centre_array);
  const auto bases = view<3>(basis_array);
  Array<float> result({centres.shape[0], centres.shape[1]});
  const auto encoded = mutable_view<2>(result);
  without_gil([&] { vlad(rows, centres, bases, power, encoded); });
  return result;
}

void bind(py::module_& module) {
  module.def("dense_root_sift", describe, "images"_a, "bins"_a, "step"_a);
  module.def("nearest_centres", assign, "rows"_a, "centres"_a);
  module.def("vlad", aggregate, "rows"_a, "centres"_a, "bases"_a, "power"_a);
}

const Submodule registered("local_features", bind);

}  // namespace
}  // namespace slempose
