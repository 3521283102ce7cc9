#include "tests/compiler/backends/gpu/random_products.h"

#include <algorithm>
#include <regex>

#include "compiler/backends/backend.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using Random = std::mt19937_64;

template <typename T>
T one_of(Random& random, const std::vector<T>& options) {
  return options[random() % options.size()];
}

// `$A` and `$B` are the operands' types, `$S` is the sums', `$P` pads `$A`, and `$C` is `const` or
// nothing.
const std::vector<std::string> products{
    R"(kernel plain(x: $A[m, k], $C w: $B[k, n]) -> (y: $S[m, n]) { y[i, j] = sum($S(x[i, r]) * $S(w[r, j]) for r < k) })",
    R"(kernel dense(x: $A[m, k], $C w: $B[n, k], b: $S[n], z: $A[m, n]) -> (y: $A[m, n]) {
         acc[i < m, j < n] = sum($S(w[j, r]) * $S(x[i, r]) for r < k)
         y[i, j] = $A(max(acc[i, j] + b[j] + $S(z[i, j]), $S(0))) })",
    R"(kernel transposed(x: $A[p, k, m], $C w: $B[p, n, k]) -> (y: $S[n, p, m]) {
         acc[b < p, i < m, j < n] = sum($S(x[b, r, i]) * $S(w[b, j, r]) for r < k)
         y[j, b, i] = acc[b, i, j] })",
    R"(kernel heads(q: $A[2, m, p * k + 16], v: $B[2, k, p, n]) -> (y: $S[2, p, m, n]) {
         y[b, h, i, j] = sum($S(q[b, i, 16 + h * k + r]) * $S(v[b, r, h, j]) for r < k) })",
    R"(kernel window(x: $A[p, 6, 5, c], $C w: $B[n, 3, 3, c]) -> (y: $S[p, 6, 3, n]) {
         pad[b < p, h < 8, v < 7, d < c] = select(1 <= h & h < 7 & 1 <= v & v < 6, x[b, h - 1, v - 1, d], $A($P))
         y[b, h, v, o] = sum($S(pad[b, h + r, 2 * v + s, d]) * $S(w[o, r, s, d]) for r < 3, s < 3, d < c) })",
    R"(kernel planar(x: $A[p, c, 5, 8], $C w: $B[n, c, 3, 1]) -> (y: $S[p, n, 5, 8]) {
         pad[b < p, d < c, h < 7, v < 8] = select(1 <= h & h < 6, x[b, d, h - 1, v], $A($P))
         y[b, o, h, v] = sum($S(pad[b, d, h + r, v]) * $S(w[o, d, r, 0]) for d < c, r < 3) })",
    R"(kernel picked(x: $A[7, k], rows: u8[m], $C w: $B[n, k]) -> (y: $S[m, n]) {
         y[i, j] = sum($S(x[checked(i64(rows[i]) % 7, 7), r]) * $S(w[j, r]) for r < k) })",
    R"(kernel computed(x: $A[m, k], u: $A[k], $C w: $B[k, n]) -> (y: $S[m, n]) {
         y[i, j] = sum($S(max(x[i, r], u[r])) * $S(w[r, j]) for r < k) })",
    R"(kernel gram(x: $A[m, k]) -> (y: $S[m, m], z: $S[m]) {
         y[i, j] = sum($S(x[i, r]) * $S(x[j, r]) for r < k)
         z[i] = max(y[i, r] for r < m) })",
};

/// The interpreter of kernels is slow.
constexpr int64_t most_products = 250'000;

Bindings draw_sizes(Random& random) {
  const bool is_aligned = random() % 3 != 0;
  const auto extent = [&] {
    return is_aligned ? one_of<int64_t>(random, {16, 32, 48, 64, 80, 144, 272, 400})
                      : one_of<int64_t>(random, {2, 7, 8, 17, 24, 40, 67, 130, 264});
  };
  for (;;) {
    const int64_t m = random() % 2 == 0 ? extent() : one_of<int64_t>(random, {3, 19, 65, 200});
    const int64_t n = extent();
    const int64_t k = extent();
    const int64_t c = one_of<int64_t>(random, {3, 8, 16, 16, 32});
    const int64_t p = one_of<int64_t>(random, {1, 2, 3});
    if (p * n * std::max(m * k, 120 * c) <= most_products && m * m * k <= 2 * most_products)
      return {{"m", m}, {"n", n}, {"k", k}, {"c", c}, {"p", p}};
  }
}

KernelCase random_product(const gpu::MatrixInstruction& row, Random& random) {
  std::string text = one_of(random, products);
  const auto fill = [&](const char* mark, std::string_view value) {
    text = std::regex_replace(text, std::regex(std::string("\\$") + mark), std::string(value));
  };
  fill("A", to_string(one_of(random, row.operand_types)));
  fill("B", to_string(one_of(random, row.operand_types)));
  fill("S", to_string(row.sum_type));
  fill("P", random() % 2 == 0 ? "0" : "3");
  fill("C", random() % 2 == 0 ? "const" : "");
  const Kernel kernel = parse_kernel(text);
  const Bindings sizes = draw_sizes(random);
  Bindings fixed;
  KernelCase drawn;
  for (const std::string& name : sizes_of(kernel)) {
    // A constant's shape is fixed.
    const bool may_vary = name == "m" || text.find("const") == std::string::npos;
    if (!may_vary || random() % 4 != 0) {
      fixed[name] = sizes.at(name);
    } else {
      const bool may_vanish = name == "k" || name == "n";
      drawn.sizes[name] =
          may_vanish && random() % 8 == 0 ? static_cast<int64_t>(random() % 2) : sizes.at(name);
    }
  }
  drawn.kernel = bind_sizes(kernel, fixed);
  return drawn;
}

/// Empty if an extent of 1 leaves the kernel no matrix product.
Schedule random_matrix_schedule(const KernelCase& drawn, const gpu::MatrixInstruction& row,
                                const Target& target, Random& random) {
  Target alone = target;
  for (const gpu::MatrixInstruction& other : gpu::matrix_instructions()) {
    if (&other != &row) alone.gpu->failed_instructions.emplace_back(other.name);
  }
  const Space space(drawn.kernel, alone,
                    {.sizes = random() % 2 == 0 ? drawn.sizes : Bindings{},
                     .accuracy = Accuracy::reorders,
                     .precision = ProductPrecision::tf32});
  std::vector<size_t> families;
  for (size_t i = 0; i < space.families().size(); ++i) {
    if (space.families()[i].name.starts_with(row.is_wgmma() ? "wgmma" : "mma"))
      families.push_back(i);
  }
  if (families.empty()) return {};
  Point point{one_of(random, families)};
  for (const Choice& choice : space.families()[point.family].choices)
    point.options.push_back(random() % choice.options.size());
  Schedule listed = space.schedule_at(point);
  if (random() % 2 == 0) return listed;

  Schedule schedule = listed;
  StageSchedule& stage = *std::ranges::find(schedule.stages, row.name, &StageSchedule::instruction);
  const std::string depth = stage.loops.end()[-3].axis;
  std::erase_if(stage.loops, [&](const Loop& loop) {
    return loop.role == Loop::Role::block && loop.axis == depth;
  });
  // Blocks of rows and of columns, the depth, and then warps.
  const std::span<Loop> loops = std::span(stage.loops).last(5);
  loops[2].step = 32 / row.element_bytes() * one_of<int64_t>(random, {1, 2, 3, 4, 6, 8});
  loops[3].step = row.rows() * one_of<int64_t>(random, {1, 1, 2, 3});
  loops[4].step = 16 * one_of<int64_t>(random, {1, 2, 3, 4, 5, 8});
  for (const size_t side : {0, 1})
    loops[side].step = loops[3 + side].step * one_of<int64_t>(random, {1, 1, 2, 3});
  if (random() % 3 == 0)
    stage.loops.insert(stage.loops.end() - 3, {depth, loops[2].step * 2, Loop::Role::block});
  stage.shared_buffers = one_of<int64_t>(random, {2, 3, 4, 5, 6});
  stage.band = one_of<int64_t>(random, {1, 2, 3});
  try {
    backend_for(target).check(drawn.kernel, schedule, target);
    return schedule;
  } catch (const IllegalSchedule&) {
    return listed;
  }
}

}  // namespace

std::pair<KernelCase, Schedule> random_matrix_case(const gpu::MatrixInstruction& row,
                                                   const Target& target, Random& random) {
  for (;;) {
    const KernelCase drawn = random_product(row, random);
    const Schedule schedule = random_matrix_schedule(drawn, row, target, random);
    if (!schedule.stages.empty()) return {drawn, schedule};
  }
}

std::vector<Tensor> exact_inputs(const KernelCase& drawn, Random& random) {
  std::vector<Tensor> inputs = random_inputs(drawn.kernel, drawn.sizes, random);
  for (const Tensor& input : inputs) {
    for (int64_t i = 0; i < input.element_count(); ++i) {
      const auto number = static_cast<int64_t>(random() % 256) - 128;
      is_float(input.dtype()) ? input.set_float(i, static_cast<double>(number % 16) / 4)
                              : input.set_integer(i, number);
    }
  }
  return inputs;
}

}  // namespace hone
