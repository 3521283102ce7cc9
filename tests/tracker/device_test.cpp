#include <gmock/gmock.h>

#include "runners/attachment_cache.h"
#include "runners/base/this_device.h"
#include "runtime/base/file.h"
#include "runtime/target/topology.h"
#include "tests/fixtures/refusal.h"
#include "tests/fixtures/scratch_folder.h"

namespace hone {
namespace {

using testing::ElementsAre;

void put(const std::filesystem::path& file, const std::string& text) {
  create_directories(file.parent_path());
  write_file(file, text);
}

TEST(ThisDevice, ReadsAndWritesListsOfCpus) {
  EXPECT_EQ(cpus_text(parse_cpus("6, 0-2,3")), "0-3,6");
  for (const char* text : {"", "3-1", "1,", "a", "1-2-3"})
    EXPECT_REFUSED(parse_cpus(text), "list of CPUs");
}

TEST(ThisDevice, PutsTheBigCoresFirst) {
  const ScratchFolder root;
  for (int cpu = 0; cpu < 4; ++cpu) {
    put(cpu_folder(cpu, root.path()) / "regs/identification/midr_el1",
        cpu < 2 ? "0x412fd050" : "0x414fd0b0");
    put(cpu_folder(cpu, root.path()) / "cpu_capacity", cpu < 2 ? "414" : "1024");
  }
  EXPECT_THAT(core_kinds({0, 1, 2, 3}, root.path()),
              ElementsAre(ElementsAre(2, 3), ElementsAre(0, 1)));
}

TEST(ThisDevice, TakesTheTightestLimitOnMemory) {
  const ScratchFolder root;
  put(root / "proc/self/cgroup", "0::/lab/job\n");
  put(root / "sys/fs/cgroup/lab/memory.max", "1000000\n");
  put(root / "sys/fs/cgroup/lab/job/memory.max", "max\n");
  EXPECT_EQ(usable_memory(root.path()), 1000000);
}

TEST(ThisDevice, IsToldFromItsClonesByItsHardware) {
  const ScratchFolder root;
  const auto identity_with = [&](const std::string& port, const std::string& address) {
    put(root / "sys/class/net" / port / "address", address);
    put(root / "sys/class/net" / port / "addr_assign_type", "0\n");
    return machine_identity(root.path());
  };
  put(root / "etc/machine-id", "cloned\n");
  put(root / "sys/class/net/eth0/device/uevent", "");
  const uint64_t first = identity_with("eth0", "02:00:00:00:00:01\n");
  EXPECT_EQ(identity_with("bridge", "02:00:00:00:00:09\n"), first);
  EXPECT_NE(identity_with("eth0", "02:00:00:00:00:02\n"), first);
}

TEST(AttachmentCache, DropsTheLeastRecentlyUsedToStayWithinItsSize) {
  AttachmentCache cache(8);
  for (const char* text : {"aaaa", "bbbb", "aaaa", "cccc", "too large"})
    cache.keep(rpc::attach(copy_bytes(text)));
  for (const char* text : {"aaaa", "cccc"}) EXPECT_EQ(cache.find(content_hash(text)).view(), text);
  for (const char* text : {"bbbb", "too large"}) EXPECT_EQ(cache.find(content_hash(text)).size, 0);
}

TEST(AttachmentCache, ForgetsSmallAttachmentsLongBeforeItIsFull) {
  AttachmentCache cache(1 << 30);
  for (int i = 0; i < 1000; ++i) cache.keep(rpc::attach(copy_bytes(std::to_string(i))));
  EXPECT_EQ(cache.find(content_hash("0")).size, 0);
  EXPECT_EQ(cache.find(content_hash("900")).view(), "900");
}

}  // namespace
}  // namespace hone
