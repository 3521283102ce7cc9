// The layouts here are by element, as the PTX manual gives them, and the interpreter's are by word.
#include <bit>
#include <cstring>
#include <numeric>

#include "tests/ptx/self/snippet.h"

namespace ptx {
namespace {

int a_at(int row, int k) { return (row * 7 + k * 3 + row * k) % 11 - 5; }
int b_at(int k, int column) { return (k * 5 + column * 3 + k * column / 2) % 13; }

int product_at(int row, int column, int depth) {
  int sum = 0;
  for (int k = 0; k < depth; ++k) sum += a_at(row, k) * b_at(k, column);
  return sum;
}

/// bf16, tf32, or bytes.
void put(std::vector<uint32_t>& memory, size_t offset, int size, int value) {
  const uint32_t bits =
      size == 1 ? value : std::bit_cast<uint32_t>(static_cast<float>(value)) >> (32 - 8 * size);
  std::memcpy(reinterpret_cast<char*>(memory.data()) + offset, &bits, size);
}

/// Puts a lane's part of A at 32 * lane, and of B 16 bytes later.
void put_fragments(std::vector<uint32_t>& memory, int size, int thread) {
  const int row = thread / 32 * 16 + thread % 32 / 4;
  const int t = thread % 4;
  for (int i = 0; i < 16 / size; ++i) {
    const int a = size == 4   ? a_at(row + (i % 2 == 1 ? 8 : 0), t + (i < 2 ? 0 : 4))
                  : size == 2 ? a_at(row + (i % 4 < 2 ? 0 : 8), 2 * t + i % 2 + (i < 4 ? 0 : 8))
                              : a_at(row + (i % 8 < 4 ? 0 : 8), 4 * t + i % 4 + (i < 8 ? 0 : 16));
    put(memory, 32 * thread + size * i, size, a);
    const int k = size == 4   ? t + 4 * i
                  : size == 2 ? 2 * t + i % 2 + (i < 2 ? 0 : 8)
                              : 4 * t + i % 4 + (i < 4 ? 0 : 16);
    if (i < 8 / size) put(memory, 32 * thread + 16 + size * i, size, b_at(k, thread / 4));
  }
}

/// Each thread has stored its sums one after another.
void expect_product(const Snippet& snippet, int sums, int size) {
  const std::vector<uint32_t> words = snippet.run();
  for (int thread = 0; thread < static_cast<int>(snippet.threads); ++thread) {
    for (int i = 0; i < sums; ++i) {
      const int row = thread / 32 * 16 + thread % 32 / 4 + (i % 4 < 2 ? 0 : 8);
      const int expected = product_at(row, i / 4 * 8 + thread % 4 * 2 + i % 2, 32 / size);
      const uint32_t got = words[std::max(sums, 8) * thread + i];
      ASSERT_EQ(size == 1 ? static_cast<int>(got) : std::bit_cast<float>(got), expected)
          << snippet.body << "\nin thread " << thread << ", sum " << i;
    }
  }
}

Snippet mma(const std::string& shape) {
  return {fmt::format(R"(mad.wide.u32 d0, t, 32, memory;
      ld.global.v4.b32 {{r0, r1, r2, r3}}, [d0]; ld.global.v2.b32 {{r4, r5}}, [d0+16]; mov.b32 r6, 0;
      mma.sync.aligned.{} {{r0, r1, r2, r3}}, {{r0, r1, r2, r3}}, {{r4, r5}}, {{r6, r6, r6, r6}};
      st.global.v4.b32 [d0], {{r0, r1, r2, r3}};)",
                      shape)};
}

TEST(PtxMma, TakesTheManualsFragments) {
  for (const auto& [shape, size] : {std::pair{"m16n8k16.row.col.f32.bf16.bf16.f32", 2},
                                    {"m16n8k8.row.col.f32.tf32.tf32.f32", 4},
                                    {"m16n8k32.row.col.s32.s8.u8.s32", 1}}) {
    Snippet snippet = mma(shape);
    for (int lane = 0; lane < 32; ++lane) put_fragments(snippet.memory, size, lane);
    expect_product(snippet, 4, size);
  }
}

TEST(PtxMma, TruncatesTf32AndItsSums) {
  Snippet snippet = mma("m16n8k8.row.col.f32.tf32.tf32.f32");
  snippet.memory[0] = 0x3f801fff;  // 1, and bits that do not count.
  snippet.memory[4] = 0x3f800000;
  EXPECT_EQ(snippet.run()[0], 0x3f800000);
  snippet.memory[2] = 0xb0000000;  // -2^-31
  snippet.memory[5] = 0x3f800000;
  EXPECT_EQ(snippet.run()[0], 0x3f7fffff);
}

TEST(PtxLdmatrix, TakesARowFromEachLane) {
  // Each element holds its own number, and lane t gives row 31 - t.
  const Snippet snippet{R"(mad.lo.u32 r0, t, 0x80008, 0x10000; add.u32 r1, r0, 0x20002;
      add.u32 r2, r0, 0x40004; add.u32 r3, r0, 0x60006; mad.lo.u32 r4, t, 16, tile;
      st.shared.v4.b32 [r4], {r0, r1, r2, r3}; bar.warp.sync -1; mad.lo.s32 r4, t, -16, tile;
      ldmatrix.sync.aligned.m8n8.x2.shared.b16 {r0, r1}, [r4+496]; st.global.b32 [mine], r1;)"};
  const auto element = [](uint32_t row, uint32_t column) { return 8 * (23 - row) + column; };
  const std::vector<uint32_t> plain = snippet.run();
  const std::vector<uint32_t> transposed = snippet.with(".x2", ".x2.trans").run();
  for (uint32_t t = 0; t < 32; ++t) {
    EXPECT_EQ(plain[t], element(t / 4, t % 4 * 2) | element(t / 4, t % 4 * 2 + 1) << 16);
    EXPECT_EQ(transposed[t], element(t % 4 * 2, t / 4) | element(t % 4 * 2 + 1, t / 4) << 16);
  }
}

/// An operand in shared memory, in lines of `span` bytes. A line runs along k unless it is
/// transposed. The offsets leave gaps, so that no other reading of them fits.
struct Layout {
  int span;
  bool is_transposed;

  static constexpr int between_eights = 1024;
  static constexpr int between_panels = 3072;

  int offset(int index, int k, int size) const {
    const int line = is_transposed ? k : index;
    const int byte = (is_transposed ? index : k) * size;
    const int plain = byte / span * between_panels + line / 8 * between_eights + line % 8 * span;
    return plain + (byte % span ^ plain / 128 % (span / 16) * 16);
  }
  uint64_t descriptor(uint64_t address) const {
    const uint64_t mode = span == 128 ? 1 : span == 64 ? 2 : 3;
    return address / 16 | between_panels / 16 << 16 | uint64_t{between_eights / 16} << 32 |
           mode << 62;
  }
};

/// 64 by 64 results. Global memory has A's fragments, and then an image of shared memory.
Snippet wgmma(const std::string& shape, int size, const Layout& layout, bool is_in_registers) {
  constexpr int image = 4096;
  constexpr int b_start = 16384;
  std::string sums = "r32";
  std::string stores;
  for (int i = 1; i < 32; ++i) sums += fmt::format(", r{}", 32 + i);
  for (int i = 0; i < 32; ++i) stores += fmt::format("st.global.b32 [d0+{}], r{};", 4 * i, 32 + i);
  std::string options = size == 1 ? "" : ", 1, 1";
  for (int i = is_in_registers ? 1 : 0; i < 2 && size == 2; ++i)
    options += layout.is_transposed ? ", 1" : ", 0";
  Snippet snippet{
      fmt::format(R"(mad.wide.u32 d0, t, 32, memory; ld.global.v4.b32 {{r0, r1, r2, r3}}, [d0];
          mad.wide.u32 d0, t, 16, memory; mad.lo.u32 r4, t, 16, tile;
          copy: cp.async.cg.shared.global [r4], [d0+{}], 16; add.u64 d0, d0, 2048;
          add.u32 r4, r4, 2048; setp.lt.u32 p, r4, 33792; @p bra copy;
          cp.async.wait_all; fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
          wgmma.mma_async.sync.aligned.m64n64{} {{{}}}, {}, {}, 0{};
          wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
          mad.wide.u32 d0, t, 128, memory; {})",
                  image, shape, sums,
                  is_in_registers ? "{r0, r1, r2, r3}" : std::to_string(layout.descriptor(1024)),
                  layout.descriptor(1024 + b_start), options, stores),
      128, std::vector<uint32_t>((image + 2 * b_start) / 4)};
  for (int thread = 0; thread < 128; ++thread) put_fragments(snippet.memory, size, thread);
  for (int index = 0; index < 64; ++index) {
    for (int k = 0; k < 32 / size; ++k) {
      put(snippet.memory, image + layout.offset(index, k, size), size, a_at(index, k));
      put(snippet.memory, image + b_start + layout.offset(index, k, size), size, b_at(k, index));
    }
  }
  return snippet;
}

TEST(PtxWgmma, FollowsItsDescriptors) {
  for (const int span : {32, 64, 128}) {
    for (const bool is_in_registers : {false, true}) {
      expect_product(wgmma("k16.f32.bf16.bf16", 2, {span, false}, is_in_registers), 32, 2);
      expect_product(wgmma("k16.f32.bf16.bf16", 2, {span, true}, is_in_registers), 32, 2);
      expect_product(wgmma("k8.f32.tf32.tf32", 4, {span, false}, is_in_registers), 32, 4);
      expect_product(wgmma("k32.s32.s8.u8", 1, {span, false}, is_in_registers), 32, 1);
    }
  }
}

TEST(PtxCopies, FillWithZerosPastTheSourceSize) {
  Snippet snippet{R"(cp.async.ca.shared.global [tile], [memory], 8, 5;
      cp.async.ca.shared.global [tile+8], [memory+4096], 8, 0; cp.async.wait_all;
      ld.shared.v4.b32 {r0, r1, r2, r3}, [tile]; st.global.v4.b32 [memory], {r0, r1, r2, r3};)",
                  1, std::vector<uint32_t>(4, 0x11111111)};
  EXPECT_THAT(snippet.run(), testing::ElementsAre(0x11111111, 0x11, 0, 0));
}

TEST(PtxCopies, SwizzleABoxAndFillItsEdges) {
  // A box of 16 by 4 by 2 words, at (4, -1, 0) in a tensor of 14 by 3 by 2. Its last axis has the
  // lesser stride.
  Snippet snippet{R"(setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [tile+4096], 1;
      fence.mbarrier_init.release.cluster; bar.sync 0;
      @p mbarrier.arrive.expect_tx.shared.b64 _, [tile+4096], 512;
      @p cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes
          [tile], [map, {4, -1, 0}], [tile+4096];
      mbarrier.try_wait.parity.shared.b64 q, [tile+4096], 0;
      ld.shared.b32 r0, [slot]; st.global.b32 [mine], r0;)",
                  128};
  std::iota(snippet.memory.begin(), snippet.memory.end(), 1);
  snippet.map = {.extents = {14, 3, 2},
                 .strides = {4, 128, 64},
                 .box = {16, 4, 2},
                 .rank = 3,
                 .swizzle_span = 64};
  const std::vector<uint32_t> words = snippet.run();
  for (int line = 0; line < 8; ++line) {
    for (int i = 0; i < 16; ++i) {
      const int x = 4 + i;
      const int y = line % 4 - 1;
      EXPECT_EQ(words[16 * line + (i ^ line / 2 * 4)],
                x < 14 && y >= 0 ? 1 + x + 32 * y + 16 * (line / 4) : 0);
    }
  }
  using testing::HasSubstr;
  EXPECT_THAT(snippet.with("[tile],", "[tile+256],").fault(), HasSubstr("misaligned for 512"));
  EXPECT_THAT(snippet.with("{4,", "{3,").fault(), HasSubstr("misaligned for 16"));
  EXPECT_THAT(snippet.with("512;", "528;").fault(), HasSubstr("0 of 1 arrivals, and 16 bytes"));
}

}  // namespace
}  // namespace ptx
