#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/vm/bytecode.h"
#include "session/problems/source/problem_file.h"

namespace hone::source {

/// One call of an entry, with everything decided.
struct Call {
  Setting setting;
  /// A tensor's `buffer` is among the kernel's. For a CPU, only the arguments count.
  gpu::ForeignCall launch;
  /// Whether to compare the function's types with the problem file's, which takes a second build.
  bool checks_types = false;
};

/// Compiles one entry of a problem for one target. It may be used from several threads at once.
class Toolchain {
 public:
  virtual ~Toolchain() = default;

  /// The compiler and its version, on one line.
  virtual std::string identity() const = 0;

  /// Gives `executable` its code. It has one kernel, which for a GPU has one launch. Throws
  /// `InputError` with the compiler's message.
  virtual void compile(const Call& call, vm::Executable& executable,
                       const std::stop_token& stop) const = 0;
};

// These throw `InputError` if the compiler is missing. The problem must outlive the result.

std::unique_ptr<Toolchain> c_toolchain(const ProblemFile& problem, const Entry& entry,
                                       const Target& target);
std::unique_ptr<Toolchain> cuda_toolchain(const ProblemFile& problem, const Entry& entry,
                                          const Target& target);
std::unique_ptr<Toolchain> opencl_toolchain(const ProblemFile& problem, const Entry& entry);

}  // namespace hone::source
