#include <pybind11/stl.h>

#include "bindings/binding.hpp"
#include "features/contours.hpp"
#include "features/limb_cues.hpp"
#include "features/limb_pairs.hpp"
#include "features/segments.hpp"

namespace slempose {
namespace {

Array<float> affinities(Array<float> openness, Array<std::int32_t> regions, Index count, int radius) {
  Array<float> result({count, count});
  without_gil([&, open = view<2>(openness), labels = view<2>(regions), output = mutable_view<2>(result)] {
    region_affinities(open, labels, radius, output);
  });
  return result;
}

Array<std::int32_t> split(Array<float> points, Array<float> sizes, Array<std::int32_t> groups, int count) {
  Array<std::int32_t> result(view<1>(groups).size(), groups.data());
  without_gil([&, rows = view<2>(points), weights = view<1>(sizes), output = mutable_view<1>(result)] {
    split_groups(rows, weights, count, output);
  });
  return result;
}

py::list trace(Array<std::int32_t> segments, float spacing) {
  py::list result;
  for (const Contour& contour :
       without_gil([&, labels = view<2>(segments)] { return trace_contours(labels, spacing); })) {
    if (!contour.empty())
      result.append(Array<float>({static_cast<Index>(contour.size()), Index{4}}, &contour[0].x));
  }
  return result;
}

Array<std::uint8_t> support(Array<float> points, Array<std::int32_t> contour_of_point, Array<float> sticks,
                            float near, float far) {
  Array<std::uint8_t> result({view<3>(sticks).shape[0], kContourTracks, kSupportTolerances});
  without_gil(
      [&, rows = view<2>(points), contours = view<1>(contour_of_point), limbs = view<3>(sticks),
       output = mutable_view<3>(result)] { contour_support(rows, contours, limbs, near, far, output); });
  return result;
}

Array<float> means(Array<float> maps, Array<float> sticks, int samples, Array<float> offsets) {
  Array<float> result({view<3>(sticks).shape[0], view<3>(maps).shape[2]});
  without_gil([&, planes = view<3>(maps), limbs = view<3>(sticks), lines = view<1>(offsets),
               output = mutable_view<2>(result)] { stick_means(planes, limbs, samples, lines, output); });
  return result;
}

Array<float> shapes(Array<std::int32_t> superpixels, Array<float> sticks) {
  Array<float> result({view<3>(sticks).shape[0], kShapeFeatures});
  without_gil([&, labels = view<2>(superpixels), limbs = view<3>(sticks), output = mutable_view<2>(result)] {
    region_shapes(labels, limbs, output);
  });
  return result;
}

using LimbArrays = std::tuple<Array<std::uint8_t>, Array<float>, Array<float>, Array<float>,
                              Array<std::uint8_t>, Array<std::uint64_t>>;

Limbs limbs_of(const LimbArrays& arrays) {
  const auto& [features, frames, colours, embeddings, contours, tracks] = arrays;
  return {view<2>(features),   view<2>(frames),   view<2>(colours),
          view<2>(embeddings), view<3>(contours), view<1>(tracks)};
}

Array<std::uint8_t> columns(const LimbArrays& parents, const LimbArrays& children,
                            Array<std::int32_t> parent_of_pair, Array<std::int32_t> child_of_pair,
                            float reach, Index width) {
  const Limbs upper = limbs_of(parents), lower = limbs_of(children);
  Array<std::uint8_t> result({kPairFeatures + lower.features.shape[0] + upper.features.shape[0], width});
  without_gil(
      [&, first = view<1>(parent_of_pair), second = view<1>(child_of_pair),
       output = mutable_view<2>(result)] { pair_columns(upper, lower, first, second, reach, output); });
  return result;
}

void bind(py::module_& module) {
  module.def("region_affinities", affinities);
  module.def("split_groups", split);
  module.def("trace_contours", trace);
  module.def("contour_support", support);
  module.def("stick_means", means);
  module.def("region_shapes", shapes);
  module.def("pair_columns", columns);
  module.attr("CONTOUR_TRACKS") = kContourTracks;
  module.attr("EMBEDDING_SIZE") = kEmbeddingSize;
}

const Submodule registered("cues", bind);

}  // namespace
}  // namespace slempose
