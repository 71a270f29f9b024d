#include "learning/boosting.hpp"

#include "bindings/binding.hpp"
#include "learning/binning.hpp"
#include "learning/trees.hpp"

namespace slempose {
namespace {

py::tuple fit(Array<std::uint8_t> rows, Array<bool> positive, Array<float> weights, Index rounds, int depth,
              bool discrete, float learning_rate, float kept_weight, float feature_share, std::uint64_t seed,
              Index fewest_to_split) {
  require(rounds >= 1, "rounds must be at least 1");
  require(depth >= 1 && depth <= kMaxTreeDepth, "depth must be from 1 to 6");
  const Index nodes = (Index{1} << depth) - 1;
  Array<std::int32_t> features({rounds, nodes});
  Array<float> thresholds({rounds, nodes}), leaves({rounds, nodes + 1});
  const GrownTrees grown{mutable_view<2>(features), mutable_view<2>(thresholds), mutable_view<2>(leaves)};
  const BoostingOptions options{discrete, learning_rate, kept_weight, feature_share, seed, fewest_to_split};
  without_gil([&, x = view<2>(rows), y = view<1>(positive), w = view<1>(weights)] {
    boost(x, y, w, options, grown);
  });
  return py::make_tuple(features, thresholds, leaves);
}

Array<float> margins(Array<std::int32_t> features, Array<float> thresholds, Array<float> leaves,
                     Array<float> rows) {
  const Trees trees{view<2>(features), view<2>(thresholds), view<2>(leaves)};
  const auto input = view<2>(rows);
  Array<float> result(input.shape[0]);
  without_gil([&, output = mutable_view<1>(result)] { tree_margins(trees, input, output); });
  return result;
}

Array<float> slide(Array<std::int32_t> features, Array<float> thresholds, Array<float> leaves,
                   Array<std::uint8_t> values, Array<std::int32_t> offsets, Array<std::int32_t> starts) {
  const Trees trees{view<2>(features), view<2>(thresholds), view<2>(leaves)};
  Array<float> result({view<2>(offsets).shape[0], view<1>(starts).size(), kWindowRun});
  without_gil([&, bytes = view<1>(values), taps = view<2>(offsets), runs = view<1>(starts),
               output = mutable_view<3>(result)] { window_margins(trees, bytes, taps, runs, output); });
  return result;
}

Array<std::uint8_t> binned(Array<double> rows, Array<double> cuts) {
  Array<std::uint8_t> bins(view<2>(rows).shape);
  without_gil(
      [in = view<2>(rows), at = view<2>(cuts), out = mutable_view<2>(bins)] { to_bins(in, at, out); });
  return bins;
}

void bind(py::module_& module) {
  module.attr("WINDOW_RUN") = kWindowRun;
  module.attr("CUTS") = kCuts;
  module.def("to_bins", binned);
  module.def("fit", fit);
  module.def("margins", margins);
  module.def("window_margins", slide);
}

const Submodule registered("boosting", bind);

}  // namespace
}  // namespace slempose
