#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "runtime/base/huge_pages.h"
#include "runtime/base/npy.h"
#include "runtime/target/cpu.h"
#include "runtime/target/json.h"
#include "runtime/target/topology.h"
#include "tests/fixtures/refusal.h"
#include "tests/fixtures/scratch_folder.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

TEST(Hash, IsXxh3) {
  EXPECT_EQ(to_string(content_hash("")), "99aa06d3014798d86001c324468d497f");
  EXPECT_NE(content_hash("a"), content_hash("b"));
}

TEST(File, ReplacingKeepsTheOldMapping) {
  const ScratchFolder folder;
  write_file(folder / "a", "old");
  const Bytes old = map_file(folder / "a");
  write_file(folder / "a", {"ne", "wer"});
  EXPECT_EQ(old.view(), "old");
  EXPECT_EQ(read_file(folder / "a"), "newer");
}

TEST(File, AMappingOnSmallPagesIsReplacedByACopy) {
  const fs::path modes = "/sys/kernel/mm/transparent_hugepage/enabled";
  if (!fs::exists(modes) || read_file(modes).find("[never]") != std::string::npos) GTEST_SKIP();
  std::string contents(11 * huge_page + 5, 'a');
  for (size_t i = 0; i < contents.size(); i += 4001) contents[i] = static_cast<char>(i);
  const Descriptor file(memfd_create("weights", 0));
  ASSERT_TRUE(file.write_all(contents));
  const Bytes mapped = map_file(fmt::format("/proc/self/fd/{}", file.number()));
  move_to_huge_pages(mapped);
  ASSERT_EQ(pwrite(file.number(), "new", 3, 10 * huge_page), 3);  // A mapping would show this.
  EXPECT_TRUE(mapped.view() == contents);
}

TEST(File, ASymbolicLinkStaysAndItsFileIsReplaced) {
  const ScratchFolder folder;
  write_file(folder / "file", "old");
  fs::create_symlink("file", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "file"), "new");
}

TEST(File, FailureNamesTheCauseAndLeavesNothing) {
  const ScratchFolder folder;
  fs::create_directory(folder / "taken");
  EXPECT_REFUSED(read_file(folder / "absent"), "absent: No such file");
  EXPECT_REFUSED(map_file(folder / "taken"), "Is a directory");
  EXPECT_REFUSED(write_file(folder / "absent/a", "x"), "No such file");
  EXPECT_REFUSED(write_file(folder / "taken", "x"), "Is a directory");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

class Npy : public testing::Test {
 protected:
  Tensor read(const std::string& header, std::string_view elements) const {
    const std::string start{"\x93NUMPY\x01\x00", 8};
    write_file(path, {start, std::string{static_cast<char>(header.size()), 0}, header, elements});
    return read_npy(path);
  }

  ScratchFolder folder;
  fs::path path = folder / "a.npy";
};

TEST_F(Npy, RoundTripsEveryTypeAndRank) {
  for (int type = 0; type <= static_cast<int>(DType::f64); ++type) {
    for (const std::vector<int64_t>& shape : {std::vector<int64_t>{}, {3}, {0, 2}, {2, 1, 3}}) {
      const Tensor tensor(static_cast<DType>(type), shape);
      for (int64_t i = 0; i < tensor.element_count(); ++i) tensor.set_integer(i, i + 1);
      write_npy(path, tensor);
      const Tensor copy = read_npy(path);
      ASSERT_EQ(copy.dtype(), tensor.dtype() == DType::bf16 ? DType::f32 : tensor.dtype());
      ASSERT_EQ(copy.shape(), shape);
      for (int64_t i = 0; i < copy.element_count(); ++i) {
        EXPECT_EQ(copy.get_float(i), tensor.get_float(i));
      }
    }
  }
}

TEST_F(Npy, ReadsFortranOrderAndBigEndian) {
  const Tensor tensor = read("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
                             std::string{0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0});
  const std::span<int16_t> elements = tensor.elements<int16_t>();
  EXPECT_THAT(std::vector(elements.begin(), elements.end()), ElementsAre(1, 2, 3, 4, 5, 256));
}

TEST_F(Npy, AnyByteButZeroIsTrue) {
  const Tensor truths =
      read("{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}", {"\0\1\7", 3});
  EXPECT_THAT(truths.elements<uint8_t>(), ElementsAre(0, 1, 1));
}

TEST_F(Npy, RefusesWhatItCannotRead) {
  EXPECT_REFUSED(read("{'descr': '<c8', 'fortran_order': False, 'shape': (), }", ""), "'c8'");
  EXPECT_REFUSED(read("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,), }", "x"),
                 "truncated");
  EXPECT_REFUSED(read("{'descr': '<f4', 'shape': (-1,), }", ""), "[-1]");
  EXPECT_REFUSED(read("{'descr': '<f4'}", ""), "'shape'");
  write_npy(path, Tensor(DType::f32, {2}));
  const std::string whole = read_file(path);
  for (size_t size = 0; size < whole.size(); size += 3) {
    write_file(path, whole.substr(0, size));
    EXPECT_REFUSED(read_npy(path), size == 0 ? "empty" : "truncated");
  }
}

TEST(Target, HostIsConsistentAndRoundTrips) {
  const Target host = host_target();
  EXPECT_TRUE(host.has(host.is_x86() ? "sse2" : "neon"));
  EXPECT_THAT(host.features, testing::IsSubsetOf(known_features(host.triple)));
  EXPECT_GE(host.threads, 1);
  EXPECT_LE(host.threads, std::ssize(usable_cpus()));
  EXPECT_EQ(parse_target(to_json(host)), host);
  EXPECT_EQ(parse_target("\xef\xbb\xbf" + to_json(host) + "\r\n"), host);
#if defined(__x86_64__)
  EXPECT_EQ(host.has("avx2"), __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(host.has("avx512vnni"), __builtin_cpu_supports("avx512vnni") != 0);
#endif
}

TEST(Target, NamesWhatIsWrongOrDifferent) {
  EXPECT_REFUSED(parse_target("{"), "not a target");
  EXPECT_REFUSED(parse_target(R"({"triple": 3})"), "\"triple\" cannot be 3");
  EXPECT_REFUSED(parse_target(R"({"triple": "x"})"), "no field \"cpu\"");
  const Target first{.features = {"avx2", "fma"}, .threads = 1};
  const Target second{.features = {"avx2", "f16c"}, .threads = 4};
  EXPECT_THAT(differences(first, second), ElementsAre(testing::FieldsAre("features", "fma", "f16c"),
                                                      testing::FieldsAre("threads", "1", "4")));
}

class Topology : public testing::Test {
 protected:
  void put(const fs::path& name, std::string_view text) const {
    fs::create_directories((root / name).parent_path());
    write_file(root / name, text);
  }

  ScratchFolder root;
};

TEST_F(Topology, CountsPhysicalCoresAndDataCaches) {
  for (const int cpu : {0, 1, 2, 3}) {
    put(cpu_folder(cpu, "") / "topology/thread_siblings_list", cpu % 2 == 0 ? "0,2\n" : "1,3\n");
  }
  EXPECT_EQ(count_cores({0, 1, 2, 3}, root.path()), 2);
  EXPECT_EQ(count_cores({1, 3}, root.path()), 1);
  for (const std::string type : {"Data", "Instruction"}) {
    const fs::path cache = cpu_folder(0, "") / "cache" / type;
    put(cache / "type", type);
    put(cache / "level", "1\n");
    put(cache / "size", type == "Data" ? "48K\n" : "32K\n");
  }
  EXPECT_EQ(cache_bytes(0, 1, root.path()), 48 * 1024);
  EXPECT_EQ(cache_bytes(0, 2, root.path()), std::nullopt);
}

TEST_F(Topology, TakesTheTightestQuota) {
  put("proc/self/cgroup", "0::/outer/inner\n");
  put("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_quota(root.path()), std::nullopt);
  put("sys/fs/cgroup/outer/cpu.max", "350000 100000\n");
  EXPECT_EQ(cgroup_quota(root.path()), 3);

  put("proc/self/cgroup", "4:memory:/job\n3:cpu,cpuacct:/job\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_quota(root.path()), 1);
}

}  // namespace
}  // namespace hone
