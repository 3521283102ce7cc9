#include <bit>
#include <cfenv>
#include <cmath>
#include <random>

#include "tests/ptx/instructions/floats.h"
#include "tests/ptx/self/snippet.h"

namespace ptx {
namespace {

using Worked = std::initializer_list<std::pair<std::string, uint64_t>>;

/// Each instruction leaves its result in h0, r0, d0 or p.
void expect_results(Worked cases) {
  for (const auto& [code, expected] : cases) {
    const std::vector<uint32_t> words =
        Snippet{"mov.b16 h0, 0; mov.b32 r0, 0; mov.b64 d0, 0; mov.pred p, 0;" + code +
                    "; cvt.u32.u16 r1, h0; or.b32 r0, r0, r1; @p mov.b32 r0, 1;"
                    "cvt.u64.u32 d1, r0; or.b64 d0, d0, d1; st.global.b64 [memory], d0;",
                1}
            .run();
    EXPECT_EQ(uint64_t{words[1]} << 32 | words[0], expected) << code;
  }
}

TEST(PtxValues, OfIntegers) {
  expect_results({
      {"add.s16 h0, 0x7fff, 2", 0x8001},
      {"add.s16x2 r0, 0x0001ffff, 0x00020001", 0x00030000},
      {"add.cc.u32 r1, -1, 1; addc.u32 r0, 5, 0", 6},
      {"sub.cc.u64 d1, 0, 1; subc.u64 d0, 5, 0", 4},
      {"mul.hi.s32 r0, -3, 0x40000000", 0xffffffff},
      {"mul.hi.u64 d0, -1, -1", 0xfffffffffffffffe},
      {"mul.wide.s16 r0, -2, 3", 0xfffffffa},
      {"mad.wide.u32 d0, -1, 2, 3", 0x200000001},
      {"div.s32 r0, -7, 2", 0xfffffffd},
      {"div.s64 d0, 0x8000000000000000, -1", 0x8000000000000000},
      {"rem.s16 h0, -7, 4", 0xfffd},
      {"rem.u32 r0, -7, 10", 9},
      {"min.s32 r0, -1, 1", 0xffffffff},
      {"min.u32 r0, -1, 1", 1},
      {"max.relu.s32 r0, -5, -3", 0},
      {"abs.s16 h0, -9", 9},
      {"dp4a.u32.s32 r0, 0x01ff, 0x02ff, 1000", 1000 - 255 + 2},
      {"setp.lt.s32 p, -1, 0", 1},
      {"setp.lt.u32 p, -1, 0", 0},
      {"mov.pred q, 0; setp.gt.and.s32 q|p, 1, 2, !q", 1},
  });
}

TEST(PtxValues, OfBits) {
  expect_results({
      {"shr.s16 h0, 0x8000, 99", 0xffff},
      {"shr.u32 r0, -1, 28", 15},
      {"shl.b32 r0, 1, 32", 0},
      {"shf.l.wrap.b32 r0, 0xa0000000, 0xb, 36", 0xba},
      {"shf.r.clamp.b32 r0, 1, 2, 40", 2},
      {"bfe.s32 r0, 0xa50, 8, 4", 0xfffffffa},
      {"bfe.s32 r0, 0x80000000, 30, 8", 0xfffffffe},
      {"bfe.u64 d0, 0xabc00000000, 36, 4", 0xb},
      {"bfi.b32 r0, 0x1ab, -1, 8, 8", 0xffffabff},
      {"szext.wrap.s32 r0, 0x1f8, 4", 0xfffffff8},
      {"prmt.b32 r0, 0x33228100, 0x77665544, 0x7941U", 0x77ff4481},
      {"popc.b32 r0, -2", 31},
      {"clz.b64 r0, 5", 61},
      {"brev.b32 r0, 6", 0x60000000},
      {"mov.b64 d1, {0x11112222, 7}; mov.b64 {_, h0, h2, h3}, d1", 0x1111},
      {"mov.pred q, -1; not.pred q, q; selp.b32 r0, 1, 2, q", 2},
  });
}

TEST(PtxValues, OfFloats) {
  expect_results({
      {"add.rn.f32 r0, 0f3F800000, 0f33800000", 0x3f800000},  // 1 + 2^-24 is a tie.
      {"add.rp.f32 r0, 0f3F800000, 0f00000001", 0x3f800001},
      {"sub.rz.f32 r0, 0f3F800000, 0f00000001", 0x3f7fffff},
      {"sub.rm.f32 r0, 0f3F800000, 0f3F800000", 0x80000000},
      {"mul.ftz.f32 r0, 0f80800000, 0f3F000000", 0x80000000},
      {"fma.rn.f32 r0, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},  // 2^-46
      {"fma.rn.f64 d0, 0d4000000000000000, 0d4008000000000000, 0d3FF0000000000000",
       0x401c000000000000},
      // 1.5 * 129/128 is a tie in bf16, which the least addend breaks.
      {"mov.b16 h1, 0x3fc0; mov.b16 h2, 0x3f81; mov.b16 h3, 0x8001; fma.rn.bf16 h0, h1, h2, h3",
       0x3fc1},
      {"mov.b32 r1, 0x7bff3c00; add.f16x2 r0, r1, r1", 0x7c004000},
      {"div.rn.f32 r0, 0f3F800000, 0f40400000", 0x3eaaaaab},
      {"rcp.rz.f32 r0, 0f40400000", 0x3eaaaaaa},
      {"sqrt.rn.f32 r0, 0fBF800000", 0x7fffffff},
      {"ex2.approx.ftz.f32 r0, 0f40400000", 0x41000000},
      {"ex2.approx.ftz.f32 r0, 0fC3020000", 0},
      {"max.f32 r0, 0f7FC00000, 0f3F800000", 0x3f800000},
      {"max.NaN.f32 r0, 0f3F800000, 0f7FC00000", 0x7fffffff},
      {"min.f32 r0, 0f00000000, 0f80000000", 0x80000000},
      {"copysign.f32 r0, 0f80000000, 0f40000000", 0xc0000000},
      {"testp.infinite.f32 p, 0fFF800000", 1},
      {"testp.subnormal.f64 p, 0d0010000000000000", 0},
      {"setp.ne.f32 p, 0f7FC00000, 0f00000000", 0},
      {"setp.geu.f32 p, 0f7FC00000, 0f00000000", 1},
      {"setp.le.f64 p, 0d8000000000000000, 0d0000000000000000", 1},
  });
}

TEST(PtxValues, OfConversions) {
  expect_results({
      {"mov.b32 r1, 0x180; cvt.s32.s8 r0, r1", 0xffffff80},
      {"cvt.sat.u8.s32 r0, 300", 255},
      {"cvt.rn.f32.u64 r0, 0x8000008000000001", 0x5f000001},  // Through f64 it would be a tie.
      {"cvt.rz.f32.s32 r0, -16777219", 0xcb800001},
      {"cvt.rni.s32.f32 r0, 0f40200000", 2},
      {"cvt.rzi.u16.f32 h0, 0fBF800000", 0},
      {"cvt.rzi.s32.f32 r0, 0f7F800000", 0x7fffffff},
      {"cvt.rzi.s32.f32 r0, 0f7FC00000", 0},
      {"cvt.rzi.s64.f32 d0, 0f7FC00000", 0x8000000000000000},
      {"cvt.rmi.f32.f32 r0, 0fBF000000", 0xbf800000},
      {"cvt.rn.f16.f32 h0, 0f477FF000", 0x7c00},  // 65520
      {"cvt.rz.f16.f32 h0, 0f477FF000", 0x7bff},
      {"cvt.rn.f16.f32 h0, 0f33000001", 1},
      {"mov.b16 h1, 0x8001; cvt.f32.f16 r0, h1", 0xb3800000},
      {"cvt.rn.f16x2.f32 r0, 0f3F800000, 0fC0000000", 0x3c00c000},
      {"cvt.rn.relu.bf16x2.f32 r0, 0f3F818000, 0fC0000000", 0x3f820000},
      {"cvt.rna.tf32.f32 r0, 0f3F801000", 0x3f802000},
  });
}

TEST(PtxValues, OfMemory) {
  expect_results({
      {"st.shared.v2.b16 [tile+4], {0x1234, 0x80ff}; ld.shared.s8 r0, [tile+7]", 0xffffff80},
      {"ld.shared.b32 r0, [tile]", 0xffffffff},
      {".local .align 4 .b8 depot[8]; mov.u64 d1, depot; cvta.local.u64 d1, d1;"
       "st.u32 [d1+4], 7; ld.local.u32 r0, [depot+4]",
       7},
      {".shared .b32 own; st.shared.b32 [own], 1; st.shared.b32 [tile], 2; ld.shared.b32 r0, [own]",
       1},
  });
}

TEST(PtxRounding, AgreesWithTheHostInEveryMode) {
  std::mt19937_64 random(0);
  for (const auto& [ours, theirs] : {std::pair{Rounding::nearest_even, FE_TONEAREST},
                                     {Rounding::toward_zero, FE_TOWARDZERO},
                                     {Rounding::down, FE_DOWNWARD},
                                     {Rounding::up, FE_UPWARD}}) {
    for (int i = 0; i < 20000; ++i) {
      // With 26 digits, many are ties.
      const double digits = static_cast<double>(random() % (1 << 26)) - (1 << 25);
      const volatile double value = std::ldexp(digits, static_cast<int>(random() % 300) - 185);
      std::fesetround(theirs);
      const volatile auto narrow = static_cast<float>(value);
      std::fesetround(FE_TONEAREST);
      ASSERT_EQ(rounded(value, single, ours), std::bit_cast<uint32_t>(+narrow)) << +value;
    }
  }
}

}  // namespace
}  // namespace ptx
