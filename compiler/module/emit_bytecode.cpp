#include "compiler/module/emit_bytecode.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "compiler/backends/size_scope.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/procedure.h"
#include "compiler/kernel/rename.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/text.h"
#include "compiler/module/kernel_function.h"
#include "compiler/module/liveness.h"
#include "compiler/module/offsets.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

using vm::Instruction;
using vm::Opcode;

/// The stages and arrays whose bytes generated code might not count in 64 bits.
std::vector<TensorType> scratch_that_may_overflow(const Kernel& kernel) {
  std::vector<TensorType> types;
  for (const Stage& stage : kernel.stages) {
    const Polynomial count(element_count(stage.type().shape));
    const auto is_cubic = [](const Polynomial::Term& term) { return term.atoms.size() > 2; };
    if (!kernel.is_output(stage.name) && std::ranges::any_of(count.terms(), is_cubic))
      types.push_back(stage.type());
  }
  if (!kernel.procedure) return types;
  std::vector<int64_t> largest;
  for (const Tunable& each : kernel.procedure->tunables)
    largest.push_back(std::ranges::max(each.values));
  for_each_step(with_values(*kernel.procedure, largest), [&](const Step& step) {
    if (step.kind == Step::Kind::array && !element_count(step.operands).as_integer())
      types.push_back({step.dtype, step.operands});
  });
  return types;
}

using Outputs = std::map<std::string, int32_t>;

/// Adds the values of `block` that become one of `outputs` when reshaped or given by a branch.
void add_sources(const Block& block, Outputs& outputs) {
  for (const Node& node : std::views::reverse(block.nodes)) {
    if (std::holds_alternative<Reshape>(node.operation) && outputs.contains(node.results[0].name))
      outputs.try_emplace(node.args[0], outputs.at(node.results[0].name));
    const auto* branches = std::get_if<If>(&node.operation);
    if (branches == nullptr) continue;
    for (const Block* branch : {&branches->then_branch, &branches->else_branch}) {
      Outputs given;
      for (size_t i = 0; i < node.results.size(); ++i) {
        if (const auto found = outputs.find(node.results[i].name); found != outputs.end())
          given.try_emplace(branch->results[i], found->second);
      }
      add_sources(*branch, given);
      // A value from outside the branch is made whichever branch is taken, so it stays apart.
      for_each_node(*branch, [&](const Node& inner) {
        for (const Value& value : inner.results) outputs.insert(given.extract(value.name));
      });
    }
  }
}

/// For the values that the function returns: which result each becomes.
Outputs find_outputs(const Block& body) {
  Outputs outputs;
  for (size_t i = 0; i < body.results.size(); ++i) {
    outputs.try_emplace(body.results[i], static_cast<int32_t>(i));
  }
  add_sources(body, outputs);
  return outputs;
}

size_t number_of(const Kernel& kernel, const std::string& input) {
  HONE_CHECK(kernel.find_input(input) != nullptr);
  return kernel.find_input(input) - kernel.inputs.data();
}

class Emitter {
 public:
  Emitter(const Program& program, const CompiledKernels& kernels, WeightTable& weights)
      : program_(program), kernels_(kernels), weights_(weights) {}

  vm::Function emit_function(const Function& function) && {
    code_.name = function.name;
    outputs_ = find_outputs(function.body);
    if (function.name == "main") declare_caches(function);
    code_.parameters = define_matched(function.parameters);
    for (vm::Destination& parameter : code_.parameters) {
      if (!function.defaults.contains(parameter.name)) continue;
      const vm::Operand weight = weights_.store(function.defaults.at(parameter.name));
      parameter.default_weight = static_cast<int32_t>(vm::weight_of(weight));
    }
    emit_block(function.body, function.parameters);
    append({.opcode = Opcode::finish, .args = operands(function.body.results)});
    for (size_t i = 0; i < function.body.results.size(); ++i) {
      vm::Destination& result = code_.results.emplace_back(values_.at(function.body.results[i]));
      if (i < function.result_names.size()) result.name = function.result_names[i];
    }
    for (std::string& size : code_.sizes.variables) rename(size, function.namesakes);
    return std::move(code_);
  }

 private:
  const Caches& caches() const { return kernels_.distinct.caches; }

  void declare_caches(const Function& main) {
    for (const Caches::Write& write : caches().writes) {
      const Append& cache = write.append;
      code_.caches.push_back({static_cast<int32_t>(cache.parameter),
                              static_cast<int32_t>(cache.result),
                              static_cast<int32_t>(cache.axis)});
      cache_results_.push_back(main.body.results[cache.result]);
    }
    if (code_.caches.empty()) return;
    code_.capacity = sizes_.declare(caches().capacity);
    spares_ = caches().spares;
  }

  void emit_block(const Block& block, const std::vector<Value>& parameters = {}) {
    const std::vector<std::vector<std::string>> deaths = find_deaths(block, parameters);
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      const Node& node = block.nodes[i];
      std::visit([&, this](const auto& operation) { this->emit(operation, node); }, node.operation);
      release(deaths[i]);
      if (&node == caches().last_needed)
        append({.opcode = Opcode::finish_early, .args = operands(cache_results_)});
    }
  }

  void emit(const Constant& constant, const Node& node) {
    constants_.emplace(node.results[0].name, constant.tensor);
    values_[node.results[0].name] = {.name = node.results[0].name,
                                     .type = sizes_.translate(node.results[0].type)};
  }

  void emit(const KernelCall& call, const Node& node) {
    const Joins& joins = kernels_.distinct.joins;
    if (joins.concatenations.contains(&call)) return;
    require_extents(call.kernel, node);
    if (const Caches::Write* write = caches().write_for(call)) {
      emit_append(*write, node);
    } else if (const auto part = joins.parts.find(&call); part != joins.parts.end()) {
      const Value& whole = *part->second.whole;
      const bool is_made = values_.contains(whole.name);
      emit_call(call, node.args, is_made ? std::vector{values_[whole.name]} : define({whole}),
                offset_of(part->second))
          .flag = is_made;
    } else {
      emit_call(call, node.args, define(node.results));
    }
  }

  /// Writes the new rows in place if the call has a capacity, and otherwise copies.
  void emit_append(const Caches::Write& write, const Node& node) {
    const std::vector<vm::Destination> whole = define(node.results);
    const size_t grow = code_.code.size();
    append({.opcode = Opcode::grow,
            .args = {operand(node.args[write.append.input])},
            .results = whole,
            .sizes = {whole[0].type.shape[write.append.axis]}});
    emit_call(write.rows, write.args, whole, write.offset).flag = true;
    const size_t skip = code_.code.size();
    append({.opcode = Opcode::jump});
    code_.code[grow].index = static_cast<int32_t>(code_.code.size());
    emit_call(write.append.call(), node.args, whole);
    code_.code[skip].index = static_cast<int32_t>(code_.code.size());
  }

  /// The kernel writes from `offset` bytes into its first result.
  Instruction& emit_call(const KernelCall& call, const std::vector<std::string>& args,
                         std::vector<vm::Destination> results, const Expr& offset = 0) {
    const DistinctKernels::Callee& callee = kernels_.distinct.callees.at(&call);
    const DistinctKernel& distinct = kernels_.distinct.kernels[callee.kernel];
    if (callee.condition)
      require(*callee.condition, "an index is out of range in the kernel " + distinct.name);
    std::vector<Expr> result_offsets(results.size(), 0);
    if (offset != 0) result_offsets[0] = offset;
    Instruction instruction{.opcode = Opcode::kernel, .results = std::move(results)};
    const std::vector<std::string> sizes = sizes_of(distinct.kernel);
    Bindings as_called;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Expr size = substitute(variable(distinct.calls[callee.call][i]), spares_);
      instruction.sizes.push_back(sizes_.translate(as_called[sizes[i]] = size));
    }
    for (const Expr& extent : kernels_.extents[callee.kernel])
      instruction.extents.push_back(sizes_.translate(substitute(extent, as_called)));
    for (const CompiledVariant& variant : kernels_.variants[callee.kernel]) {
      if (variant.slot != callee.slot) continue;
      const std::vector<vm::Operand> inputs =
          kernel_inputs(distinct.kernel, variant.compiled, args, callee.offsets);
      const std::vector<vm::SizeId> offsets =
          buffer_offsets(distinct.kernel, variant.compiled, callee.offsets, result_offsets);
      for (vm::Variant use : variant.uses) {
        use.kernel = variant.index;
        use.inputs = inputs;
        use.offsets = offsets;
        instruction.variants.push_back(std::move(use));
      }
    }
    return append(std::move(instruction));
  }

  /// Generated code takes every extent to be 0 or more. Those of results are checked as they are
  /// made.
  void require_extents(const Kernel& kernel, const Node& node) {
    std::vector<Expr> checked;
    for (const Value& result : node.results)
      checked.insert(checked.end(), result.type.shape.begin(), result.type.shape.end());
    for (const Stage& stage : kernel.stages) {
      for (const std::vector<Axis>* axes : {&stage.axes, &stage.inner_axes}) {
        for (const auto& [name, extent] : *axes) {
          if (bounds_of(extent).low >= 0 || std::ranges::count(checked, extent) > 0) continue;
          checked.push_back(extent);
          require(less_equal(0, extent),
                  fmt::format("the extent {} in {} is negative for these inputs", to_text(extent),
                              kernel.name));
        }
      }
    }
    for (const TensorType& type : scratch_that_may_overflow(kernel)) {
      require(less_equal(element_count(type.shape), limits::tensor_bytes / byte_size(type.dtype)),
              fmt::format("{} in {} is too large for these inputs", to_text(type), kernel.name));
    }
  }

  std::vector<vm::Operand> kernel_inputs(const Kernel& kernel, const CompiledKernel& compiled,
                                         const std::vector<std::string>& args,
                                         const std::vector<Expr>& offsets) {
    const auto argument = [&](const std::string& input) -> const std::string& {
      return args[number_of(kernel, input)];
    };
    std::map<std::string, vm::Operand> prepared;
    if (compiled.prepare) {
      std::vector<Tensor> constants;
      for (const Input& input : compiled.prepare->inputs) {
        const int64_t offset = offsets[number_of(kernel, input.name)].as_integer().value();
        constants.push_back(advanced(constants_.at(argument(input.name)), offset));
      }
      const std::vector<vm::Operand> outputs = weights_.prepare(*compiled.prepare, constants);
      for (size_t i = 0; i < outputs.size(); ++i)
        prepared[compiled.prepare->outputs[i]] = outputs[i];
    }
    std::vector<vm::Operand> inputs;
    for (const std::string& buffer : buffers_read(kernel, compiled)) {
      inputs.push_back(prepared.contains(buffer) ? prepared[buffer] : operand(argument(buffer)));
    }
    return inputs;
  }

  std::vector<vm::SizeId> buffer_offsets(const Kernel& kernel, const CompiledKernel& compiled,
                                         const std::vector<Expr>& of_inputs,
                                         const std::vector<Expr>& of_results) {
    std::vector<Expr> offsets;
    for (const std::string& buffer : buffers_read(kernel, compiled)) {
      const bool is_prepared = compiled.prepare && compiled.prepare->is_output(buffer);
      offsets.push_back(is_prepared ? 0
                                    : substitute(of_inputs[number_of(kernel, buffer)], spares_));
    }
    offsets.insert(offsets.end(), of_results.begin(), of_results.end());
    if (std::ranges::count(offsets, Expr(0)) == std::ssize(offsets)) return {};
    return sizes_.translate(TensorType{.shape = offsets}).shape;
  }

  void emit(const Reshape&, const Node& node) { append(making(Opcode::reshape, node)); }

  void emit(const BindSize& bind, const Node& node) {
    append(making(Opcode::bind_size, node)).index = sizes_.declare(bind.size);
  }

  void emit(const Require& check, const Node&) { require(check.condition, check.message); }

  void require(const Expr& condition, const std::string& message) {
    append({.opcode = Opcode::require, .text = message, .sizes = {sizes_.translate(condition)}});
  }

  void emit(const If& branches, const Node& node) {
    const size_t test = code_.code.size();
    append({.opcode = Opcode::jump_unless, .args = operands(node.args)});
    const size_t then_move = emit_branch(branches.then_branch);
    const size_t skip = code_.code.size();
    append({.opcode = Opcode::jump});
    code_.code[test].index = static_cast<int32_t>(code_.code.size());
    const size_t else_move = emit_branch(branches.else_branch);
    code_.code[skip].index = static_cast<int32_t>(code_.code.size());
    code_.code[then_move].results = code_.code[else_move].results = define_matched(node.results);
  }

  /// Returns where the branch moves its results, to registers that are yet to be filled in.
  size_t emit_branch(const Block& branch) {
    const SizeScope::Names outer_sizes = sizes_.names;
    const vm::Operand first_inner = code_.register_count;
    emit_block(branch);
    sizes_.names = outer_sizes;
    const size_t move = code_.code.size();
    append({.opcode = Opcode::move, .args = operands(branch.results)});
    release(branch.results, first_inner);
    return move;
  }

  /// Between turns, the carried values and the rows so far lie in registers with no type, since the
  /// sizes of theirs may not be bound.
  void emit(const Repeat& loop, const Node& node) {
    const std::vector<vm::Destination> state = start_loop(loop, node);
    const auto carried = [&]<typename List>(const List& list) {
      return List(list.begin(), list.begin() + static_cast<ptrdiff_t>(loop.carried));
    };
    const Expr turn = variable("#turn");  // No size of a program has such a name.
    const SizeScope::Names outer_sizes = sizes_.names;
    const vm::Operand first_inner = code_.register_count;
    const auto top = static_cast<int32_t>(code_.code.size());
    append({.opcode = Opcode::next_turn, .index = sizes_.declare(turn->name)});
    const vm::SizeId number = sizes_.translate(turn);
    append({.opcode = Opcode::jump_unless, .sizes = {sizes_.translate(less(turn, loop.turns))}});
    if (loop.is_conditional) append({.opcode = Opcode::jump_unless, .args = {state[0].operand}});
    const size_t tests_end = code_.code.size();

    const std::vector<vm::Destination> parameters = define_matched(loop.parameters);
    take_over(carried(state), carried(parameters));
    for (size_t i = loop.carried; i < parameters.size(); ++i) {
      append({.opcode = Opcode::take_row,
              .args = {operand(node.args[i])},
              .results = {parameters[i]},
              .sizes = {number}});
    }
    emit_block(loop.body, loop.parameters);
    for (size_t i = loop.carried; i < state.size(); ++i) {
      append({.opcode = Opcode::add_row,
              .args = {operand(loop.body.results[i])},
              .results = {state[i]}});
    }
    append({.opcode = Opcode::move,
            .args = operands(carried(loop.body.results)),
            .results = carried(state),
            .flag = true});
    release(loop.body.results, first_inner);
    append({.opcode = Opcode::jump, .index = top});

    for (size_t test = top + 1; test < tests_end; ++test)
      code_.code[test].index = static_cast<int32_t>(code_.code.size());
    sizes_.names = outer_sizes;
    take_over(state, define_matched(node.results));
  }

  /// Gives a register to each result: the first carried values, and then tensors of no rows.
  std::vector<vm::Destination> start_loop(const Repeat& loop, const Node& node) {
    std::vector<vm::Destination> state;
    for (size_t i = 0; i < node.results.size(); ++i) {
      TensorType type = node.results[i].type;
      for (Expr& extent : type.shape) {
        if (!std::ranges::all_of(variables_of(extent),
                                 [&](const auto& size) { return sizes_.names.contains(size); }))
          extent = 0;
      }
      if (i >= loop.carried) type.shape[0] = 0;
      state.push_back({code_.register_count++, node.results[i].name, sizes_.translate(type)});
      const bool is_carried = i < loop.carried;
      append(
          {.opcode = is_carried ? Opcode::move : Opcode::reshape,
           .args = {is_carried ? operand(node.args[i]) : weights_.store(Tensor(type.dtype, {0}))},
           .results = {state.back()},
           .flag = is_carried});
    }
    return state;
  }

  void take_over(const std::vector<vm::Destination>& from, std::vector<vm::Destination> to) {
    std::vector<vm::Operand> registers(from.size());
    std::ranges::transform(from, registers.begin(), &vm::Destination::operand);
    append({.opcode = Opcode::move, .args = registers, .results = std::move(to)});
    append({.opcode = Opcode::release, .args = registers});
  }

  void emit(const Call& call, const Node& node) {
    append(receiving(Opcode::call, node)).index = function_index(call.function);
  }

  void emit(const Closure& closure, const Node& node) {
    append(making(Opcode::closure, node)).index = function_index(closure.function);
  }

  void emit(const CallClosure&, const Node& node) { append(receiving(Opcode::call_closure, node)); }

  void emit(const HostCall& call, const Node& node) {
    Instruction& instruction = append(call.fills_results ? making(Opcode::call_host, node)
                                                         : receiving(Opcode::call_host, node));
    instruction.text = call.name;
    instruction.flag = call.fills_results;
  }

  void emit(const Sort& sort, const Node& node) {
    Instruction& instruction = append(making(Opcode::sort, node));
    instruction.index = static_cast<int32_t>(sort.axis);
    instruction.flag = sort.descending;
  }

  void emit(const NonMaxSuppression& suppression, const Node& node) {
    append(receiving(Opcode::suppress, node)).flag = suppression.centered;
  }

  /// An instruction whose results' shapes are known beforehand.
  Instruction making(Opcode opcode, const Node& node) {
    return {.opcode = opcode, .args = operands(node.args), .results = define(node.results)};
  }

  /// An instruction whose results may bind sizes.
  Instruction receiving(Opcode opcode, const Node& node) {
    return {.opcode = opcode, .args = operands(node.args), .results = define_matched(node.results)};
  }

  Instruction& append(Instruction instruction) {
    return code_.code.emplace_back(std::move(instruction));
  }

  void release(const std::vector<std::string>& names, vm::Operand lowest_register = 0) {
    std::vector<vm::Operand> registers;
    for (const std::string& name : names) {
      const auto value = values_.find(name);  // A part that was written into its whole has none.
      if (value != values_.end() && !constants_.contains(name) &&
          value->second.operand >= lowest_register) {
        registers.push_back(value->second.operand);
      }
    }
    if (!registers.empty()) append({.opcode = Opcode::release, .args = std::move(registers)});
  }

  std::vector<vm::Destination> define(const std::vector<Value>& values) {
    std::vector<vm::Destination> destinations;
    for (const Value& value : values) {
      vm::Destination& destination = values_[value.name];
      destination = {code_.register_count++, value.name, {}, value.signature.has_value()};
      if (!destination.is_closure) destination.type = sizes_.translate(value.type);
      if (outputs_.contains(value.name)) destination.output = outputs_.at(value.name);
      destinations.push_back(destination);
    }
    return destinations;
  }

  std::vector<vm::Destination> define_matched(const std::vector<Value>& values) {
    for (const Value& value : values) {
      if (!value.signature) sizes_.declare_extents(value.type.shape);
    }
    return define(values);
  }

  vm::Operand operand(const std::string& name) {
    const auto constant = constants_.find(name);
    return constant != constants_.end() ? weights_.store(constant->second)
                                        : values_.at(name).operand;
  }

  std::vector<vm::Operand> operands(const std::vector<std::string>& names) {
    std::vector<vm::Operand> all;
    all.reserve(names.size());
    for (const std::string& name : names) all.push_back(operand(name));
    return all;
  }

  int32_t function_index(const std::string& name) const {
    const auto found = std::find_if(program_.functions.begin(), program_.functions.end(),
                                    [&](const Function& each) { return each.name == name; });
    HONE_CHECK(found != program_.functions.end());
    return static_cast<int32_t>(found - program_.functions.begin());
  }

  const Program& program_;
  const CompiledKernels& kernels_;
  WeightTable& weights_;
  vm::Function code_;
  SizeScope sizes_{code_.sizes};
  std::map<std::string, vm::Destination> values_;  ///< A constant's has no register.
  std::map<std::string, Tensor> constants_;
  Outputs outputs_;
  std::vector<std::string> cache_results_;
  Bindings spares_;
};

}  // namespace

vm::Function emit_bytecode(const Function& function, const Program& program,
                           const CompiledKernels& kernels, WeightTable& weights) {
  return Emitter(program, kernels, weights).emit_function(function);
}

}  // namespace hone
