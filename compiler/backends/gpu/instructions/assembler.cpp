#include "compiler/backends/gpu/instructions/assembler.h"

#include <fmt/format.h>

#include <utility>

#include "compiler/kernel/vector_expr.h"

namespace hone::gpu {
namespace {

/// "{$2, $3, $4}".
std::string list_of(size_t first, size_t count) {
  std::vector<std::string> marks;
  for (size_t i = first; i < first + count; ++i) marks.push_back(fmt::format("${}", i));
  return fmt::format("{{{}}}", fmt::join(marks, ", "));
}

std::string sum_name(const MatrixInstruction& row) {
  return is_float(row.sum_type) ? "f32" : "s32";
}

/// Of the sums and the two operands: "f32.f16.f16".
std::string type_names(const MatrixUse& use) {
  const auto name = [](DType dtype) {
    return dtype == DType::f32 ? "tf32" : dtype == DType::i8 ? "s8" : to_string(dtype);
  };
  return fmt::format("{}.{}.{}", sum_name(use.row), name(use.types[0]), name(use.types[1]));
}

std::vector<Expr> listed(std::span<const Expr> values) { return {values.begin(), values.end()}; }

}  // namespace

void Assembler::add(Assembly assembly, const Expr& when) {
  if (when == boolean(false)) return;
  if (when != boolean(true)) {
    const size_t number =
        assembly.results.size() + assembly.registers.size() + assembly.operands.size();
    assembly.text = fmt::format("@${} {}", number, assembly.text);
    assembly.operands.push_back(when);
  }
  builder_.add({std::move(assembly)});
}

Expr Assembler::new_word() { return builder_.new_variable("v", u32(0)); }

Expr Assembler::swap_lanes(const Expr& value, int64_t mask) {
  const DType dtype = value->dtype;
  if (byte_size(dtype) < 4)
    return builder_.bind(cast(dtype, swap_lanes(cast(DType::u32, value), mask)));
  if (byte_size(dtype) == 8) {
    const Expr bits = bitcast(DType::u64, value);
    const Expr half = integer_constant(DType::u64, 32);
    const Expr low = swap_lanes(cast(DType::u32, bits), mask);
    const Expr high = swap_lanes(cast(DType::u32, binary(Op::shift_right, bits, half)), mask);
    return builder_.bind(bitcast(
        dtype, binary(Op::shift_left, cast(DType::u64, high), half) | cast(DType::u64, low)));
  }
  Expr theirs = builder_.new_variable("v", value);
  builder_.add({Assembly{
      fmt::format("shfl.sync.bfly.b32 $0, $1, {}, 31, -1;", mask), {theirs}, {}, {value}}});
  return theirs;
}

Expr Assembler::first_lanes(const Expr& value) {
  Expr first = new_word();
  builder_.add({Assembly{"shfl.sync.idx.b32 $0, $1, 0, 31, -1;", {first}, {}, {value}}});
  return first;
}

void Assembler::keep_rolled() { builder_.add({Assembly{R"(.pragma "nounroll";)"}}); }

void Assembler::compute_now(std::vector<Expr> values) {
  builder_.add({Assembly{"", {}, {}, std::move(values)}});
}

Expr Assembler::add_byte_dot(const ByteDot& dot) {
  const auto name = [](DType bytes) { return is_signed(bytes) ? "s32" : "u32"; };
  Expr sum = builder_.new_variable("v", dot.sum);
  builder_.add(
      {Assembly{fmt::format("dp4a.{}.{} $0, $1, $2, $3;", name(dot.types[0]), name(dot.types[1])),
                {sum},
                {},
                {dot.words[0], dot.words[1], dot.sum}}});
  return sum;
}

Words Assembler::load(const Expr& from, const Expr& when, const Expr& otherwise) {
  Words words;
  for (Expr& word : words) word = builder_.new_register(otherwise);
  add({"ld.global.nc.v4.b32 {$0, $1, $2, $3}, [$4];", {}, listed(words), {from}}, when);
  return words;
}

void Assembler::store_shared(const Expr& to, const Words& words, const Expr& when) {
  add({"st.shared.v4.b32 [$0], {$1, $2, $3, $4};",
       {},
       {},
       {to, words[0], words[1], words[2], words[3]}},
      when);
}

Expr Assembler::larger(const Expr& a, const Expr& b) {
  Expr result = builder_.new_variable("v", a);
  builder_.add({Assembly{"max.f32 $0, $1, $2;", {result}, {}, {a, b}}});
  return result;
}

Expr Assembler::power_of_two(const Expr& exponent) {
  Expr result = builder_.new_variable("v", exponent);
  builder_.add({Assembly{"ex2.approx.ftz.f32 $0, $1;", {result}, {}, {exponent}}});
  return result;
}

Expr Assembler::pack(DType dtype, const Expr& low, const Expr& high, const Gpu& gpu) {
  Expr word = new_word();
  const std::string text = gpu.capability >= 80
                               ? fmt::format("cvt.rn.{}x2.f32 $0, $2, $1;", to_string(dtype))
                               : "{ .reg .b16 low, high; cvt.rn.f16.f32 low, $1; "
                                 "cvt.rn.f16.f32 high, $2; mov.b32 $0, {low, high}; }";
  builder_.add({Assembly{text, {word}, {}, {low, high}}});
  return word;
}

void Assembler::copy_async(const Expr& to, const Expr& from, const Expr& reads, const Expr& when) {
  const std::string text = "cp.async.cg.shared.global [$0], [$1], 16";
  if (reads == boolean(true)) return add({text + ";", {}, {}, {to, from}}, when);
  add({text + ", $2;", {}, {}, {to, from, builder_.bind(select(reads, u32(16), u32(0)))}}, when);
}

void Assembler::commit_copies() { builder_.add({Assembly{"cp.async.commit_group;"}}); }

void Assembler::await_copies(int64_t pending) {
  builder_.add({Assembly{fmt::format("cp.async.wait_group {};", pending)}});
}

Words Assembler::load_matrices(const Expr& address, bool transposes) {
  Words words;
  for (Expr& word : words) word = new_word();
  builder_.add({Assembly{fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [$4];",
                                     transposes ? ".trans" : "", list_of(0, 4)),
                         listed(words),
                         {},
                         {address}}});
  return words;
}

void Assembler::multiply(const MatrixUse& use, std::span<const Expr> sums, const Words& left,
                         std::span<const Expr, 2> right) {
  const size_t words =
      use.row.depth_bytes / 16;  // Of the right operand. The left has twice as many.
  const std::string text =
      fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2} {3}, {4}, {5}, {3};",
                  use.row.depth_bytes / use.row.element_bytes(), type_names(use), sum_name(use.row),
                  list_of(0, 4), list_of(4, 2 * words), list_of(4 + 2 * words, words));
  for (size_t first = 0; first < right.size(); first += words) {
    std::vector<Expr> operands = listed(std::span(left).subspan(2 * first, 2 * words));
    for (const Expr& word : right.subspan(first, words)) operands.push_back(word);
    builder_.add({Assembly{text, {}, listed(sums), std::move(operands)}});
  }
}

void Assembler::start_product(const MatrixUse& use, std::span<const Expr> sums,
                              const std::array<Expr, 2>& operands,
                              const std::array<bool, 2>& are_transposed) {
  // It adds to the sums. A float operand also has a sign, and a 16-bit one may be transposed.
  std::string options = is_float(use.row.sum_type) ? "1, 1, 1" : "1";
  if (use.row.transposes())
    options += fmt::format(", {:d}, {:d}", are_transposed[0], are_transposed[1]);
  const std::string text =
      fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}.{} {}, ${}, ${}, {};", 2 * sums.size(),
                  use.row.depth_bytes / use.row.element_bytes(), type_names(use),
                  list_of(0, sums.size()), sums.size(), sums.size() + 1, options);
  builder_.add({Assembly{text, {}, listed(sums), listed(operands)}});
}

void Assembler::start_product(const MatrixUse& use, std::span<const Expr> sums, const Words& left,
                              const Expr& right, bool is_transposed) {
  const std::string text =
      fmt::format("wgmma.mma_async.sync.aligned.m64n{}k16.{} {}, {}, ${}, 1, 1, 1, {:d};",
                  2 * sums.size(), type_names(use), list_of(0, sums.size()),
                  list_of(sums.size(), left.size()), sums.size() + left.size(), is_transposed);
  std::vector<Expr> operands = listed(left);
  operands.push_back(right);
  builder_.add({Assembly{text, {}, listed(sums), std::move(operands)}});
}

// Naming the sums keeps the code that sets or reads them on its own side of the instruction.
void Assembler::begin_products(std::span<const Expr> sums) {
  builder_.add({Assembly{"wgmma.fence.sync.aligned;", {}, listed(sums)}});
}

void Assembler::commit_products() { builder_.add({Assembly{"wgmma.commit_group.sync.aligned;"}}); }

void Assembler::await_products(int64_t pending, std::span<const Expr> sums) {
  builder_.add(
      {Assembly{fmt::format("wgmma.wait_group.sync.aligned {};", pending), {}, listed(sums)}});
}

void Assembler::fence_for_async_readers() {
  builder_.add({Assembly{"fence.proxy.async.shared::cta;"}});
}

void Assembler::init_barrier(const Expr& barrier, int64_t arrivals) {
  builder_.add({Assembly{
      fmt::format("mbarrier.init.shared::cta.b64 [$0], {};", arrivals), {}, {}, {barrier}}});
}

void Assembler::arrive(const Expr& barrier, const Expr& when) {
  add({"mbarrier.arrive.shared::cta.b64 _, [$0];", {}, {}, {barrier}}, when);
}

void Assembler::arrive_expecting(const Expr& barrier, int64_t bytes) {
  builder_.add(
      {Assembly{fmt::format("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {};", bytes),
                {},
                {},
                {barrier}}});
}

void Assembler::await_phase(const Expr& barrier, const Expr& parity) {
  builder_.add(
      {Assembly{"{ .reg .pred ended; poll: mbarrier.try_wait.parity.shared::cta.b64 ended, [$0], "
                "$1; @!ended bra poll; }",
                {},
                {},
                {barrier, parity}}});
}

void Assembler::copy_box(const Expr& to, const Expr& map, const std::vector<Expr>& corner,
                         const Expr& barrier) {
  std::vector<Expr> operands{to, map, barrier};
  for (const Expr& position : corner) operands.push_back(cast(DType::i32, position));
  const std::string text = fmt::format(
      "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, "
      "{}], [$2];",
      corner.size(), list_of(3, corner.size()));
  builder_.add({Assembly{text, {}, {}, std::move(operands)}});
}

}  // namespace hone::gpu
