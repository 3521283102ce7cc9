#include "compiler/backends/gpu/lower/join_parts.h"

#include <algorithm>
#include <utility>

#include "compiler/loops/edit_loops.h"
#include "compiler/loops/vector_expr.h"

namespace hone::gpu {
namespace {

/// All the threads of a launch take the same branch, so `body` may hold barriers.
Body only_if(bool wanted, const std::string& verdict, Body body) {
  // PoCL 3.1 gives every thread the first one's path through what follows a branch's last barrier.
  const auto is_barrier = [](const Statement& each) {
    return std::holds_alternative<Barrier>(each.is);
  };
  bool has_barrier = false;
  for_each_statement(body,
                     [&](const Statement& each) { has_barrier = has_barrier || is_barrier(each); });
  if (has_barrier && !is_barrier(body.back())) body.push_back({Barrier{}});
  const Expr zero = integer_constant(DType::i32, 0);
  const Expr value({.op = Op::variable, .dtype = DType::i32, .name = "verdict."});
  return {{Let{value, read(verdict, DType::i32, 1, zero)}},
          {Branch{wanted ? not_equal(value, zero) : equal(value, zero), std::move(body)}}};
}

}  // namespace

Program join_parts(const Kernel& kernel, const std::vector<GuardedPart>& parts,
                   std::vector<Program> lowered) {
  JointArguments joint(kernel);
  Program program{.sizes = sizes_of(kernel)};
  std::vector<Storage> others;
  std::string verdict = parts.front().kernel.outputs[0];
  for (size_t i = 0; i < parts.size(); ++i) {
    Program& part = lowered[i];
    std::vector<std::string> buffers;
    for (const Storage& buffer : part.buffers) buffers.push_back(buffer.name);
    for (const GridCode& launch : part.launches) {
      for (const Storage& storage : launch.shared) buffers.push_back(storage.name);
    }
    const Renaming names = joint.add(parts[i].kernel, buffers, part.prepare);
    if (i == 0) rename(verdict, names);
    for (Storage& buffer : part.buffers) {
      rename(buffer.name, names);
      if (std::ranges::count(others, buffer.name, &Storage::name) == 0) others.push_back(buffer);
    }
    for (GridCode& launch : part.launches) {
      for (Storage& storage : launch.shared) rename(storage.name, names);
      rename_buffers(launch.body, names);
      if (const std::optional<bool> wanted = parts[i].runs_if)
        launch.body = only_if(*wanted, verdict, std::move(launch.body));
      program.launches.push_back(std::move(launch));
    }
  }
  for (const std::string& name : joint.arguments()) {
    const auto buffer = std::ranges::find(others, name, &Storage::name);
    program.buffers.push_back(*buffer);
    others.erase(buffer);
  }
  program.arguments = program.buffers.size();
  program.buffers.insert(program.buffers.end(), others.begin(), others.end());
  program.prepare = joint.prepare();
  return program;
}

}  // namespace hone::gpu
