#include "runtime/vm/frame.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "runtime/base/error.h"

namespace hone::vm {

void Frame::enter(const Function& function) {
  registers_.resize(std::max<size_t>(registers_.size(), function.register_count));
  sizes_.assign(function.sizes.variables.size(), unbound);
  if (!function.caches.empty()) sizes_[function.capacity] = 0;
  function_ = &function;
  next_ = 0;
}

void Frame::leave() {
  for (int32_t operand = 0; operand < function_->register_count; ++operand)
    registers_[operand].clear();
}

void Frame::evaluate(std::span<const SizeId> ids, std::vector<int64_t>& values) const {
  values.clear();
  for (const SizeId id : ids) values.push_back(evaluate(id));
}

void Frame::bind(int32_t variable, int64_t size) {
  if (size < 0) {
    throw InputError("the size {} cannot be {}", function_->sizes.variables[variable], size);
  }
  sizes_[variable] = size;
}

void Frame::next_turn(int32_t variable) {
  static_assert(unbound + 1 == 0);
  ++sizes_[variable];
  std::fill(sizes_.begin() + variable + 1, sizes_.end(), unbound);
}

void Frame::match(std::span<const Destination> destinations, std::string_view role) {
  for (const Destination& destination : destinations) {
    if (destination.is_closure) continue;
    const Value& value = registers_[destination.operand];
    const Type& type = destination.type;
    if (value.dtype != type.dtype || value.shape.size() != type.shape.size()) {
      reject(destination, role);
    }
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      const SizeNode& node = function_->sizes.nodes[type.shape[axis]];
      if (node.op == SizeOp::variable && sizes_[node.a] == unbound) {
        sizes_[node.a] = value.shape[axis];
      }
    }
  }
  // An extent may use a size that only a later destination binds.
  for (const Destination& destination : destinations) {
    for (size_t axis = 0; axis < destination.type.shape.size(); ++axis) {
      if (evaluate(destination.type.shape[axis]) != registers_[destination.operand].shape[axis]) {
        reject(destination, role);
      }
    }
  }
}

void Frame::reject(const Destination& destination, std::string_view role) const {
  const SizeTable& table = function_->sizes;
  std::set<std::string> known;
  for (const SizeId extent : destination.type.shape) {
    const SizeNode& node = table.nodes[extent];
    if (node.op == SizeOp::variable && sizes_[node.a] != unbound) {
      known.insert(fmt::format("{} = {}", table.variables[node.a], sizes_[node.a]));
    }
  }
  const Value& value = registers_[destination.operand];
  throw InputError("the {} \"{}\" of {} must be {}{}{}, but it is {}[{}]", role, destination.name,
                   function_->name, table.to_text(destination.type), known.empty() ? "" : " with ",
                   fmt::join(known, ", "), to_string(value.dtype), fmt::join(value.shape, ", "));
}

}  // namespace hone::vm
