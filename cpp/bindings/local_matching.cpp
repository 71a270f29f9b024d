#include "bindings/binding.hpp"
#include "retrieval/local/asmk.hpp"
#include "retrieval/local/close_codes.hpp"
#include "retrieval/local/matching.hpp"
#include "retrieval/local/signs.hpp"
#include "retrieval/local/verification.hpp"

namespace slempose {
namespace {

using Bytes = Array<std::uint8_t>;
using Words = Array<std::uint16_t>;
using Starts = Array<std::uint32_t>;

py::tuple aggregated(const Words& words, const Array<float>& residuals) {
  const auto result = aggregate(view<1>(words), view<2>(residuals));
  const Index count = result.words.size();
  return py::make_tuple(Words(count, result.words.data()), Bytes({count, kCodeBytes}, result.codes.data()));
}

void inverted(const Words& words, const Bytes& lengths, const Bytes& signs, Starts starts, Words word_counts,
              Words pictures, Bytes codes) {
  const NewInvertedFile file{mutable_view<1>(starts), mutable_view<1>(word_counts), mutable_view<1>(pictures),
                             mutable_view<2>(codes)};
  without_gil([&, w = view<2>(words), l = view<2>(lengths), s = view<3>(signs)] { invert(w, l, s, file); });
}

Array<float> scored(const Words& words, const Bytes& query_codes, const Array<float>& weights,
                    const Starts& starts, const Words& word_counts, const Words& pictures,
                    const Bytes& codes) {
  const InvertedFile file{view<1>(starts), view<1>(word_counts), view<1>(pictures), view<2>(codes)};
  Array<float> scores(word_counts.size());
  without_gil([&, w = view<1>(words), c = view<2>(query_codes), k = view<1>(weights),
               out = mutable_view<1>(scores)] { asmk_scores(file, w, c, k, out); });
  return scores;
}

Array<std::int32_t> matched(const Words& words, const Array<std::int32_t>& features,
                            const Array<float>& residuals, const Words& stored_words,
                            const Array<float>& lengths, const Bytes& signs, float limit) {
  const Assignments query{view<1>(words), view<1>(features), view<2>(residuals)};
  const StoredFeatures stored{view<1>(stored_words), view<1>(lengths), view<2>(signs)};
  const auto matches = without_gil([&] { return match_features(query, stored, limit); });
  return Array<std::int32_t>({static_cast<Index>(matches.size()), Index{2}},
                             reinterpret_cast<const std::int32_t*>(matches.data()));
}

py::tuple fitted(const Array<float>& source, const Array<float>& target, double tolerance) {
  const auto fit =
      without_gil([&, a = view<2>(source), b = view<2>(target)] { return fit_affine(a, b, tolerance); });
  return py::make_tuple(Array<double>({2, 3}, fit.map.data()),
                        Array<Index>(fit.inliers.size(), fit.inliers.data()));
}

Array<Index> paired(const Words& groups, const Bytes& codes, int most_distance) {
  const auto pairs =
      without_gil([&, g = view<1>(groups), c = view<2>(codes)] { return close_codes(g, c, most_distance); });
  return Array<Index>({static_cast<Index>(pairs.size()), Index{2}},
                      reinterpret_cast<const Index*>(pairs.data()));
}

void bind(py::module_& module) {
  module.def("aggregate", aggregated, "words"_a, "residuals"_a);
  module.def("invert", inverted, "words"_a, "lengths"_a, "signs"_a, "starts"_a.noconvert(),
             "word_counts"_a.noconvert(), "pictures"_a.noconvert(), "codes"_a.noconvert());
  module.def("asmk_scores", scored, "words"_a, "query_codes"_a, "weights"_a, "starts"_a, "word_counts"_a,
             "pictures"_a, "codes"_a);
  module.def("match_features", matched, "words"_a, "features"_a, "residuals"_a, "stored_words"_a, "lengths"_a,
             "signs"_a, "limit"_a);
  module.def("close_codes", paired, "groups"_a, "codes"_a, "most_distance"_a);
  module.def("fit_affine", fitted, "source"_a, "target"_a, "tolerance"_a);
}

const Submodule registered("local_matching", bind);

}  // namespace
}  // namespace slempose
