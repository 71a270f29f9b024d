// Lends the core SciPy's BLAS and LAPACK, which SciPy exports as capsules named after their signatures.
#include "base/blas.hpp"

#include "bindings/binding.hpp"

namespace slempose {
namespace {

void* find_in_scipy(const char* name) {
  py::gil_scoped_acquire held;
  for (const char* library : {"scipy.linalg.cython_blas", "scipy.linalg.cython_lapack"}) {
    const py::dict routines = py::module_::import(library).attr("__pyx_capi__");
    if (!routines.contains(name)) continue;
    const py::capsule capsule = routines[name];
    if (std::string(capsule.name()).find(", int *") == std::string::npos) {
      throw py::import_error("slempose needs a SciPy whose BLAS has 32-bit integers, as in its wheels");
    }
    return capsule.get_pointer();
  }
  throw py::import_error(std::string("SciPy does not provide ") + name);
}

[[maybe_unused]] const bool provided = (set_blas_source(find_in_scipy), true);

}  // namespace
}  // namespace slempose
