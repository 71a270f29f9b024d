#include "inference/limb_cascade.hpp"

#include <cstring>

#include "bindings/array_lists.hpp"
#include "learning/subgradient.hpp"

namespace slempose {
namespace {

using Lists = std::vector<std::pair<Array<std::int32_t>, Array<float>>>;

std::vector<ScoredStates> copied(const Lists& lists) {
  std::vector<ScoredStates> result;
  for (const auto& [given_states, given_scores] : lists) {
    const auto states = view<2>(given_states);
    const auto scores = view<1>(given_scores);
    require(states.shape[0] > 0 && states.shape[1] == 3, "states must be shaped (one or more, 3)");
    result.push_back({std::vector<Triple>(states.shape[0]), {scores.begin(), scores.end()}});
    std::memcpy(result.back().states.data(), states.data, states.size() * sizeof(std::int32_t));
  }
  return result;
}

py::tuple refine(Array<std::int32_t> states, Triple split, Triple covered, Array<float> map, int top,
                 int left) {
  const ScoredStates found = without_gil([&, coarse = view<2>(states), scores = view<3>(map)] {
    return refine_states(coarse, split, covered, scores, top, left);
  });
  const Index count = found.scores.size();
  return py::make_tuple(Array<std::int32_t>({count, Index{3}}, count ? found.states[0].data() : nullptr),
                        Array<float>(count, found.scores.data()));
}

LevelModel make_level(std::vector<int> parents, Triple grid, Array<float> axes, Array<float> rests,
                      Array<float> score_ranges, float reach) {
  return {Tree(std::move(parents)), grid, view<2>(axes), view<3>(rests), view<2>(score_ranges), reach};
}

Arrays max_marginals(const LevelModel& level, Array<float> weights, const Lists& lists) {
  return to_arrays(without_gil(
      [&, rows = view<2>(weights), states = copied(lists)] { return level.max_marginals(rows, states); }));
}

py::tuple filtering_loss(const LevelModel& level, Array<float> weights, const Lists& lists,
                         const std::vector<int>& truth) {
  const auto rows = view<2>(weights);
  Array<float> gradient(rows.shape);
  const float loss = without_gil([&, states = copied(lists), output = mutable_view<2>(gradient)] {
    return level.filtering_loss(rows, states, truth, output);
  });
  return py::make_tuple(loss, gradient);
}

py::tuple minimise_filtering_loss(const LevelModel& level, const std::vector<Lists>& given,
                                  const std::vector<std::vector<int>>& truths, Array<float> start,
                                  const Descent& descent) {
  require(given.size() == truths.size(), "every sample needs its true states");
  std::vector<std::vector<ScoredStates>> samples;
  for (const Lists& lists : given) samples.push_back(copied(lists));
  const auto first = view<2>(start);
  const Loss loss = [&](Index sample, View1<const float> weights, View1<float> gradient) {
    return level.filtering_loss({weights.data, first.shape}, samples[sample], truths[sample],
                                {gradient.data, first.shape});
  };
  const DescentResult found =
      without_gil([&] { return descend(loss, samples.size(), {first.data, {first.size()}}, descent); });
  return py::make_tuple(Array<float>(first.shape, found.weights.data()),
                        Array<float>(found.losses.size(), found.losses.data()));
}

void bind(py::module_& module) {
  module.def("refine", refine);
  py::class_<LevelModel>(module, "LevelModel")
      .def(py::init(&make_level))
      .def("table_shapes", &LevelModel::table_shapes)
      .def("features", &LevelModel::features)
      .def("max_marginals", max_marginals)
      .def("filtering_loss", filtering_loss)
      .def("minimise_filtering_loss", minimise_filtering_loss);
}

const Submodule registered("limb_cascade", bind);

}  // namespace
}  // namespace slempose
