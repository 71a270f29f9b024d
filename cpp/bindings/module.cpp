// The extension module: its run-time switches, and every submodule that the other files declare.
#include <map>

#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "bindings/binding.hpp"

namespace slempose {
namespace {

auto& submodules() {
  static std::map<std::string, void (*)(py::module_&)> by_name;
  return by_name;
}

void raise_pending_signal() {
  py::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

Submodule::Submodule(const char* name, void (*bind)(py::module_&)) { submodules()[name] = bind; }

}  // namespace slempose

PYBIND11_MODULE(_core, module) {
  using namespace slempose;
  set_interrupt_check(raise_pending_signal);
  module.def("num_threads", num_threads);
  module.def("set_num_threads", set_num_threads, "count"_a);
  module.def("set_thread_serial", set_thread_serial, "serial"_a);
  module.def("widest_lanes", widest_lanes);
  module.def("limit_lanes", limit_lanes, "most"_a);
  for (const auto& [name, bind] : submodules()) {
    auto submodule = module.def_submodule(name.c_str());
    bind(submodule);
  }
}
