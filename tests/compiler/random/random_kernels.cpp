#include "tests/compiler/random/random_kernels.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/cpu/space/plan.h"
#include "compiler/backends/space.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/tuple.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone {
namespace {

using Random = std::mt19937_64;

template <typename T>
T one_of(Random& random, const std::vector<T>& options) {
  return options[random() % options.size()];
}

bool chance(Random& random, unsigned one_in) { return random() % one_in == 0; }

// `$T` is a float type, `$N` any numeric type, `$B` a byte type, `$C` is `const` or nothing, and
// `$S` a stride.
const std::vector<std::string> usual_kernels{
    R"(kernel dense(x: $T[m, k], $C w: $T[k, n], $C b: $T[n]) -> (y: $T[m, n]) {
         acc[i < m, j < n] = sum(x[i, r] * w[r, j] for r < k)
         y[i, j] = max(acc[i, j] + b[j], 0.0) })",
    R"(kernel transposed(x: $N[p, k, m], $C w: $N[p, n, k]) -> (y: $N[n, p, m]) {
         acc[b < p, i < m, j < n] = sum(x[b, r, i] * w[b, j, r] for r < k)
         y[j, b, i] = acc[b, i, j] })",
    R"(kernel quantized(x: $B[p + 2, m, k], $C w: $B[n, 3, k]) -> (y: $B[p, m, n], z: i32[p, m, n]) {
         z[h, i, j] = sum(i32(x[h + s, i, r]) * i32(w[j, s, r]) for s < 3, r < k)
         y[h, i, j] = $B(f32(z[h, i, j]) * 0.125) })",
    R"(kernel gram(x: f32[m, k]) -> (y: f32[m, m]) { y[i, j] = sum(x[i, r] * x[j, r] for r < k) })",
    R"(kernel pointwise(x: f32[p, m, k], const w: f32[n, k], z: f32[p, m, n]) -> (y: f32[p, m, n]) {
         acc[h < p, i < m, j < n] = sum(x[h, i, r] * w[j, r] for r < k)
         y[h, i, j] = erf(acc[h, i, j]) * acc[h, i, j] + z[h, i, j] })",
    R"(kernel planar(x: f32[1, 5, p * $S, m * $S], const w: f32[19, 5, 3, 3]) -> (y: f32[1, 19, p, m]) {
         pad[b < 1, c < 5, h < p * $S + 2, v < m * $S + 2] =
             select(1 <= h & h <= p * $S & 1 <= v & v <= m * $S, x[b, c, h - 1, v - 1], 0.0)
         acc[b < 1, o < 19, h < p, v < m] = sum(pad[b, c, h * $S + r, v * $S + s] * w[o, c, r, s] for c < 5, r < 3, s < 3)
         y[b, o, h, v] = max(acc[b, o, h, v], 0.0) })",
    R"(kernel interleaved(x: f32[2, m + 2, p + 2, 17], const w: f32[33, 3, 3, 17]) -> (y: f32[2, m, p, 33]) {
         y[b, h, v, o] = sum(x[b, h + r, v + s, c] * w[o, r, s, c] for r < 3, s < 3, c < 17) })",
    R"(kernel grouped(x: f32[2, 3, p + 4, m + 4], const w: f32[2, 9, 3, 5, 5]) -> (y: f32[2, 9, p, m]) {
         y[g, o, h, v] = sum(x[g, c, h + r, v + s] * w[g, o, c, r, s] for c < 3, r < 5, s < 5) })",
    R"(kernel separable(x: f32[p * $S, m, 3], $C e: f32[3, n], $C w: f32[n, 3, 3]) -> (y: f32[p, m, n]) {
         wide[h < p * $S, v < m, c < n] = sum(x[h, v, r] * e[r, c] for r < 3)
         act[h < p * $S, v < m, c < n] = min(max(wide[h, v, c], 0.0), 6.0)
         pad[h < p * $S + 2, v < m + 2, c < n] = select(1 <= h & h <= p * $S & 1 <= v & v <= m, act[h - 1, v - 1, c], 0.0)
         y[h, v, c] = sum(pad[h * $S + r, v + s, c] * w[c, r, s] for r < 3, s < 3) })",
    R"(kernel pool(x: $N[p, m, n * $S]) -> (y: $N[p, m, n]) {
         pad[c < p, h < m + 2, v < n * $S + 2] = select(1 <= h & h <= m & 1 <= v & v <= n * $S, x[c, h - 1, v - 1], $N(1))
         y[c, h, v] = max(pad[c, h + r, v * $S + s] for r < 3, s < 3) })",
    R"(kernel norm(x: f32[m, n], z: f32[m, n]) -> (y: f32[m, n], mean: f32[m]) {
         t[i < m, j < n] = x[i, j] + z[i, j]
         total[i < m] = sum(t[i, r] for r < n)
         mean[i] = total[i] / f32(n + 1)
         squares[i < m] = sum((t[i, r] - mean[i]) * (t[i, r] - mean[i]) for r < n)
         scale[i < m] = 1.0 / sqrt(squares[i] + 1.0)
         y[i, j] = (t[i, j] - mean[i]) * scale[i] })",
    R"(kernel attention(q: f32[p, m, k], key: f32[p, n, k], v: f32[p, n, 20]) -> (y: f32[p, m, 20]) {
         dot[h < p, i < m, j < n] = sum(q[h, i, r] * key[h, j, r] for r < k)
         score[h < p, i < m, j < n] = dot[h, i, j] / 8.0
         top[h < p, i < m] = max(score[h, i, r] for r < n)
         e[h < p, i < m, j < n] = exp(score[h, i, j] - top[h, i])
         total[h < p, i < m] = sum(e[h, i, r] for r < n)
         inverse[h < p, i < m] = 1.0 / total[h, i]
         weight[h < p, i < m, j < n] = e[h, i, j] * inverse[h, i]
         y[h, i, d] = sum(weight[h, i, r] * v[h, r, d] for r < n) })",
    R"(kernel total(x: f32[3, 5483, p]) -> (y: f32[p]) { y[i] = sum(sqrt(exp(x[r, s, i])) for r < 3, s < 5483) })",
    R"(kernel all(x: $N[m, n]) -> (y: $N[]) { y[] = min(x[r, s] for r < m, s < n) })",
    R"(kernel best(x: $N[p, m, n + 1]) -> (y: i64[p, m], z: i64[m]) {
         y[h, i] = argmax(x[h, i, r] for r < n + 1)
         least[i < m] = argmin(x[s, i, r] for s < p, r < n + 1)
         z[i] = least[i] % 1000 + i })",
    R"(kernel spread(x: $T[p, m + 1, n + 1]) -> (y: $T[p, m + 1], z: $T[p, n + 1]) {
         y[h, i] = variance(x[h, i, r] for r < n + 1)
         z[h, j] = variance(x[h, r, j] for r < m + 1) })",
    R"(kernel long_rows(x: f32[p, 16411]) -> (y: f32[p], z: i64[p]) {
         y[i] = variance(x[i, r] for r < 16411)
         z[i] = argmax(x[i, r] for r < 16411) })",
    R"(kernel softmax_average(s: f32[m, k], $C v: f32[k, n]) -> (y: f32[m, n]) {
         y[i, d] = reduce((s[i, r], 1.0, v[r, d]) for r < k) {
           let top = max(peak[0], peak[1]);
           let first = exp(peak[0] - top);
           let second = exp(peak[1] - top);
           peak = min_value(f32) then top
           total = 0 then total[0] * first + total[1] * second
           weighted = 0 then weighted[0] * first + weighted[1] * second
           return weighted / max(total, 1)
         } })",
    R"(kernel permute(x: $N[p, m, n]) -> (y: $N[n, p, m]) { y[a, b, c] = x[b, m - 1 - c, a] })",
    R"(kernel join(a: $N[m, n], b: $N[m, k]) -> (y: $N[m, n + k]) { y[i, j] = select(j < n, a[i, j], b[i, j - n]) })",
    R"(kernel take(x: $N[k + 1, n + 1], rows: i64[m], columns: i32[m, p]) -> (y: $N[m, n + 1], z: $N[m, p]) {
         y[i, j] = x[checked(rows[i] % (k + 1), k + 1), j]
         z[i, j] = select(0 <= i64(columns[i, j]) & i64(columns[i, j]) <= n, x[0, checked(i64(columns[i, j]), n + 1)], $N(3)) })",
    R"(kernel running(x: $N[m, n]) -> (y: $N[m, n], z: $N[m, n]) {
         y[i, j] = sum(x[i, j] along j)
         z[i, j] = max(x[i, j] along i) })",
    R"(kernel histogram(x: i32[m, n + 1], to: i64[k]) -> (y: i32[m, n + 1]) {
         y[i, j] = x[i, j] then sum(i32(r + s) at [s, to[r] % (n + 1)] for r < k, s < m) })"};

std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at))
    text.replace(at, from.size(), to);
  return text;
}

Kernel usual_kernel(Random& random) {
  std::string text = one_of(random, usual_kernels);
  text = replace_all(text, "$T",
                     one_of<std::string>(random, {"f32", "f32", "f32", "f64", "f16", "bf16"}));
  text = replace_all(text, "$N",
                     one_of<std::string>(random, {"f32", "f32", "f32", "f64", "f16", "i8", "u8",
                                                  "i16", "i32", "u32", "i64"}));
  text = replace_all(text, "w: $B", chance(random, 8) ? "w: u8" : "w: i8");
  text = replace_all(text, "$B", chance(random, 4) ? "i8" : "u8");
  text = replace_all(text, "$C", chance(random, 3) ? "" : "const");
  return parse_kernel(replace_all(text, "$S", chance(random, 3) ? "2" : "1"));
}

/// Integer stages, so that any operation on any values has one right answer.
class StageChain {
 public:
  explicit StageChain(Random& random) : random_(random) {}

  Kernel make() {
    for (const std::string name : {"x", "z"}) {
      kernel_.inputs.push_back(
          {name, {any_type(), {variable("m"), variable("m")}}, chance(random_, 4)});
      tensors_.push_back(name);
    }
    for (uint64_t count = 1 + random_() % 4; count-- > 0;) {
      Stage stage{"s" + std::to_string(count), {{"i", variable("m")}, {"j", variable("m")}}};
      axes_ = {variable("i"), variable("j")};
      if (chance(random_, 3)) {
        stage.kind = Stage::Kind::reduce;
        stage.combiner = one_of<Combiner>(
            random_, {Combiner::sum, Combiner::prod, Combiner::min, Combiner::max});
        stage.inner_axes = {{"r", variable("m")}};
        axes_.push_back(variable("r"));
      }
      stage.value = value(any_type(), 3);
      if (!stage.inner_axes.empty() && chance(random_, 3)) stage = with_more_accumulators(stage);
      kernel_.stages.push_back(stage);
      tensors_.push_back(stage.name);
    }
    kernel_.outputs = {tensors_.back()};
    return remove_unused_stages(kernel_);
  }

 private:
  DType any_type() {
    using enum DType;
    return one_of<DType>(random_, {i8, i16, i32, i32, u8, u16, u32, u64});
  }

  /// Adds an accumulator of another type, and a `bool` that chooses the result.
  Stage with_more_accumulators(const Stage& stage) {
    const Expr other = value(any_type(), 1);
    const Tuple terms{stage.value, other, less(value(other->dtype, 0), other)};
    TupleCombiner combiner;
    for (const Combiner each : {stage.combiner, Combiner::sum, Combiner::max}) {
      const size_t number = combiner.accumulators.size();
      Accumulator made{"a" + std::to_string(number), identity_of(each, terms[number]->dtype)};
      made.merged = combine(each, in_first(made), in_second(made));
      combiner.accumulators.push_back(made);
    }
    const auto last = [&](size_t number) { return finished(combiner.accumulators[number]); };
    const Expr first = cast(other->dtype, last(0));
    combiner.result = select(last(2), first + last(1), first - last(1));
    return with_tuple(stage, combiner, terms);
  }

  Expr element() {
    const std::string tensor = chance(random_, 2) ? tensors_.back() : one_of(random_, tensors_);
    const DType dtype = kernel_.type_of(tensor).dtype;
    const Expr m = variable("m");
    const Expr a = one_of(random_, axes_);
    const Expr b = one_of(random_, axes_);
    const Expr row = one_of<Expr>(random_, {a, a, a, a / 2, m - 1 - a, (a + b) % m});
    if (!chance(random_, 3)) return load(tensor, dtype, {row, b});
    const Expr shifted = b * one_of<Expr>(random_, {1, 2, 3}) + one_of<Expr>(random_, {-2, 1});
    return select(less_equal(0, shifted) & less(shifted, m), load(tensor, dtype, {row, shifted}),
                  integer_constant(dtype, 7));
  }

  Expr value(DType dtype, int depth) {
    using enum Op;
    if (depth == 0)
      return hone::cast(dtype, chance(random_, 6) ? one_of(random_, axes_) : element());
    const Expr a = value(dtype, depth - 1);
    if (chance(random_, 6)) return unary(one_of<Op>(random_, {neg, abs, bit_not, popcount}), a);
    const Expr b = value(dtype, static_cast<int>(random_() % depth));
    if (chance(random_, 6))
      return hone::select(binary(one_of<Op>(random_, {less, less_equal, not_equal}), a, b),
                          value(dtype, 0), b);
    return binary(one_of<Op>(random_, {add, add, sub, mul, div, mod, trunc_div, trunc_mod, min, max,
                                       bit_xor, shift_left, shift_right}),
                  a, b);
  }

  Random& random_;
  Kernel kernel_{"chain"};
  std::vector<std::string> tensors_;
  std::vector<Expr> axes_;
};

void draw_loops(const Nest& nest, StageSchedule& stage, Random& random) {
  const std::vector<Axis> axes = nest.axes();
  if (axes.empty()) return;
  const bool is_scan = nest.stage.kind == Stage::Kind::scan;
  const Axis vector = one_of(random, axes);
  if (!chance(random, 8) && !(is_scan && vector == axes[nest.stage.scan_axis])) {
    stage.vector_axis = vector.name;
    stage.lanes = one_of<int64_t>(random, {2, 4, 8, 16});
  }
  std::map<std::string, std::vector<int64_t>> steps;
  int64_t points = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t step = points > 4 || (is_scan && i == nest.stage.scan_axis)
                       ? 1
                       : one_of<int64_t>(random, {1, 1, 2, 3, 4});
    points *= step;
    if (axes[i].name == stage.vector_axis) step = step * stage.lanes - (chance(random, 6) ? 1 : 0);
    for (uint64_t levels = chance(random, 2) ? 1 : 1 + random() % 3; levels-- > 0;) {
      steps[axes[i].name].push_back(step);
      stage.loops.push_back({axes[i].name});
      step = step * 2 + one_of<int64_t>(random, {0, 0, 1, 5});
    }
  }
  std::ranges::shuffle(stage.loops, random);
  if (chance(random, 2)) {
    std::ranges::stable_partition(stage.loops, [&](const Loop& loop) {
      return !nest.is_reduced(nest.find_axis(loop.axis).value());
    });
  }
  for (Loop& loop : stage.loops) {
    loop.step = steps[loop.axis].back();
    steps[loop.axis].pop_back();
  }
}

}  // namespace

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

KernelCase random_kernel(Random& random) {
  const Kernel general = chance(random, 5) ? StageChain(random).make() : usual_kernel(random);
  const bool any_symbolic = chance(random, 3);
  Bindings fixed;
  KernelCase drawn;
  for (const std::string& size : sizes_of(general)) {
    const int64_t extent = chance(random, 25) ? 0
                           : size == "p"
                               ? one_of<int64_t>(random, {1, 2, 3, 7, 8})
                               : one_of<int64_t>(random, {1, 2, 5, 7, 13, 16, 17, 24, 32, 37, 67});
    (any_symbolic && chance(random, 2) ? drawn.sizes : fixed).emplace(size, extent);
  }
  drawn.kernel = bind_sizes(general, fixed);
  return drawn;
}

Schedule random_point(const KernelCase& drawn, const Target& target, Random& random) {
  // Planning for other sizes than those that are run shows that the schedule suits any.
  const Space space(drawn.kernel, target, {.sizes = chance(random, 2) ? drawn.sizes : Bindings{}});
  Point point{random() % space.families().size()};
  for (const Choice& choice : space.families()[point.family].choices)
    point.options.push_back(random() % choice.options.size());
  return space.schedule_at(point);
}

namespace {

Schedule draw_legal_schedule(const Kernel& kernel, Random& random) {
  Schedule schedule;
  // Each change is kept only if the schedule is still legal.
  const auto attempt = [&](const std::function<void()>& change,
                           const std::function<void()>& check) {
    const Schedule before = schedule;
    try {
      change();
      check();
    } catch (const IllegalSchedule&) {
      schedule = before;
    }
  };
  Kernel rewritten = apply_rewrites(kernel, {});
  using enum Rewrite::Purpose;
  for (const Rewrite::Purpose purpose : {arithmetic, parallelism, cleanup}) {
    for (const Rewrite& row : all_rewrites()) {
      if (row.purpose != purpose || !chance(random, 3)) continue;
      attempt([&] { schedule.rewrites.push_back(row.name); },
              [&] { rewritten = apply_rewrites(kernel, schedule.rewrites); });
    }
  }
  for (const Stage& stage : rewritten.stages) {
    if (!constants_of(rewritten).contains(stage.name)) schedule.stages.push_back({stage.name});
  }
  Structure structure = structure_of(rewritten, schedule.stages);
  for (size_t i = 0; i < schedule.stages.size(); ++i) {
    // Inlining the stages around Winograd's input transform is legal, but takes minutes to compile.
    const std::string& name = schedule.stages[i].stage;
    if (chance(random, 2) || name == "tiles" || name == "image") continue;
    using enum StageSchedule::Placement;
    attempt([&] { schedule.stages[i].placement = chance(random, 2) ? inlined : epilogue; },
            [&] { structure = structure_of(rewritten, schedule.stages); });
  }
  const auto entry = [&](const Nest& nest) {
    return std::ranges::find(schedule.stages, nest.stage.name, &StageSchedule::stage);
  };
  for (const Nest& nest : structure.nests) draw_loops(nest, *entry(nest), random);

  const auto check = [&] { plan_of(structure, schedule.stages); };
  const auto any_location = [&] {
    return Location{structure
                        .nests[structure.nests.size() - 1 -
                               (chance(random, 2) ? 0 : random() % structure.nests.size())]
                        .stage.name,
                    static_cast<int64_t>(1 + random() % 4)};
  };
  for (size_t i = structure.nests.size(); i-- > 0;) {
    const Nest& nest = structure.nests[i];
    for (int tries = 0; tries < 3; ++tries)
      attempt([&] { entry(nest)->location = any_location(); }, check);
    for (size_t loop = 0; loop < entry(nest)->loops.size() && chance(random, 2); ++loop) {
      attempt([&] { entry(nest)->loops[loop].role = Loop::Role::parallel; }, check);
    }
    for (const Expr& access : loads_of(nest.stage.value)) {
      attempt(
          [&] {
            entry(nest)->packs.push_back(
                {access->name, chance(random, 2) ? any_location() : Location{}, chance(random, 2)});
          },
          check);
      if (!entry(nest)->packs.empty() && chance(random, 2)) {
        attempt(
            [&] {
              Pack& pack = entry(nest)->packs.back();
              pack.in_panels = true;
              pack.reuses = pack.prefetch && chance(random, 2) ? 3 : 0;
            },
            check);
      }
      if (chance(random, 2)) attempt([&] { entry(nest)->fetches.push_back(access->name); }, check);
    }
    if (!chance(random, 3)) continue;
    for (const Nest* writer : {&nest, &std::as_const(structure).nests.back()})
      attempt([&] { entry(nest)->fetches.push_back(writer->tensor); }, check);
  }
  return schedule;
}

}  // namespace

Schedule random_legal_schedule(const Kernel& kernel, const Target& target, Random& random) {
  // One draw in a few thousand unrolls so much that LLVM would take minutes.
  constexpr int most_lines = 8000;
  for (;;) {
    const Schedule schedule = draw_legal_schedule(kernel, random);
    const std::string loops = list_kernel(kernel, schedule, target, "k", Listing::loops);
    if (std::ranges::count(loops, '\n') <= most_lines) return schedule;
  }
}

}  // namespace hone
