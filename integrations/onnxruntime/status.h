#pragma once

#include <onnxruntime_cxx_api.h>

#include <exception>

#include "runtime/base/error.h"

namespace hone::ort {

/// No exception may reach ONNX Runtime.
template <typename Work>
OrtStatus* status_of(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const InputError& error) {
    return Ort::GetApi().CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  }
}

}  // namespace hone::ort
