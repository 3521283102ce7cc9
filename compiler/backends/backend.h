#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/backends/probes.h"
#include "compiler/backends/space.h"
#include "compiler/loops/loop_pass.h"
#include "compiler/loops/slot.h"
#include "compiler/schedule/nest.h"
#include "runtime/vm/bytecode.h"

namespace hone {

/// All that code outside backends/ may assume about how a target runs kernels.
struct Capabilities {
  /// A `Slot` may start at any element, so a concatenation may need no code.
  bool joins_in_place = false;
  /// A call may start to read an input only a multiple of this many bytes into it.
  int64_t offset_alignment = 1;
  bool runs_loop_passes = false;
  bool has_f64 = true;
  /// Several threads run a nest, but can divide only its results and not its reduction.
  bool divides_only_results = false;
  /// Targets of one identity have different limits, so a stored schedule may be illegal here.
  bool limits_vary = false;
  /// How quantised activations are stored. Records are keyed by kernels that hold this type.
  DType quantized_activations = DType::i8;
  /// How many 8-bit multiply-adds take the time of one in `f32`.
  int byte_products = 1;
  /// Likewise with two factors of `bf16`, and of `f16`, whose products are summed in `f32`.
  int bf16_products = 1;
  int f16_products = 1;
  /// One instruction turns a vector of `f16` into `f32`.
  bool widens_f16 = true;
  /// A tensor that a model declares as 16-bit floats is stored so, and products read it so.
  bool stores_halves = false;
  /// Each stage that is stored costs a launch and a pass through memory, even within one kernel.
  bool launches_stages = false;
  /// Matrix units copy a factor of 8 or 16 bits fast only in aligned runs of this many bytes. It is
  /// 0 if there are none.
  int64_t factor_run_bytes = 0;
  /// Sums of 8-bit products may be faster if their factors are first widened to 16 bits.
  bool widens_bytes = false;
};

/// The loops that a selection gives to some nests.
using Scheduler = std::function<std::vector<StageSchedule>(const Selection&)>;

/// A back end's part of a `Family`.
struct LoopFamily {
  std::string name;  ///< Of its shape of loops, such as "tiled".
  ChoiceList choices;
  Scheduler loops;  ///< For every nest. It may refer to its `Subspace`.
};

/// The schedules of a kernel that have the same rewrites and placements, and so one `Structure`.
class Subspace {
 public:
  virtual ~Subspace() = default;

  /// With `only_compute_bound`, just the families in which arithmetic can be the limit.
  virtual std::vector<LoopFamily> families(bool only_compute_bound) = 0;

  /// The analytic model, for any loops over the structure. Throws `IllegalSchedule`.
  virtual Estimate estimate(const std::vector<StageSchedule>& stages) = 0;
};

/// What loops that are found with no search are for. plain.h describes each.
enum class SimpleLoops : uint8_t { scalar, plain, quick };

/// The artefact that a device loads and runs.
struct CompiledKernel {
  /// A relocatable object that exports `symbol` as runtime/devices/cpu/kernel_abi.h describes.
  std::string object;
  /// The tensors that the code takes, in order: inputs that it still reads, outputs of `prepare`,
  /// then the kernel's outputs. The sizes that it takes are `sizes_of(kernel)`.
  std::vector<std::string> buffers;
  /// Packs and transforms constants. Its inputs are some of the kernel's, under the same names; its
  /// shapes are static, and none of its inputs is marked constant.
  std::optional<Kernel> prepare;
  std::optional<vm::GpuCode> gpu;  ///< For a GPU, in place of `object`.
  /// With `object`, what its `ScratchFunction` gives, in the kernel's sizes.
  Expr common_scratch_bytes;
  Expr thread_scratch_bytes;
  std::optional<vm::OffloadedCode> offloaded;  ///< `object` then has the CPU's part, if any.
};

enum class Listing : uint8_t { loops, llvm, assembly };

/// Turns a kernel and a schedule into code. It has no state, and every method may be called from
/// several threads. They throw `IllegalSchedule`.
class CodeGenerator {
 public:
  virtual ~CodeGenerator() = default;

  /// Throws the `InputError` that `compile` would, but generates no code.
  virtual void check(const Kernel& kernel, const Schedule& schedule,
                     const Target& target) const = 0;

  /// Lowers the kernel, and shows `observer` the loops after each pass.
  virtual void observe_lowering(const Kernel& kernel, const Schedule& schedule,
                                const Target& target, const LoopObserver& observer) const = 0;

  /// How the schedule has its constants prepared, far sooner than `compile` would say. It may leave
  /// out what a guard adds, which is the same for every schedule of those rewrites.
  virtual std::optional<Kernel> preparation(const Kernel& kernel, const Schedule& schedule,
                                            const Target& target) const = 0;

  /// As `compile_kernel`, which passes a `pass` only if the capabilities allow it.
  virtual CompiledKernel compile(const Kernel& kernel, const Schedule& schedule,
                                 const Target& target, const std::string& symbol,
                                 const LoopPass& pass, const std::optional<Slot>& slot) const = 0;

  /// The code that `compile` generates, as text. `symbol` may be any text.
  virtual std::string list(const Kernel& kernel, const Schedule& schedule, const Target& target,
                           const std::string& symbol, Listing listing) const = 0;
};

/// Schedules and compiles kernels for one kind of device.
class Backend : public CodeGenerator {
 public:
  virtual bool serves(const Target& target) const = 0;
  virtual Capabilities capabilities(const Target& target) const = 0;
  virtual RooflineProbes roofline_probes(const Target& target) const = 0;
  /// One for each of the target's instructions that no real hardware has confirmed.
  virtual std::vector<InstructionProbe> instruction_probes(const Target& target) const = 0;
  /// The target as it is if just these instructions have failed their probes.
  virtual Target with_failed(Target target, const std::set<std::string>& instructions) const = 0;

  /// The ways worth trying to inline a rewritten kernel's stages and to attach its epilogues.
  virtual std::vector<std::vector<StageSchedule>> placements(const Kernel& rewritten,
                                                             const Bindings& sizes) const = 0;
  virtual std::unique_ptr<Subspace> subspace(Structure structure, const Target& target,
                                             const SpaceOptions& options) const = 0;
  /// What a call spends on a part of the kernel that a guard has turned off.
  virtual double skipped_part_seconds(const Target& target) const = 0;
  virtual StageSchedule simple_loops(const Structure& structure, const Nest& nest,
                                     const Target& target, SimpleLoops kind) const = 0;

  /// A module's code image, from its kernels' objects. The same objects give the same bytes.
  virtual std::string link(const std::vector<std::string>& objects) const = 0;
};

/// The first row of table/backends.cpp that serves the target.
const Backend& backend_for(const Target& target);

/// The target's back end, unless the schedule offloads the kernel to a plug-in.
const CodeGenerator& generator_for(const Schedule& schedule, const Target& target);

inline Capabilities capabilities_of(const Target& target) {
  return backend_for(target).capabilities(target);
}

}  // namespace hone
