#include "compiler/graph/graph.h"

namespace hone {

bool operator==(const Value& a, const Value& b) {
  if (a.name != b.name || a.signature.has_value() != b.signature.has_value()) return false;
  if (!a.signature || !b.signature) return a.type == b.type;
  return a.signature->parameters == b.signature->parameters &&
         a.signature->results == b.signature->results;
}

}  // namespace hone
