#include <hone/runtime.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>
#include <stdexcept>

#include "python/bindings.h"

namespace nb = nanobind;

namespace {

/// A message may quote a path or a name that is not UTF-8.
void set_error(const char* type, const char* message) {
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(
      message, static_cast<Py_ssize_t>(std::strlen(message)), "backslashreplace"));
  const nb::object error = nb::module_::import_("hone.errors").attr(type);
  PyErr_SetObject(error.ptr(), text.ptr());
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::invalid_argument& error) {
    set_error("InputError", error.what());
  } catch (const std::runtime_error& error) {
    set_error("Error", error.what());
  }
}

}  // namespace

NB_MODULE(_core, core) {
  nb::register_exception_translator(translate);
  core.attr("version") = hone_version();
  core.def("hash_memory", [](uintptr_t address, size_t bytes) {
    return XXH3_64bits(reinterpret_cast<const void*>(address), bytes);
  });
  core.def("load_plugin", [](const nb::bytes& path) {
    hone::runtime::load_plugin(std::string(path.c_str(), path.size()));
  });
  hone::python::bind_running(core);
  hone::python::bind_tuning(core);
}
