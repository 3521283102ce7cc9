#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "runtime/base/bytes.h"
#include "runtime/vm/module.h"
#include "session/problems/source/toolchain.h"

namespace hone::source {

/// Makes modules of a problem's code. The `main` of each takes the arguments that are read, and
/// returns those that are written. It may be used from several threads at once.
class SourceBuilder {
 public:
  /// Throws `InputError` if the target does not run the problem's language, or a compiler is
  /// missing. The problem must outlive it.
  SourceBuilder(const ProblemFile& problem, Target target);

  std::string compiler() const { return tuned_->identity(); }

  // These throw `InputError` with the compiler's message, or `BuildInterrupted`.

  Bytes build(const Setting& setting, const Dimensions& sizes, const std::stop_token& stop) const;
  /// It also holds the inputs that files give, as the defaults of its parameters.
  Bytes build_reference(const Dimensions& sizes, const std::stop_token& stop) const;

 private:
  const ProblemFile& problem_;
  Target target_;
  std::unique_ptr<Toolchain> tuned_;
};

/// Throws `InputError` unless the target runs the problem's language.
void require_suitable(const ProblemFile& problem, const Target& target);

}  // namespace hone::source
