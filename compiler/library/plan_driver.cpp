#include "compiler/library/plan_driver.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "compiler/backends/size_scope.h"
#include "compiler/kernel/simplify.h"
#include "compiler/library/choose_variant.h"
#include "runtime/base/limits.h"
#include "runtime/vm/arena.h"

namespace hone {
namespace {

using library::Address;
using vm::Instruction;
using vm::Opcode;

/// What a register holds.
struct Place {
  Address address;
  TensorType type;
  vm::Arena::Block block;

  Expr bytes() const { return element_count(type.shape) * int64_t{byte_size(type.dtype)}; }
};

int64_t aligned(int64_t bytes) { return (bytes + buffer_alignment - 1) & -buffer_alignment; }

/// Goes through the code once, in order. What a branch or a loop's body makes is released within
/// it, so one layout of the arena serves every path.
class Planner {
 public:
  Planner(const Build& build, const Dimensions& bounds)
      : build_(build),
        main_(*std::ranges::find(build.executable.functions, "main", &vm::Function::name)),
        labels_(static_cast<int32_t>(main_.code.size())) {
    driver_.weights = build.executable.weights;
    if (!main_.caches.empty()) variables_[main_.capacity] = 0;
    for (const vm::Destination& input : main_.parameters) {
      for (const vm::SizeId extent : input.type.shape) add_dimension(extent, bounds);
    }
  }

  library::Driver run() && {
    for (const vm::Destination& input : main_.parameters) {
      const Address address{Address::Base::argument, std::ssize(driver_.inputs)};
      const Place& place = places_[input.operand] = {address, checked_type(input)};
      library::Argument& argument =
          driver_.inputs.emplace_back(argument_of(input.name, place.type));
      if (input.default_weight != vm::Destination::no_default && static_shape(place.type.shape))
        argument.default_weight = input.default_weight;
    }
    for (size_t at = 0; at < main_.code.size(); ++at) {
      if (targets_.contains(at) || main_.code[at].opcode == Opcode::next_turn) start_block(at);
      // With no session a cache is always copied.
      if (main_.code[at].opcode == Opcode::grow) at = main_.code[at].index;
      translate(main_.code[at], at);
    }
    driver_.tensor_bytes = arena_.peak_bytes();
    return std::move(driver_);
  }

 private:
  void add_dimension(vm::SizeId extent, const Dimensions& bounds) {
    const vm::SizeNode& node = main_.sizes.nodes[extent];
    if (node.op != vm::SizeOp::variable) return;
    const std::string& name = main_.sizes.variables[node.a];
    const Expr size = variables_[node.a] = variable(name);
    if (scope_.names.contains(name)) return;
    scope_.declare(name);
    driver_.bounds.push_back(bounds.at(name));
    add(library::Check{scope_.translate(less_equal(0, size) & less_equal(size, bounds.at(name)))});
    ranges_[name] = {0, bounds.at(name)};
  }

  Expr new_variable(const Interval& range) {
    const std::string name = fmt::format("#{}", driver_.sizes.variables.size());
    scope_.declare(name);
    ranges_[name] = range;
    return variable(name);
  }

  Expr expr_of(vm::SizeId id) const {
    using enum vm::SizeOp;
    const auto& [op, a, b] = main_.sizes.nodes[id];
    if (op == constant) return a;
    if (op == variable) return variables_.at(a);
    static const std::map<vm::SizeOp, Op> ops{{add, Op::add},     {sub, Op::sub},
                                              {mul, Op::mul},     {div, Op::div},
                                              {mod, Op::mod},     {trunc_div, Op::trunc_div},
                                              {min, Op::min},     {max, Op::max},
                                              {equal, Op::equal}, {less, Op::less}};
    return cast(DType::i64, binary(ops.at(op), expr_of(static_cast<vm::SizeId>(a)),
                                   expr_of(static_cast<vm::SizeId>(b))));
  }

  std::vector<Expr> exprs_of(const std::vector<vm::SizeId>& ids) const {
    std::vector<Expr> exprs(ids.size());
    std::ranges::transform(ids, exprs.begin(), [&](vm::SizeId id) { return plain(expr_of(id)); });
    return exprs;
  }

  Expr plain(const Expr& expr) const { return simplify(expr, ranges_); }
  vm::SizeId size(const Expr& expr) { return scope_.translate(plain(expr)); }
  void add(library::Step step) { driver_.steps.push_back(std::move(step)); }
  void assign(const Expr& to, const Expr& value) {
    add(library::Assign{scope_.names.at(to->name), size(value)});
  }

  void check(const Expr& condition) {
    const Expr holds = plain(condition);
    if (holds.as_integer() != 1 && checked_.insert(holds).second) add(library::Check{size(holds)});
  }

  void start_block(size_t at) {
    checked_.clear();
    if (main_.code[at].opcode == Opcode::next_turn) start_loop(at);
    add(library::Label{static_cast<int32_t>(at)});
  }

  /// The loop's next instruction tests `turn < turns`.
  void start_loop(size_t at) {
    const vm::SizeNode& test = main_.sizes.nodes[main_.code[at + 1].sizes[0]];
    const int64_t turns = bounds_of(expr_of(static_cast<vm::SizeId>(test.b)), ranges_).high;
    turns_.push_back(new_variable({0, std::max<int64_t>(turns, 0)}));
    assign(variables_[main_.code[at].index] = turns_.back(), 0);
  }

  TensorType checked_type(const vm::Destination& tensor) {
    TensorType type{tensor.type.dtype, exprs_of(tensor.type.shape)};
    for (const Expr& extent : type.shape) check(less_equal(0, extent));
    return type;
  }

  int64_t most(const Expr& count, const std::string& name) const {
    const int64_t high = bounds_of(plain(count), ranges_).high;
    if (high > limits::tensor_bytes)
      throw InputError("'{}' has no greatest size, as a static library needs; name an .hmod file",
                       name);
    return std::max<int64_t>(high, 0);
  }

  library::Argument argument_of(const std::string& name, const TensorType& type) {
    return {name, scope_.translate(type), most(element_count(type.shape), name)};
  }

  Address output(int32_t number) const {
    return {Address::Base::argument, std::ssize(main_.parameters) + number};
  }

  Place place_of(vm::Operand operand) const {
    if (!vm::is_weight(operand)) return places_.at(operand);
    const Tensor& weight = driver_.weights[vm::weight_of(operand)];
    return {{Address::Base::weight, static_cast<int64_t>(vm::weight_of(operand))},
            {weight.dtype(), {weight.shape().begin(), weight.shape().end()}}};
  }

  Address in_state(const Expr& bytes, const std::string& name) {
    return {Address::Base::state,
            std::exchange(driver_.state_bytes, driver_.state_bytes + aligned(most(bytes, name)))};
  }

  const Place& make(const vm::Destination& result) {
    Place& place = places_[result.operand] = {output(result.output), checked_type(result)};
    if (result.output != vm::Destination::no_output) return place;
    place.block = arena_.allocate(most(place.bytes(), result.name));
    place.address = {Address::Base::arena, place.block.offset()};
    return place;
  }

  Address further(Address address, const Expr& bytes) {
    if (plain(bytes) != 0) address.offset = size(bytes);
    return address;
  }

  void copy(const Address& to, const Place& from) {
    if (to != from.address) add(library::Copy{to, from.address, size(from.bytes())});
  }

  void require_shape(const Place& place, const Shape& shape) {
    for (size_t d = 0; d < shape.size(); ++d) check(equal(place.type.shape[d], shape[d]));
  }

  void translate(const Instruction& instruction, size_t at) {
    const std::vector<vm::Operand>& args = instruction.args;
    switch (instruction.opcode) {
      case Opcode::kernel:
        return launch(instruction);
      case Opcode::reshape: {
        Place place = place_of(args[0]);
        const Expr bytes = place.bytes();
        place.type = checked_type(instruction.results[0]);
        check(equal(bytes, place.bytes()));
        places_[instruction.results[0].operand] = std::move(place);
        return;
      }
      case Opcode::move:
        for (size_t i = 0; i < args.size(); ++i)
          instruction.flag ? carry(args[i], instruction.results[i])
                           : move(args[i], instruction.results[i]);
        return;
      case Opcode::release:
        for (const vm::Operand operand : args) places_.at(operand).block = {};
        return;
      case Opcode::require:
        return check(not_equal(expr_of(instruction.sizes[0]), 0));
      case Opcode::jump:
      case Opcode::jump_unless:
        return jump(instruction, at);
      case Opcode::take_row:
        return take_row(instruction);
      case Opcode::add_row:
        return add_row(instruction);
      case Opcode::finish:
        return finish(instruction);
      case Opcode::next_turn:
      case Opcode::finish_early:
        return;
      default:
        HONE_UNREACHABLE();
    }
  }

  void jump(const Instruction& instruction, size_t at) {
    library::Jump jump{instruction.index};
    if (!instruction.args.empty()) jump.unless = place_of(instruction.args[0]).address;
    if (!instruction.sizes.empty()) jump.unless = size(expr_of(instruction.sizes[0]));
    if (std::cmp_less(instruction.index, at)) {
      assign(turns_.back(), turns_.back() + 1);
      turns_.pop_back();
    }
    add(jump);
    targets_.insert(instruction.index);
  }

  /// An extent that the code would bind here is that of the tensor, unless branches disagree.
  void move(vm::Operand from, const vm::Destination& to) {
    const Place source = place_of(from);
    for (size_t d = 0; d < to.type.shape.size(); ++d) {
      const vm::SizeNode& node = main_.sizes.nodes[to.type.shape[d]];
      if (node.op != vm::SizeOp::variable) continue;
      const Expr& extent = source.type.shape[d];
      if (variables_.try_emplace(node.a, extent).second) bound_by_moves_.insert(node.a);
      if (bound_by_moves_.contains(node.a) && variables_.at(node.a) != extent)
        throw InputError("the shape of '{}' depends on data; name an .hmod file", to.name);
    }
    const Place& place = places_.contains(to.operand) ? places_.at(to.operand) : make(to);
    require_shape(source, place.type.shape);
    copy(place.address, source);
  }

  void carry(vm::Operand from, const vm::Destination& to) {
    const Place source = place_of(from);
    if (!places_.contains(to.operand))
      places_[to.operand] = {in_state(source.bytes(), to.name), source.type};
    if (source.type != places_.at(to.operand).type)
      throw InputError("the shape of '{}' changes in a loop; name an .hmod file", to.name);
    copy(places_.at(to.operand).address, source);
  }

  void take_row(const Instruction& instruction) {
    const Place whole = place_of(instruction.args[0]);
    const Place& row = make(instruction.results[0]);
    check(less(turns_.back(), whole.type.shape[0]));
    copy(row.address, {further(whole.address, turns_.back() * row.bytes()), row.type});
  }

  /// Once a loop has ended, its number is the count of its turns.
  void add_row(const Instruction& instruction) {
    const Place row = place_of(instruction.args[0]);
    const vm::Destination& result = instruction.results[0];
    Place& rows = places_[result.operand] = {.type = row.type};
    rows.type.shape.insert(rows.type.shape.begin(), turns_.back());
    rows.address = in_state(rows.bytes(), result.name);
    copy(further(rows.address, turns_.back() * row.bytes()), row);
  }

  void finish(const Instruction& instruction) {
    for (size_t i = 0; i < instruction.args.size(); ++i) {
      const Place place = place_of(instruction.args[i]);
      const std::string& name = main_.results[i].name;
      for (const std::string& size : variables_of(element_count(place.type.shape))) {
        if (std::cmp_greater_equal(scope_.names.at(size), driver_.bounds.size()))
          throw InputError("the shape of '{}' depends on data; name an .hmod file", name);
      }
      driver_.outputs.push_back(argument_of(name, place.type));
      copy(output(static_cast<int32_t>(i)), place);
    }
  }

  void launch(const Instruction& instruction) {
    for (const vm::Destination& result : instruction.results) {
      if (!instruction.flag) make(result);
    }
    const std::vector<vm::Variant>& variants = instruction.variants;
    if (variants.size() == 1) return launch(instruction, variants[0]);
    const Expr chosen = nearest(instruction);
    for (size_t i = 0; i < variants.size(); ++i) {
      const int32_t skip = labels_++;
      add(library::Jump{skip, size(equal(chosen, static_cast<int64_t>(i)))});
      launch(instruction, variants[i]);
      add(library::Label{skip});
    }
  }

  /// The number of the variant to take.
  Expr nearest(const Instruction& instruction) {
    const Expr chosen = new_variable({0, std::ssize(instruction.variants)});
    const Expr least = new_variable({0});
    const Expr distance = new_variable({0});
    const std::vector<Expr> extents = exprs_of(instruction.extents);
    assign(chosen, 0);
    assign(least, max_value(DType::i64));
    for (int64_t i = 0; i < std::ssize(instruction.variants); ++i) {
      assign(distance, distance_of(instruction.variants[i], extents));
      assign(chosen, select(less(distance, least), i, chosen));
      assign(least, minimum(distance, least));
    }
    return chosen;
  }

  void launch(const Instruction& instruction, const vm::Variant& variant) {
    const Build::Code& code = build_.kernels[variant.kernel];
    const vm::KernelCode& kernel = build_.executable.kernels[variant.kernel];
    library::Launch launch{kernel.symbol};
    for (const vm::Operand input : variant.inputs)
      launch.buffers.push_back(place_of(input).address);
    for (const vm::Destination& result : instruction.results)
      launch.buffers.push_back(places_.at(result.operand).address);
    for (size_t i = 0; i < variant.offsets.size(); ++i)
      launch.buffers[i] = further(launch.buffers[i], expr_of(variant.offsets[i]));
    Bindings sizes;
    for (size_t i = 0; i < code.sizes.size(); ++i)
      launch.sizes.push_back(size(sizes[code.sizes[i]] = expr_of(instruction.sizes[i])));
    const auto bytes = [&](const Expr& formula) {
      return most(substitute(formula, sizes), kernel.name);
    };
    launch.scratch.number = arena_.allocate(bytes(code.common_scratch_bytes)).offset();
    driver_.thread_bytes =
        std::max(driver_.thread_bytes, aligned(bytes(code.thread_scratch_bytes)));
    add(std::move(launch));
  }

  const Build& build_;
  const vm::Function& main_;
  library::Driver driver_;
  SizeScope scope_{driver_.sizes};
  Ranges ranges_;
  std::map<int64_t, Expr> variables_;  ///< What each of the bytecode's stands for.
  std::set<int64_t> bound_by_moves_;
  std::vector<Expr> turns_;                     ///< The numbers of the loops that are open.
  std::set<size_t> targets_;                    ///< Of the jumps so far.
  int32_t labels_;                              ///< The first ones are instructions' numbers.
  std::unordered_set<Expr, ExprHash> checked_;  ///< Since the last of those labels.
  vm::Arena arena_{vm::Arena::Backing::none};
  std::map<vm::Operand, Place> places_;
};

}  // namespace

library::Driver plan_driver(const Build& build, const Dimensions& bounds) {
  return Planner(build, bounds).run();
}

}  // namespace hone
