// Each pipeline is right as written, and is reported when a wait, fence or barrier is broken.
#include "tests/ptx/self/snippet.h"

namespace ptx {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

struct Break {
  std::string from;
  std::string to;
  std::string report;  ///< A regular expression.
};

/// Warps run in the order of their numbers, so it tries again with `t` counted from the other end.
void expect_reports(const Snippet& pipeline, std::initializer_list<Break> breaks) {
  Snippet reversed = pipeline;
  reversed.body = fmt::format("sub.u32 t, {}, t; mad.lo.u32 slot, t, 4, tile; {}",
                              pipeline.threads - 1, pipeline.body);
  for (const Snippet& snippet : {pipeline, reversed}) {
    EXPECT_EQ(snippet.fault(), "");
    for (const auto& [from, to, report] : breaks)
      EXPECT_THAT(snippet.with(from, to).fault(), ContainsRegex(report)) << from << " as " << to;
  }
}

TEST(PtxRaces, BetweenWarps) {
  expect_reports({R"(setp.lt.u32 p, t, 32;
      @p st.shared.b32 [slot], t;
      bar.sync 1, 64;
      @!p ld.shared.b32 r0, [slot+-128];
      @!p bar.arrive 2, 64; @p bar.sync 2, 64;
      @p st.shared.b8 [slot+3], t;)",
                  64},
                 {{"bar.sync 1, 64;", "", "line [24] .*line [24] .*no bar.sync"},
                  {"@p bar.sync 2, 64;", "", "line [46] .*line [46] .*no bar.sync"}});
}

TEST(PtxRaces, BetweenLanes) {
  expect_reports({"st.shared.b32 [slot], t; bar.warp.sync -1; ld.shared.b32 r0, [tile];"},
                 {{"bar.warp.sync -1;", "", "no bar.sync"}, {"[slot]", "[tile]", "overwrites"}});
  EXPECT_EQ(Snippet{"add.u32 r0, tile, t; st.shared.b8 [r0], t; ld.shared.u8 r0, [r0];"}.fault(),
            "");
  EXPECT_EQ((Snippet{"st.shared.b32 [tile], 7;", 64}.fault()), "");
}

TEST(PtxRaces, InAPipelineOfCopies) {
  // Two buffers. Each thread reads what the other warp copies.
  expect_reports(
      {R"(xor.b32 r1, slot, 128; mov.b32 r2, 0;
      cp.async.ca.shared.global [slot], [mine], 4; cp.async.commit_group;
      step: xor.b32 slot, slot, 256;
      cp.async.ca.shared.global [slot], [mine], 4; cp.async.commit_group; /* next */
      cp.async.wait_group 1; bar.sync 0; /* full */
      ld.shared.b32 r0, [r1]; xor.b32 r1, r1, 256;
      bar.sync 0; /* empty */
      add.u32 r2, r2, 1; setp.lt.u32 p, r2, 3; @p bra step;)",
       64},
      {{"cp.async.wait_group 1;", "", "line 6 .*cp.async on line 2 .*wait_group"},
       {"wait_group 1", "wait_group 2", "cp.async.wait_group is missing or too lenient"},
       {"cp.async.commit_group; /* next */", "", "cp.async.wait_group"},
       {"bar.sync 0; /* full */", "", "bar.sync"},
       {"cp.async.wait_group 1; bar.sync 0;", "bar.sync 0; cp.async.wait_group 1;", "bar.sync"},
       {"bar.sync 0; /* empty */", "", "bar.sync"}});
}

/// Both operands are the 256 bytes at `tile`, over and over.
const std::string product =
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {r4, r5, r6, r7}, 0x80040, 0x80040, 1, 1, "
    "1, "
    "0, 0;";

TEST(PtxRaces, AroundAWgmma) {
  const std::string commit = "wgmma.commit_group.sync.aligned;";
  const std::string wait = "wgmma.wait_group.sync.aligned 0;";
  const std::string fence = "wgmma.fence.sync.aligned;";
  const Snippet pipeline{
      "st.shared.b32 [slot], 0; fence.proxy.async; bar.sync 0; mov.b32 r4, 0;\n" + fence + product +
          "mov.b32 r8, r4; mov.b32 r4, r8;" + product + commit + "\n" + wait +
          "bar.sync 1; st.shared.b32 [slot], 1;\n"
          "fence.proxy.async.shared::cta; bar.sync 2; add.f32 r4, r8, r8; /* again */" +
          fence + product + commit + wait + "/* end */",
      128};
  expect_reports(
      pipeline,
      {{"fence.proxy.async;", "", "line 2 .*line 1 .*no fence.proxy.async"},
       {"st.shared.b32 [slot], 0; fence.proxy.async;",
        "fence.proxy.async; st.shared.b32 [slot], 0;", "no fence.proxy.async"},
       {"st.shared.b32 [slot], 0; fence.proxy.async;",
        "cp.async.ca.shared.global [slot], [mine], 4; fence.proxy.async; cp.async.wait_all;",
        "no fence.proxy.async"},
       {"bar.sync 0;", "", "bar.sync"},
       {"bar.sync 1;", "", "bar.sync"},
       {fence, "", "no wgmma.fence precedes"},
       {"/* again */" + fence, "", "line 4 touches .*no wgmma.fence"},
       {wait, "", "overwrites .*wgmma on line 2 .*wgmma.wait_group"},
       {"aligned 0;", "aligned 1;", "wgmma.wait_group is missing or too lenient"},
       {commit, "", "wgmma.wait_group"},
       {wait, "neg.f32 r9, r8;" + wait, "touches a register of the wgmma on line 2"},
       {wait, "mov.b32 r4, r9;" + wait, "touches a register of the wgmma on line 2"},
       {wait + "/* end */", "", "the block ends during the wgmma on line 4"},
       {"/* again */", "setp.lt.u32 p, t, 32; @p ret;", "only part of a warpgroup"}});
  EXPECT_EQ(
      pipeline.with("fence.proxy.async; bar.sync 0;", "bar.sync 0; fence.proxy.async;").fault(),
      "");
}

Snippet with_map(const std::string& body) {
  return {body,
          64,
          std::vector<uint32_t>(256),
          {.extents = {32, 8}, .strides = {4, 128}, .box = {32, 1}, .rank = 2}};
}

TEST(PtxRaces, BetweenAProducerAndItsConsumers) {
  const std::string empty_wait = "mbarrier.try_wait.parity.shared::cta.b64 q, [tile+136], r2;";
  const std::string full_wait =
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [tile+128], r1;"
      "@!done bra again; }";
  const Snippet pipeline = with_map(R"(setp.eq.u32 p, t, 0;
      @p mbarrier.init.shared.b64 [tile+128], 1; @p mbarrier.init.shared.b64 [tile+136], 1;
      fence.mbarrier_init.release.cluster; bar.sync 0; mov.b32 r0, 0;
      step: and.b32 r1, r0, 1; xor.b32 r2, r1, 1; setp.eq.u32 p, t, 32; @p bra produce;
      setp.gt.u32 p, t, 32; @p ret; )" +
                                    full_wait + R"(
      ld.shared.b32 r3, [slot]; bar.warp.sync -1;
      setp.eq.u32 p, t, 0; @p mbarrier.arrive.shared.b64 _, [tile+136]; bra next;
      produce: )" + empty_wait + R"( mbarrier.arrive.expect_tx.shared.b64 _, [tile+128], 128;
      cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
          [tile], [map, {0, r0}], [tile+128];
      next: add.u32 r0, r0, 1; setp.lt.u32 p, r0, 4; @p bra step;)");
  expect_reports(pipeline,
                 {{full_wait, "", "mbarrier wait"},
                  {empty_wait, "", "mbarrier wait"},
                  {"[tile+128], r1", "[tile+128], 0", "mbarrier wait"},
                  {"bar.warp.sync -1;", "", "line 9 .*line 6 reads.*no bar.sync or mbarrier wait"},
                  {"bar.sync 0;", "", "mbarrier.init"},
                  {"fence.mbarrier_init.release.cluster;", "", "no fence.mbarrier_init"},
                  {"[tile+136], 1", "[tile+136], 2", "deadlock"},
                  {"r3, [slot]", "r3, [slot+8]", "holds an mbarrier"}});
}

TEST(PtxRaces, OfAWaitThatSkipsAPhase) {
  // Had the second warp come first, its wait for phase 1 would have passed at once.
  const Snippet snippet{R"(setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [tile], 1; bar.sync 0;
      setp.eq.u32 q, t, 32; @q bra produce; @!p ret; mbarrier.try_wait.parity.shared.b64 q, [tile], 1;
      ret; produce: mbarrier.arrive.shared.b64 _, [tile];
      mbarrier.try_wait.parity.shared.b64 q, [tile], 0; mbarrier.arrive.shared.b64 _, [tile];)",
                        64};
  EXPECT_THAT(snippet.fault(), AllOf(HasSubstr("line 2"), HasSubstr("two phases early")));
}

TEST(PtxRaces, AroundABulkStore) {
  const std::string store =
      "@p cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [map, {0, 7}], [tile];"
      "@p cp.async.bulk.commit_group;";
  const Snippet pipeline =
      with_map("setp.eq.u32 p, t, 63; st.shared.b32 [slot], 0; fence.proxy.async; bar.sync 0;" +
               store + "@p cp.async.bulk.wait_group.read 0; bar.sync 1;" +
               "st.shared.b32 [slot], t; fence.proxy.async; bar.sync 2;" + store +
               "@p cp.async.bulk.wait_group 0;");
  EXPECT_EQ(pipeline.run()[7 * 32 + 5], 5);
  expect_reports(pipeline,
                 {{"fence.proxy.async;", "", "no fence.proxy.async"},
                  {"bar.sync 0;", "", "bar.sync"},
                  {"read 0", "read 1", "cp.async.bulk.wait_group"},
                  {"bar.sync 1;", "", "bar.sync"},
                  {"wait_group 0", "wait_group 1", "the block ends during the bulk store"}});
}

}  // namespace
}  // namespace ptx
