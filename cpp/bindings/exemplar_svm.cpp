#include "retrieval/exemplar_svm.hpp"

#include "bindings/binding.hpp"

namespace slempose {
namespace {

Array<float> directions(const Array<float>& pool_array, const Array<float>& x_array,
                        const Array<std::int32_t>& visit_array, double ridge) {
  const auto pool = view<2>(pool_array), x = view<2>(x_array);
  const auto visits = view<1>(visit_array);
  Array<float> result({x.shape[0], x.shape[1]});
  const auto sums = mutable_view<2>(result);
  without_gil([&] { exemplar_svms(pool, x, visits, ridge, sums); });
  return result;
}

Array<float> counts(const Array<float>& gram_array, const Array<float>& product_array,
                    const Array<float>& square_array, const Array<std::int32_t>& visit_array, double ridge) {
  const auto gram = view<2>(gram_array), products = view<2>(product_array);
  const auto squares = view<1>(square_array);
  const auto visits = view<1>(visit_array);
  Array<float> result({products.shape[0], products.shape[1]});
  const auto taken = mutable_view<2>(result);
  without_gil([&] { exemplar_svm_counts(gram, products, squares, visits, ridge, taken); });
  return result;
}

void bind(py::module_& module) {
  module.def("directions", directions, "pool"_a, "x"_a, "visits"_a, "ridge"_a);
  module.def("counts", counts, "gram"_a, "products"_a, "squares"_a, "visits"_a, "ridge"_a);
}

const Submodule registered("exemplar_svm", bind);

}  // namespace
}  // namespace slempose
