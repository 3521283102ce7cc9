#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/source_node.h"
#include "runtime/base/tensor.h"
#include "runtime/devices/gpu/foreign_call.h"
#include "runtime/target/target.h"
#include "runtime/vm/sizes.h"

/// What a module holds, as plain data: the compiler writes it and the machine runs it.
namespace hone::vm {

/// A register of the running function or, when negative, one of the module's weights.
using Operand = int32_t;

constexpr Operand weight_operand(size_t weight) { return ~static_cast<Operand>(weight); }
constexpr bool is_weight(Operand operand) { return operand < 0; }
constexpr size_t weight_of(Operand operand) { return ~operand; }

/// A register that is being given a value: a parameter, or a result of an instruction.
///
/// A value that the machine makes gets `type`. One that comes from elsewhere is matched against it:
/// each unbound variable that stands alone as an extent is bound, and the other extents are
/// checked.
struct Destination {
  static constexpr int32_t no_output = -1;
  static constexpr int32_t no_default = -1;

  Operand operand = 0;
  std::string name;  ///< For messages.
  Type type;
  bool is_closure = false;
  /// The function's result that it will become, so that it can be made in the caller's tensor.
  int32_t output = no_output;
  /// For a parameter that callers may leave out, the number of the weight that it then is.
  int32_t default_weight = no_default;
};

/// Modules store these numbers, so new ones go at the end.
enum class Opcode : uint8_t {
  kernel,        ///< Makes the results, unless `flag`, and runs the variant nearest to `extents`.
  reshape,       ///< The argument's elements under the result's type.
  move,          ///< Matches the arguments to the results; with `flag`, only assigns them.
  release,       ///< Empties the arguments' registers, which frees what nothing else refers to.
  bind_size,     ///< Sets variable `index` to the argument's one element.
  require,       ///< Fails with `text` if `sizes[0]` is 0.
  jump,          ///< Continues at instruction `index`.
  jump_unless,   ///< Likewise, if the argument's one element is false, or else `sizes[0]` is 0.
  call,          ///< Calls function `index`.
  closure,       ///< Function `index`, with its first parameters bound to the arguments.
  call_closure,  ///< Calls the first argument with the others.
  call_host,     ///< Calls the host's function `text`; with `flag`, making its results first.
  sort,          ///< Along axis `index`; with `flag`, descending.
  suppress,      ///< Non-maximum suppression; with `flag`, of boxes given by their centres.
  finish,        ///< Returns the arguments.
  grow,          ///< Lengthens a cache in place to `sizes[0]`; with no capacity, jumps to `index`.
  finish_early,  ///< Returns the arguments, one for each cache, if no other result is wanted.
  next_turn,     ///< Counts variable `index` up from 0, and unbinds all later variables.
  take_row,      ///< Makes the result, a copy of row `sizes[0]` of the argument.
  add_row,       ///< Lengthens the result by the argument, as one more row.
  restore,  ///< Makes the result, a copy of the argument for a kernel to change. Timings leave it
            ///< out.
};

/// One way to run a kernel instruction. The kernel's buffers are `inputs`, then the results.
struct Variant {
  int32_t kernel = 0;
  std::vector<Operand> inputs;
  std::vector<int64_t> extents;  ///< The values of its instruction's that it is best for.
  /// How many bytes into each buffer lies the address that the kernel gets. Empty if all are 0.
  std::vector<SizeId> offsets;
  bool is_exact = false;  ///< It serves only its own extents, and those in the range below.
  std::vector<int64_t> least_extents;  ///< Both are empty if there is no such range.
  std::vector<int64_t> most_extents;
};

/// `Opcode` says which fields each operation uses.
struct Instruction {
  Opcode opcode = Opcode::finish;
  std::vector<Operand> args;
  std::vector<Destination> results;
  int32_t index = 0;
  bool flag = false;
  std::string text;
  std::vector<SizeId> sizes;
  std::vector<Variant> variants;
  std::vector<SizeId> extents;  ///< Of a kernel's symbolic loops, if it has several variants.
};

/// A parameter, and a result that is the parameter with more elements along `axis`.
struct Cache {
  int32_t parameter = 0;
  int32_t result = 0;
  int32_t axis = 0;
};

struct Function {
  std::string name;
  std::vector<Destination> parameters;
  std::vector<Destination> results;  ///< Only their names and types count.
  SizeTable sizes;
  int32_t register_count = 0;
  std::vector<Instruction> code;

  /// A call may give these a capacity. Each then lies in memory as if that were its extent along
  /// its axis, and so does its result if that has the same address.
  std::vector<Cache> caches;
  int32_t capacity = 0;  ///< If there are caches, the variable that holds it, or 0 for none.
};

/// A `gpu::TensorMap` whose buffer and sizes each call decides.
struct GpuTensorMap {
  int32_t buffer = 0;  ///< Numbered as in `GpuLaunch::buffers`.
  int32_t element_bytes = 0;
  std::vector<SizeId> extents;
  std::vector<SizeId> strides;
  std::vector<int32_t> box;
};

struct GpuLaunch {
  std::string function;
  SizeId blocks = 0;
  int32_t threads = 1;
  /// Numbers among the kernel's buffers, then its scratch, then the flag that it sets to 1 when an
  /// index is out of range. The function takes these, then all of the kernel's sizes.
  std::vector<int32_t> buffers;
  int32_t shared_bytes = 0;               ///< Beyond what the code declares.
  std::vector<GpuTensorMap> tensor_maps;  ///< The function takes these last.
  std::optional<gpu::ForeignCall> foreign;
};

/// A kernel as grids that run one after another.
struct GpuCode {
  std::string code;  ///< What the driver loads: PTX, OpenCL C, SPIR-V or an AMD code object.
  SizeTable sizes;   ///< Its variables are the kernel's sizes.
  std::vector<SizeId> scratch_bytes;
  bool checks_indices = false;
  std::vector<GpuLaunch> launches;
  bool needs_wgmma = false;
  std::optional<std::string> flags;  ///< For the driver's compiler, if the code is not Hone's.
};

/// A kernel that a plug-in's device runs, perhaps after the CPU has computed some of its stages.
struct OffloadedCode {
  std::string code;
  std::vector<int64_t> scratch_bytes;  ///< For the results of those stages.
  // Both are numbers among the kernel's buffers, and then its scratch.
  std::vector<int32_t> host_buffers;  ///< Empty if the CPU has no part, and so no symbol.
  std::vector<int32_t> device_buffers;
};

/// One kernel under one schedule.
struct KernelCode {
  std::string name;                  ///< For people. Size variants share it.
  std::string symbol;                ///< In the code image.
  std::vector<int64_t> tuned_sizes;  ///< The sizes that its schedule is best for.
  std::string source;                ///< The kernel's text and the schedule's, for inspection.
  std::string schedule;
  std::optional<GpuCode> gpu;
  /// For each call of the kernel. Only the first variant has them.
  std::vector<SourceNodes> source_nodes;
  std::optional<OffloadedCode> offloaded;
};

struct Executable {
  Target target;
  std::vector<Function> functions;
  std::vector<KernelCode> kernels;
  std::string image;  ///< Empty when there are no kernels for the CPU.
  std::vector<Tensor> weights;
};

/// A listing of the weights and functions, for people.
std::string disassemble(const Executable& executable);

}  // namespace hone::vm
