#include "learning/subgradient.hpp"

#include "bindings/array_lists.hpp"
#include "learning/hinge_loss.hpp"

namespace slempose {
namespace {

using GivenBins = std::vector<Array<std::int32_t>>;

/// Holds the arrays that a HingeSample views.
struct GivenSample {
  std::vector<std::tuple<int, Array<std::uint8_t>, Array<float>>> variables;
  std::vector<std::tuple<int, int, int, Array<std::uint8_t>>> pairs;
  float weight;

  HingeSample viewed() const {
    HingeSample sample{{}, {}, weight};
    for (const auto& [kind, features, errors] : variables) {
      sample.variables.push_back({kind, view<2>(features), view<1>(errors)});
    }
    for (const auto& [kind, first, second, features] : pairs) {
      sample.pairs.push_back({kind, first, second, view<3>(features)});
    }
    return sample;
  }
};

std::vector<Bins> viewed(const GivenBins& given) {
  std::vector<Bins> bins;
  for (const auto& own : given) bins.push_back(view<2>(own));
  return bins;
}

py::tuple one_hinge_loss(const GivenSample& sample, const GivenBins& bins, Array<float> weights) {
  std::vector<float> gradient(weights.size());
  const float loss =
      hinge_loss(sample.viewed(), viewed(bins), view<1>(weights), {gradient.data(), {weights.size()}});
  return py::make_tuple(loss, Array<float>(gradient.size(), gradient.data()));
}

py::tuple minimise_hinge_loss(const std::vector<GivenSample>& given, const GivenBins& given_bins,
                              Array<float> smoothing, const Descent& descent) {
  std::vector<HingeSample> samples;
  for (const GivenSample& sample : given) samples.push_back(sample.viewed());
  const Loss loss = [&, bins = viewed(given_bins)](Index i, View1<const float> weights,
                                                   View1<float> gradient) {
    return hinge_loss(samples[i], bins, weights, gradient);
  };
  const DescentResult found = without_gil([&, shares = view<2>(smoothing)] {
    const std::vector<float> zeros(shares.shape[0]);
    return descend(loss, samples.size(), {zeros.data(), {shares.shape[0]}}, descent, shares);
  });
  return py::make_tuple(Array<float>(found.weights.size(), found.weights.data()),
                        Array<float>(found.losses.size(), found.losses.data()));
}

void bind(py::module_& module) {
  py::class_<Descent>(module, "Descent")
      .def(py::init<std::vector<Index>, std::vector<double>, double, double>());
  py::class_<GivenSample>(module, "HingeSample")
      .def(py::init<decltype(GivenSample::variables), decltype(GivenSample::pairs), float>());
  module.def("hinge_loss", one_hinge_loss);
  module.def("minimise_hinge_loss", minimise_hinge_loss);
}

const Submodule registered("subgradient", bind);

}  // namespace
}  // namespace slempose
