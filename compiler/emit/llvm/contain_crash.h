#pragma once

#include <functional>

#include "runtime/base/error.h"

namespace hone {

/// LLVM failed on valid code. Another schedule gives other code, which it may well compile.
class LlvmCrash : public Error {
 public:
  using Error::Error;
};

/// Calls `work` as `catch_crash` does, and throws `LlvmCrash` if it crashes or reports a fatal
/// error to LLVM.
void contain_crash(const std::function<void()>& work);

}  // namespace hone
