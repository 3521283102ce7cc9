#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

/// What a runner finds out about its machine. Tests pass another `root` than "/".
namespace hone {

std::string host_name();

/// Differs between machines, even those that were flashed from one image.
uint64_t machine_identity(const std::filesystem::path& root = "/");

/// Parses Linux's notation, such as "0-3,6". Throws `InputError`.
std::vector<int> parse_cpus(const std::string& text);
std::string cpus_text(const std::vector<int>& cpus);

/// The logical CPUs grouped by kind of core, the fastest kind first.
std::vector<std::vector<int>> core_kinds(const std::vector<int>& cpus,
                                         const std::filesystem::path& root = "/");

/// Keeps this thread, and all threads and processes that it starts, on the CPUs. Throws
/// `InputError` if one of them is not available.
void pin_to(const std::vector<int>& cpus);

/// The physical memory, or the tightest limit on this process's cgroups if that is less.
int64_t usable_memory(const std::filesystem::path& root = "/");

}  // namespace hone
