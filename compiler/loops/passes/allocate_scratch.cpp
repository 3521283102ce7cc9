#include "compiler/loops/passes/allocate_scratch.h"

#include <map>
#include <set>

#include "compiler/kernel/simplify.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/loops/span.h"
#include "runtime/base/tensor.h"

namespace hone {
namespace {

/// For each buffer, the parts that use it. A part goes by the number of its first phase.
using Users = std::map<std::string, std::set<size_t>>;

Users users_of(const std::vector<Phase>& phases) {
  Users users;
  size_t part = 0;
  for (size_t i = 0; i < phases.size(); ++i) {
    const Phase& phase = phases[i];
    if (phase.runs_if != phases[part].runs_if) part = i;
    if (phase.runs_if) users[phase.runs_if->buffer].insert(part);
    for (const auto& [name, is_written] : buffers_used(phase.body)) users[name].insert(part);
  }
  return users;
}

/// Puts the buffers end to end from `offset` on, and returns where they end.
Expr lay_out(const std::vector<Buffer*>& buffers, Expr offset) {
  for (Buffer* buffer : buffers) {
    buffer->offset = offset;
    const Expr bytes = buffer->elements * byte_size(buffer->dtype);
    offset = simplify(offset + steps_in(bytes, buffer_alignment) * buffer_alignment);
  }
  return offset;
}

/// Returns the bytes that the buffers of `scope` take.
Expr allocate(std::vector<Buffer>& buffers, Buffer::Scope scope, const Users& users) {
  std::vector<Buffer*> common;
  std::map<size_t, std::vector<Buffer*>> by_part;
  std::vector<Buffer*> padding;
  for (Buffer& buffer : buffers) {
    if (buffer.scope != scope) continue;
    const auto parts = users.find(buffer.name);
    if (parts == users.end()) {
      padding.push_back(&buffer);
    } else {
      (parts->second.size() > 1 ? common : by_part[*parts->second.begin()]).push_back(&buffer);
    }
  }
  const Expr start = lay_out(common, 0);
  std::optional<Expr> end;
  for (const auto& [part, own] : by_part) {
    const Expr own_end = lay_out(own, start);
    end = end ? simplify(maximum(*end, own_end)) : own_end;
  }
  return lay_out(padding, end.value_or(start));
}

}  // namespace

LoopKernel allocate_scratch(const LoopKernel& kernel) {
  const Users users = users_of(kernel.phases);
  LoopKernel result = kernel;
  result.scratch_bytes = allocate(result.buffers, Buffer::Scope::scratch, users);
  result.thread_bytes = allocate(result.buffers, Buffer::Scope::thread, users);
  return result;
}

}  // namespace hone
