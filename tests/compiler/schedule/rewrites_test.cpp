#include "compiler/schedule/rewrites/rewrites.h"

#include <gmock/gmock.h>

#include <set>

#include "compiler/kernel/text.h"
#include "compiler/schedule/schedule.h"

namespace hone {
namespace {

TEST(RewriteTable, NamesEachRowOnceAndGuardsJustTheGuardedClass) {
  std::set<std::string> names;
  for (const Rewrite& row : all_rewrites()) {
    SCOPED_TRACE(row.name);
    EXPECT_TRUE(names.insert(row.name).second);
    EXPECT_EQ(row.guard != nullptr, row.accuracy == Accuracy::guarded);
    // The plain schedule and the cleanups are applied whatever the user forbids.
    if (row.purpose == Rewrite::Purpose::precision || row.purpose == Rewrite::Purpose::cleanup) {
      EXPECT_EQ(row.accuracy, Accuracy::reorders);
    }
  }
}

TEST(RewriteTable, GivesAListItsLoosestClass) {
  EXPECT_EQ(accuracy_of({}), Accuracy::reorders);
  EXPECT_EQ(accuracy_of({"split_reductions", "merge_axes"}), Accuracy::reorders);
  EXPECT_EQ(accuracy_of({"winograd_2", "merge_axes"}), Accuracy::guarded);
  EXPECT_THROW(accuracy_of({"strassen"}), IllegalSchedule);
}

TEST(RewriteTable, CountsASavingOnlyIfItsRewriteMatchesAndIsAllowed) {
  const auto convolution = [](const char* weights) {
    return parse_kernel(fmt::format(
        R"(kernel k(x: f32[10, 10, 64], {} w: f32[64, 64, 3, 3]) -> (y: f32[8, 8, 64]) {{
      y[h, v, o] = sum(x[h + r, v + s, c] * w[o, c, r, s] for c < 64, r < 3, s < 3) }})",
        weights));
  };
  EXPECT_EQ(most_saving(convolution("const"), Accuracy::guarded), 4);
  EXPECT_EQ(most_saving(convolution("const"), Accuracy::reorders), 1);
  EXPECT_EQ(most_saving(convolution(""), Accuracy::guarded), 1);
}

}  // namespace
}  // namespace hone
