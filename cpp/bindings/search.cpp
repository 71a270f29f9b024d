#include <pybind11/stl.h>

#include <optional>

#include "bindings/binding.hpp"
#include "retrieval/byte_copies.hpp"
#include "retrieval/top_k.hpp"

namespace slempose {
namespace {

/// Never a copy: these arrays may be larger than memory.
StoredRows stored_rows(const py::array& array) {
  const auto size = array.itemsize();
  require(size <= 8 && array.dtype().kind() == 'f' && array.dtype().attr("isnative").cast<bool>(),
          "stored rows must be floats in this machine's byte order");
  require(array.ndim() == 2 && (array.flags() & py::array::c_style),
          "stored rows must be a contiguous matrix");
  require(reinterpret_cast<std::uintptr_t>(array.data()) % size == 0, "stored rows must be aligned");
  const auto precision = size == 2 ? Precision::kHalf : size == 4 ? Precision::kSingle : Precision::kDouble;
  return {array.data(), array.shape(0), array.shape(1), precision};
}

py::tuple rank(const Array<float>& queries, const py::array& vectors, const Array<std::uint8_t>& live,
               Index k, const std::string& kernel, double gamma,
               const std::optional<Array<double>>& query_terms, const std::optional<py::array>& terms,
               const std::optional<Array<float>>& scales,
               const std::optional<Array<std::int64_t>>& candidates,
               const std::optional<Array<std::uint8_t>>& byte_copies) {
  require(k > 0, "k must be at least 1");
  const Collection collection{stored_rows(vectors), terms ? stored_rows(*terms) : StoredRows{},
                              scales ? view<2>(*scales) : View2<const float>{}, view<1>(live),
                              Kernel::named(kernel, gamma)};
  const Queries asked{view<2>(queries), query_terms ? view<2>(*query_terms) : View2<const double>{}};
  Array<std::int64_t> rows({asked.vectors.shape[0], k});
  Array<float> scores({asked.vectors.shape[0], k});
  const Ranking ranking{mutable_view<2>(rows), mutable_view<2>(scores)};
  if (candidates) {
    const auto among = view<2>(*candidates);
    without_gil([&] { top_k_among(collection, asked, among, ranking); });
  } else if (byte_copies) {
    const auto tiles = view<2>(*byte_copies);
    without_gil([&] { top_k_filtered(collection, asked, tiles, ranking); });
  } else {
    without_gil([&] { top_k(collection, asked, ranking); });
  }
  return py::make_tuple(rows, scores);
}

void copy_as_bytes(const py::array& vectors, Array<std::uint8_t> tile_array) {
  const auto stored = stored_rows(vectors);
  const auto tiles = mutable_view<2>(tile_array);
  without_gil([&] { make_byte_copies(stored, tiles); });
}

void bind(py::module_& module) {
  module.def("top_k", rank, "queries"_a, "vectors"_a, "live"_a, "k"_a, py::kw_only(), "kernel"_a = "linear",
             "gamma"_a = 0.0, "query_terms"_a = py::none(), "terms"_a = py::none(), "scales"_a = py::none(),
             "candidates"_a = py::none(), "byte_copies"_a = py::none());
  module.def("make_byte_copies", copy_as_bytes, "vectors"_a, "tiles"_a.noconvert());
  module.def("byte_tile_size", byte_tile_size);
  module.attr("BYTE_TILE_ROWS") = kByteTileRows;
  module.attr("MAX_BYTE_WIDTH") = kMaxByteWidth;
}

const Submodule registered("search", bind);

}  // namespace
}  // namespace slempose
