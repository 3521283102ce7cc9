#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

/// A rewrite gives a kernel with the same buffers and the same results, up to rounding, or nothing
/// when its pattern is absent. Stored schedules name rewrites, and the stages and axes that they
/// make, so those names are a format.
namespace hone {

/// What a rewrite may do to results. Each class allows more than the one before it.
enum class Accuracy : uint8_t {
  reorders,  ///< It computes the same terms, in another order or in a wider type.
  guarded,   ///< It is accurate only on some data. A guard tests the data of each call.
};

/// A row of the table of rewrites.
struct Rewrite {
  /// Why it exists, which decides the families that it appears in.
  enum class Purpose : uint8_t {
    precision,    ///< None: the plain schedule applies it.
    cleanup,      ///< Every family, after its other rewrites, since it is never slower.
    parallelism,  ///< Its own, where threads can divide only a nest's results.
    arithmetic,   ///< Its own, but only those in which arithmetic can be the limit.
  };
  using Function = std::optional<Kernel> (*)(const Kernel&);

  std::string name;
  Purpose purpose;
  Accuracy accuracy;
  Function apply;
  /// For `Accuracy::guarded`: a kernel with the same inputs and one `i32` result, which is 0 if the
  /// rewritten kernel must not run on them.
  Function guard = nullptr;
  /// It divides a kernel's arithmetic by no more than this.
  double most_saving = 1;
  /// It makes 8-bit factors 16 bits wide, which pays only on targets that ask for it.
  bool widens_bytes = false;
};

/// Families and cleanups follow this order.
std::span<const Rewrite> all_rewrites();

/// Applies the named rewrites in order. Throws `IllegalSchedule` if one is unknown or does not
/// match.
Kernel apply_rewrites(const Kernel& kernel, const std::vector<std::string>& names);

/// Applies the named rewrites, then each cleanup that matches, which it adds to `names`.
Kernel apply_with_cleanups(const Kernel& kernel, std::vector<std::string>& names);

/// The rows that match the kernel, among those with this purpose.
std::vector<const Rewrite*> matching_rewrites(const Kernel& kernel, Rewrite::Purpose purpose);

/// The loosest class among the named rewrites. Throws `IllegalSchedule` if one is unknown.
Accuracy accuracy_of(const std::vector<std::string>& names);

/// Whether some rewrite of this class matches the kernel.
bool has_rewrite(const Kernel& kernel, Accuracy accuracy);

/// The most by which a rewrite of a class up to `loosest` divides the kernel's arithmetic.
double most_saving(const Kernel& kernel, Accuracy loosest, bool widens_bytes = false);

/// The guard of the list's one guarded rewrite, if it has one. Lowering runs it first, and falls
/// back on the kernel as it was. Throws `IllegalSchedule`.
std::optional<Kernel> guard_of(const Kernel& kernel, const std::vector<std::string>& names);

}  // namespace hone
