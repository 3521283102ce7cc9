#include "compiler/backends/gpu/instructions/probes.h"

#include <fmt/format.h>

#include <span>

#include "compiler/backends/gpu/instructions/table.h"

namespace hone::gpu {
namespace {

/// Each is a tile and a tail. Together they are four tiles.
constexpr int64_t tile_side = 64;
constexpr int64_t side = tile_side + 8;
/// The widest swizzle, which default schedules have.
constexpr int64_t step_bytes = 128;

struct Pipeline {
  const char* name;
  const char* words;  ///< Of a schedule.
  int64_t rows = tile_side;
  int64_t columns = tile_side;
  int64_t depth_bytes = step_bytes;
};

/// Between them they have each swizzle, tiles of several panels, and several warpgroups. Those that
/// copy in bulk need `wgmma`.
constexpr Pipeline pipelines[] = {{"threads", ""},
                                  {"narrow", "", tile_side, 32, 32},
                                  {"bulk", " bulk", 128, 128, 256},
                                  {"persistent", " bulk persistent", tile_side, 16, 64}};

/// Writes a kernel that multiplies two matrices of bytes several times over. Every operand type
/// holds a byte exactly, and `f32` holds every sum. Each output is named after its pipeline, so a
/// wrong element tells which one failed.
class ProbeWriter {
 public:
  ProbeWriter(const MatrixInstruction& row, const Gpu& gpu)
      : row_(row),
        pipeline_stages_(gpu.capability < 80 ? 2 : 3),
        // The tail lands in a stage that has been used before.
        depth_((pipeline_stages_ * step_bytes + 16) / row.element_bytes()) {}

  /// Transposed operands run along the result's axes.
  void add_products(bool transposed) {
    const std::string suffix = transposed ? "_transposed" : "";
    const char* left = transposed ? "r, i" : "i, r";
    const char* right = transposed ? "r, j" : "j, r";
    add_operand("a" + suffix, "x", row_.operand_types.front(), transposed);
    add_operand("b" + suffix, "w", row_.operand_types.back(), transposed);
    for (const Pipeline& pipeline : std::span(pipelines).first(row_.is_wgmma() ? 4 : 2)) {
      const std::string name = pipeline.name + suffix;
      outputs_.push_back(fmt::format("{0}: i64[{1}, {1}]", name, side));
      stages_ += fmt::format(
          "  {0}_sum[i < {1}, j < {1}] = sum({2}(a{3}[{4}]) * {2}(b{3}[{5}]) for r < {6})\n"
          "  {0}[i, j] = i64({0}_sum[i, j])\n",
          name, side, to_string(row_.sum_type), suffix, left, right, depth_);
      schedule_ += fmt::format(
          "stage {0}_sum loops block i/{1}, block j/{2}, r/{3}, warp i/{4}, warp j/{5}\n"
          "  using {6} shared {7}{8}\nepilogue {0}\n",
          name, pipeline.rows, pipeline.columns, pipeline.depth_bytes / row_.element_bytes(),
          row_.is_wgmma() ? row_.rows() : pipeline.rows / 2,
          row_.is_wgmma() ? pipeline.columns : pipeline.columns / 2, row_.name, pipeline_stages_,
          pipeline.words);
    }
  }

  /// A batch takes a tensor map of three axes. This one also has two tiles for some persistent
  /// block.
  void add_batch(int64_t units) {
    const int64_t batches = units + 1;
    const int64_t depth = 32 / row_.element_bytes();
    outputs_.push_back(fmt::format("batch: i64[{}, 8, 8]", batches));
    stages_ += fmt::format(
        "  many[n < {0}, i < 8, r < {1}] = a[(n + i) % {2}, r]\n"
        "  batch_sum[n < {0}, i < 8, j < 8] = sum({3}(many[n, i, r]) * {3}(b[j, r]) for r < {1})\n"
        "  batch[n, i, j] = i64(batch_sum[n, i, j])\n",
        batches, depth, side, to_string(row_.sum_type));
    schedule_ += fmt::format(
        "stage many loops block n*i*r/128, thread n*i*r/1\n"
        "stage batch_sum loops block n/1, block i/64, block j/16, r/{}, warp i/64, warp j/16\n"
        "  using {} shared 2 bulk persistent\nepilogue batch\n",
        depth, row_.name);
  }

  /// Only attention gives `wgmma` its left operand in registers. Each query sees one key, so its
  /// result is exactly that key's value.
  void add_attention() {
    outputs_.push_back(fmt::format("registers: i64[{}, {}]", side, tile_side));
    stages_ += fmt::format(
        "  product[i < {0}, j < {0}] = sum(f32(a[i, r]) * f32(b[j, r]) for r < {1})\n"
        "  score[i < {0}, j < {0}] = select(j == (7 * i + 3) % {0}, product[i, j], -inf)\n"
        "  peak[i < {0}] = max(score[i, r] for r < {0})\n"
        "  power[i < {0}, j < {0}] = exp(score[i, j] - peak[i])\n"
        "  total[i < {0}] = sum(power[i, r] for r < {0})\n"
        "  mixed[i < {0}, j < {1}] =\n"
        "      sum(f32({2}(power[i, r] / total[i])) * f32(b[r, j]) for r < {0})\n"
        "  registers[i, j] = i64(mixed[i, j])\n",
        side, tile_side, to_string(row_.operand_types[0]));
    schedule_ += fmt::format(
        "rewrite running_softmax\nstage product at mixed:3\nepilogue score\n"
        "stage mixed loops block i/{0}, block j/{0}, r/{0}, warp i/{0} using {1} shared 2\n"
        "epilogue registers\n",
        tile_side, row_.name);
  }

  InstructionProbe finish() const {
    return {std::string(row_.name),
            fmt::format("kernel probe(x: i8[{0}, {1}], w: i8[{0}, {1}]) -> ({2}) {{\n{3}}}", side,
                        depth_, fmt::join(outputs_, ", "), stages_),
            schedule_};
  }

 private:
  void add_operand(const std::string& name, const char* input, DType dtype, bool transposed) {
    stages_ += fmt::format(fmt::runtime(transposed ? "  {0}[r < {2}, i < {1}] = {3}({4}[i, r])\n"
                                                   : "  {0}[i < {1}, r < {2}] = {3}({4}[i, r])\n"),
                           name, side, depth_, to_string(dtype), input);
    schedule_ += fmt::format("stage {0} loops block {1}/128, thread {1}/1\n", name,
                             transposed ? "r*i" : "i*r");
  }

  const MatrixInstruction& row_;
  int64_t pipeline_stages_;
  int64_t depth_;
  std::vector<std::string> outputs_;
  std::string stages_;
  std::string schedule_;
};

}  // namespace

std::vector<InstructionProbe> probes_of_instructions(const Gpu& gpu) {
  std::vector<InstructionProbe> probes;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (!row.runs_on(gpu)) continue;
    ProbeWriter writer(row, gpu);
    writer.add_products(false);
    if (row.transposes()) writer.add_products(true);
    if (row.is_wgmma()) writer.add_batch(gpu.units);
    if (row.transposes() && row.is_wgmma()) writer.add_attention();
    probes.push_back(writer.finish());
  }
  return probes;
}

}  // namespace hone::gpu
