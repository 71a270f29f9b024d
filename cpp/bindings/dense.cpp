#include "inference/dense.hpp"

#include <pybind11/stl.h>

#include <tuple>

#include "bindings/binding.hpp"
#include "inference/cascade.hpp"
#include "inference/distance_transform.hpp"
#include "inference/k_best.hpp"

namespace slempose {
namespace {

/// Stiffness and rest, each (springs, 2) in x, y order; a SpringsOf; the type scores.
using EdgeArrays = std::tuple<Array<float>, Array<float>, int, Array<float>>;
using ModelArrays = std::tuple<Array<float>, std::vector<int>, std::vector<std::optional<EdgeArrays>>>;

Edge to_edge(const EdgeArrays& given) {
  const auto stiffness = view<2>(std::get<0>(given)), rest = view<2>(std::get<1>(given));
  const int springs_of = std::get<2>(given);
  const auto table = view<3>(std::get<3>(given));
  require(stiffness.shape == rest.shape && rest.shape[1] == 2, "springs must be shaped (springs, 2)");
  require(springs_of >= 0 && springs_of <= static_cast<int>(SpringsOf::kPair), "unknown kind of springs");
  Edge edge{table.shape[1], static_cast<SpringsOf>(springs_of), {table.begin(), table.end()}, {}, {}};
  for (Index i = 0; i < rest.shape[0]; ++i) {
    edge.x.push_back({stiffness(i, 0), rest(i, 0)});
    edge.y.push_back({stiffness(i, 1), rest(i, 1)});
  }
  return edge;
}

std::vector<Edge> to_edges(const ModelArrays& given) {
  std::vector<Edge> edges;
  for (const auto& each : std::get<2>(given)) edges.push_back(each ? to_edge(*each) : Edge{});
  return edges;
}

DenseModel to_model(const ModelArrays& given) {
  return {view<4>(std::get<0>(given)), Tree(std::get<1>(given)), to_edges(given)};
}

Array<std::int64_t> to_array(const std::vector<DenseState>& states) {
  Array<std::int64_t> array({static_cast<Index>(states.size()), Index{3}});
  std::int64_t* out = array.mutable_data();
  for (const auto& [type, row, column] : states) *out++ = type, *out++ = row, *out++ = column;
  return array;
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

py::tuple best_pose(const ModelArrays& given, bool with_max_marginals) {
  const DenseModel model = to_model(given);
  Array<float> max_marginals(with_max_marginals ? model.scores.shape : std::array<Index, 4>{});
  const MaxProduct found =
      without_gil([&, out = mutable_view<4>(max_marginals)] { return max_product(model, out); });
  return py::make_tuple(to_array(found.pose.states), found.pose.score, max_marginals, found.offset);
}

py::tuple marginals_of(const ModelArrays& given) {
  const DenseModel model = to_model(given);
  Array<float> marginals(model.scores.shape);
  const double log_partition =
      without_gil([&, out = mutable_view<4>(marginals)] { return sum_product(model, out); });
  return py::make_tuple(marginals, log_partition);
}

py::list best_poses(const ModelArrays& given, Index k, Index radius) {
  const DenseModel model = to_model(given);
  py::list poses;
  for (const DensePose& pose : without_gil([&] { return k_best(model, k, radius); }))
    poses.append(py::make_tuple(to_array(pose.states), pose.score));
  return poses;
}

Array<std::uint8_t> kept_states(const Array<float>& max_marginals, double alpha) {
  Array<std::uint8_t> kept(view<1>(max_marginals).size());
  without_gil(
      [&, values = view<1>(max_marginals), out = mutable_view<1>(kept)] { prune(values, alpha, out); });
  return kept;
}

py::tuple coarse_to_fine(const ModelArrays& given, const std::vector<double>& alphas) {
  const Cascade found = without_gil([&, scores = view<4>(std::get<0>(given)), edges = to_edges(given)] {
    return cascade(scores, Tree(std::get<1>(given)), edges, alphas);
  });
  py::list levels;
  for (const PrunedLevel& level : found.levels)
    levels.append(py::make_tuple(level.stride, Array<std::uint8_t>(level.shape, level.survivors.data())));
  return py::make_tuple(to_array(found.pose.states), found.pose.score, levels);
}

const Submodule registered("dense", [](py::module_& module) {
  module.def("distance_transform", transform, "scores"_a, "stiffness"_a, "rest"_a);
  module.def("max_product", best_pose, "model"_a, "max_marginals"_a);
  module.def("sum_product", marginals_of, "model"_a);
  module.def("k_best", best_poses, "model"_a, "k"_a, "radius"_a);
  module.def("prune", kept_states, "max_marginals"_a, "alpha"_a);
  module.def("cascade", coarse_to_fine, "model"_a, "alphas"_a);
});

}  // namespace
}  // namespace slempose
