#pragma once

#include <nanobind/nanobind.h>

/// The parts of `hone._core`, which hone/_core.pyi describes. They use only the public headers.
namespace hone::python {

void bind_running(nanobind::module_& core);
void bind_tuning(nanobind::module_& core);

}  // namespace hone::python
