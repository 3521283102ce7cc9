#include "compiler/backends/cpu/instruction_probes.h"

#include <fmt/format.h>

#include "compiler/backends/cpu/instructions/table.h"

namespace hone::cpu {
namespace {

/// Both axes of the result have a tail, so the registers take several shapes.
InstructionProbe probe_of(const MatrixInstruction& row) {
  const auto [rows, vectors] = row.operand_types[0];
  const int64_t terms = tile_register_rows * row.depth;
  return {
      std::string(row.name),
      fmt::format(R"(kernel probe(x: {0}[51, {3}], const w: {1}[{3}, 43]) -> (y: {2}[51, 43]) {{
            y[i, j] = sum({2}(x[i, r]) * {2}(w[r, j]) for r < {3})
          }})",
                  to_string(rows), to_string(vectors), to_string(row.sum_type), 3 * terms),
      fmt::format("stage y loops j/32, i/32, r/{} vector j/16 using {} pack w", terms, row.name)};
}

}  // namespace

std::vector<InstructionProbe> instruction_probes_for(const Target& target) {
  std::vector<InstructionProbe> probes;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.sums == MatrixInstruction::Sums::tiles && row.pays_on(target))
      probes.push_back(probe_of(row));
  }
  return probes;
}

Target without_instructions(Target target, const std::set<std::string>& names) {
  for (const std::string& name : names) {
    if (const MatrixInstruction* row = find_instruction(name))
      std::erase(target.features, row->encodings.front().features.back());
  }
  return target;
}

}  // namespace hone::cpu
