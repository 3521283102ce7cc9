#include "compiler/graph/loop_types.h"

#include <algorithm>

namespace hone {

std::vector<TensorType> result_types(const Repeat& loop, const std::vector<Value>& given,
                                     const std::function<bool(const std::string& size)>& is_outer,
                                     const std::function<Expr()>& new_size) {
  const Expr turns = loop.is_conditional && given.size() > loop.carried ? new_size() : loop.turns;
  std::vector<TensorType> types;
  for (size_t i = 0; i < given.size(); ++i) {
    Shape& shape = types.emplace_back((i < loop.carried ? loop.parameters : given)[i].type).shape;
    for (Expr& extent : shape) {
      if (!std::ranges::all_of(variables_of(extent), is_outer)) extent = new_size();
    }
    if (i >= loop.carried) shape.insert(shape.begin(), turns);
  }
  return types;
}

}  // namespace hone
