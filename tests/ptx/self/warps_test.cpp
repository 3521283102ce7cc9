#include "tests/ptx/self/snippet.h"

namespace ptx {
namespace {

using testing::AllOf;
using testing::HasSubstr;

void expect_r0(const std::string& code, uint32_t (*expected)(uint32_t lane)) {
  const std::vector<uint32_t> words = Snippet{code + "st.global.b32 [mine], r0;"}.run();
  for (uint32_t lane = 0; lane < 32; ++lane)
    EXPECT_EQ(words[lane], expected(lane)) << code << " in lane " << lane;
}

TEST(PtxWarps, ShuffleAndVote) {
  expect_r0("shfl.sync.bfly.b32 r0, t, 5, 31, -1;", [](uint32_t t) { return t ^ 5; });
  expect_r0("shfl.sync.up.b32 r0, t, 2, 0, -1;", [](uint32_t t) { return t < 2 ? t : t - 2; });
  expect_r0("shfl.sync.idx.b32 r0, t, 3, 0x181f, -1;", [](uint32_t t) { return t / 8 * 8 + 3; });
  expect_r0("mov.b32 r0, t; shfl.sync.down.b32 r0|p, r0, 3, 0x101f, -1; @!p mov.b32 r0, 99;",
            [](uint32_t t) { return t % 16 < 13 ? t + 3 : 99; });
  expect_r0("setp.lt.u32 p, t, 4; vote.sync.ballot.b32 r0, !p, -1;",
            [](uint32_t) { return 0xfffffff0; });
  expect_r0(
      "setp.lt.u32 q, t, 16; selp.b32 r1, 0xffff, 0xffff0000, q; setp.lt.u32 p, t, 20;"
      "vote.sync.all.pred p, p, r1; selp.b32 r0, 1, 0, p;",
      [](uint32_t t) { return t < 16 ? 1U : 0U; });
}

TEST(PtxWarps, ReconvergeWhereverTheCodeLies) {
  // Each lane loops t times, and the odd ones then visit code that lies after the shuffle.
  expect_r0(R"(mov.b32 r1, 0; mov.b32 r2, 0;
      loop: setp.eq.u32 p, r1, t; @p bra looped; add.u32 r1, r1, 1; add.u32 r2, r2, 2; bra.uni loop;
      looped: and.b32 r3, t, 1; ways: .branchtargets join, odd; brx.idx r3, ways;
      join: shfl.sync.bfly.b32 r0, r2, 1, 31, -1; bra end;
      odd: add.u32 r2, r2, 100; bra join;
      end:)",
            [](uint32_t t) { return 2 * (t ^ 1) + (t % 2 == 0 ? 100 : 0); });
}

TEST(PtxWarps, MustArriveWhole) {
  for (const std::string code :
       {"@p bra skip; bar.sync 0; skip:", "@p ret; bar.sync 0;", "@p wgmma.fence.sync.aligned;",
        "@p bra other; bar.sync 0; ret; other: bar.sync 0;",
        "@p bra skip; shfl.sync.idx.b32 r0, t, 0, 31, -1; skip: bar.sync 0;"}) {
    EXPECT_THAT(Snippet{"setp.lt.u32 p, t, 5;\n" + code}.fault(),
                AllOf(HasSubstr("line 2"), HasSubstr("only part of the warp")))
        << code;
  }
  EXPECT_EQ((Snippet{"bar.sync 0;", 40}.fault()), "");
  EXPECT_EQ((Snippet{"setp.ge.u32 p, t, 32; @p ret; bar.sync 0;", 64}.fault()), "");
}

TEST(PtxWarps, ReportADeadlock) {
  EXPECT_THAT((Snippet{"shr.u32 r0, t, 5;\n bar.sync r0, 64;", 64}.fault()),
              AllOf(HasSubstr("deadlock"), HasSubstr("warp 1 waits at line 2 (bar.sync)")));
}

TEST(PtxAccesses, AreCheckedForPlaceAndAlignment) {
  for (const auto& [code, words] : {
           std::pair{"ld.global.v4.b32 {r0, r1, r2, r3}, [memory+8];", "misaligned for 16"},
           {"st.shared.b32 [tile+2], 0;", "misaligned for 4"},
           {"ld.global.b32 r0, [mine+900];", "at offset 1024 from one of 1024"},
           {"st.global.b8 [memory+-1], 0;", "outside every allocation"},
           {"ld.shared.b32 r0, [tile+32768];", "outside shared memory"},
           {"ld.shared.b32 r0, [tile+-4];", "outside shared memory"},
           {".local .b32 one; st.local.b32 [one+4], 0;", "local memory"},
           {"cp.async.cg.shared.global [tile], [memory+4], 16;", "misaligned for 16"},
       }) {
    EXPECT_THAT(Snippet{code}.fault(), HasSubstr(words)) << code;
  }
}

TEST(PtxModules, AreRefusedForWhatIsUnknown) {
  for (const auto& [code, words] : {
           std::pair{"\nfrob.b32 r0;", "line 2 (frob.b32): the interpreter does not know"},
           {"add.odd.s32 r0, r0, 1;", "does not know .odd"},
           {"add.s32 r0, r0, 1, 2;", "too many operands"},
           {"add.s32 r0, r0;", "too few operands"},
           {"add.s32 r0, d0, 1;", "a register of 64 bits"},
           {"add.s32 r64, r0, 1;", "r64 is not declared"},
           {"{ inner: } bra inner;", "inner is not declared"},
           {"fma.f32 r0, r0, r0, r0;", "rounding mode"},
           {".shared .b8 big[49153]; mov.u32 r0, big;", "must be dynamic"},
       }) {
    EXPECT_THAT(Snippet{code}.fault(), HasSubstr(words)) << code;
  }
}

TEST(PtxModules, AreRefusedForWhatTheirTargetLacks) {
  const auto fault = [](const char* header, const char* code) {
    return Snippet{.body = code, .header = header}.fault();
  };
  EXPECT_THAT(fault(".version 7.8 .target sm_75", "cp.async.commit_group;"), HasSubstr("sm_80"));
  EXPECT_THAT(fault(".version 7.8 .target sm_75", "max.NaN.f32 r0, r0, r0;"), HasSubstr("sm_80"));
  EXPECT_THAT(fault(".version 7.8 .target sm_90", "fence.proxy.async;"), HasSubstr("PTX 8.0"));
  EXPECT_THAT(fault(".version 8.7 .target sm_120a", "wgmma.fence.sync.aligned;"),
              HasSubstr("needs sm_90a"));
  EXPECT_THAT(fault(".version 7.8 .target sm_90a", ""), HasSubstr("PTX 7.8 has no sm_90a"));
}

}  // namespace
}  // namespace ptx
