#include "compiler/graph/graph.h"

#include "runtime/base/error.h"

namespace hone {

bool operator==(const Value& a, const Value& b) {
  if (a.name != b.name || a.signature.has_value() != b.signature.has_value()) return false;
  if (!a.signature || !b.signature) return a.type == b.type;
  return a.signature->parameters == b.signature->parameters &&
         a.signature->results == b.signature->results;
}

Value row_of(Value value) {
  if (value.type.shape.empty()) throw InputError("a scalar has no rows for a loop to take");
  value.type.shape.erase(value.type.shape.begin());
  return value;
}

}  // namespace hone
