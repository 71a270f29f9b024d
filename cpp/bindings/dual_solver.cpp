#include "learning/dual_solver.hpp"

#include "bindings/binding.hpp"

namespace slempose {
namespace {

// A solver has state and no lock, so its methods keep the GIL.
void bind(py::module_& module) {
  py::class_<DualSolver>(module, "DualSolver")
      .def(py::init([](const Array<float>& filters, const Array<float>& coupling, const Array<float>& scalars,
                       const Array<float>& variances, const Array<float>& floors) {
             return DualSolver({view<2>(filters), view<2>(coupling), view<1>(scalars), view<1>(variances),
                                view<1>(floors)});
           }),
           "filters"_a, "coupling"_a, "scalars"_a, "variances"_a, "floors"_a)
      .def(
          "add",
          [](DualSolver& solver, const Array<std::int32_t>& filter_ids, const Array<float>& patches,
             const Array<std::int32_t>& scalar_ids, const Array<float>& values, const Array<float>& losses,
             double cost) {
            solver.add({view<2>(filter_ids), view<3>(patches), view<2>(scalar_ids), view<2>(values),
                        view<1>(losses)},
                       cost);
          },
          "filter_ids"_a, "patches"_a, "scalar_ids"_a, "values"_a, "losses"_a, "cost"_a)
      .def(
          "visit",
          [](DualSolver& solver, const Array<std::int64_t>& examples) {
            return solver.visit(view<1>(examples));
          },
          "examples"_a)
      .def("__len__", &DualSolver::size)
      .def("filters",
           [](const DualSolver& solver) {
             return Array<float>(solver.filters().shape, solver.filters().data);
           })
      .def("scalars", [](const DualSolver& solver) {
        const auto scalars = solver.scalars();
        return Array<float>(static_cast<Index>(scalars.size()), scalars.data());
      });
}

const Submodule registered("dual_solver", bind);

}  // namespace
}  // namespace slempose
