#include "runners/meters.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "tests/fixtures/scratch_folder.h"

namespace hone {
namespace {

TEST(Meters, AddThePackagesEnergyAcrossAWrapAround) {
  const ScratchFolder folder;
  const auto set = [&](const char* zone, const char* file, const char* text) {
    create_directories(folder.path() / zone);
    std::ofstream(folder.path() / zone / file) << text << "\n";
  };
  for (const auto& [zone, name] : {std::pair{"intel-rapl:0", "package-0"},
                                   {"intel-rapl:1", "package-1"},
                                   {"intel-rapl:0:0", "core"},
                                   {"intel-rapl-mmio:0", "package-0"}}) {
    set(zone, "name", name);
    set(zone, "max_energy_range_uj", "9000000");
    set(zone, "energy_uj", "5000000");
  }
  const auto call = [&] {
    for (const char* zone : {"intel-rapl:0", "intel-rapl:0:0", "intel-rapl-mmio:0"})
      set(zone, "energy_uj", "7000000");
    set("intel-rapl:1", "energy_uj", "1000000");
  };
  EXPECT_DOUBLE_EQ(Meters(folder.path()).per_call(call, {}).at("joules"), 2 + 5);
}

TEST(Meters, CountTheEventsOfThreadsThatStartLater) {
  const Meters meters("/no/such/folder");
  constexpr int pages = 200;
  const auto touch_pages = [] {
    constexpr size_t size = size_t{pages} << 12;
    void* memory = mmap(nullptr, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    std::jthread([&] { std::fill_n(static_cast<char*>(memory), size, 1); }).join();
    munmap(memory, size);
  };
  const std::map<std::string, double> found = meters.per_call(touch_pages, {});
  EXPECT_FALSE(found.contains("joules"));
  if (!found.contains("page_faults")) GTEST_SKIP() << "this process may not count events";
  EXPECT_GE(found.at("page_faults"), (pages << 12) / sysconf(_SC_PAGESIZE));
}

}  // namespace
}  // namespace hone
