#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include "compiler/emit/library/parameter_types.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/target/cpu.h"
#include "session/problems/source/run_program.h"
#include "session/problems/source/toolchain.h"
#include "session/problems/source/type_checks.h"

namespace hone::source {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds build_limit{120};

/// It follows the user's source, in C or C++. The call goes through a volatile pointer, so that the
/// function is compiled for any arguments, as it is in the user's program. Unloading OpenMP's
/// library would take the code from under its threads.
constexpr std::string_view entry_code = R"(
#ifdef __cplusplus
struct hone_pointer {{
  void* hone_address;
  template <typename hone_type> operator hone_type*() const {{ return (hone_type*)hone_address; }}
}};
#define hone_tensor(hone_number) hone_pointer{{(*hone_context)[hone_number]}}
#define hone_type_of(...) auto
extern "C" {{
#else
#pragma GCC diagnostic error "-Wint-conversion"
#define hone_type_of __typeof__
#define hone_tensor(hone_number) (*hone_context)[hone_number]
#endif
#ifdef _OPENMP
#include <dlfcn.h>
#include <omp.h>
__attribute__((constructor)) static void hone_start_openmp(void) {{
  const int hone_mode = RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE;
  dlopen("libgomp.so.1", hone_mode), dlopen("libomp.so.5", hone_mode), dlopen("libomp.so", hone_mode);
}}
#endif
__attribute__((visibility("default"))) void {symbol}_scratch(const void* hone_sizes, long* hone_bytes) {{
  (void)hone_sizes;
  hone_bytes[0] = hone_bytes[1] = 0;
}}
__attribute__((visibility("default"))) int {symbol}(void* const* const* hone_context) {{
#ifdef _OPENMP
  omp_set_num_threads({threads});
#endif
#line 1 "the problem file's function"
  hone_type_of(&{function}) volatile hone_function = &{function};
{scalars}#line 1 "the call with the problem file's arguments"
  hone_function({arguments});
  return 0;
}}
#ifdef __cplusplus
}}
#endif
)";

std::string c_type(DType dtype) {
  if (dtype == DType::f16) return "_Float16";
  if (dtype == DType::bf16) return "__bf16";
  if (is_float(dtype)) return dtype == DType::f32 ? "float" : "double";
  return fmt::format("__{}INT{}_TYPE__", is_signed(dtype) ? "" : "U", 8 * byte_size(dtype));
}

/// The user's compiler may not know the CPU by LLVM's name.
std::vector<std::string> machine_flags(const Target& target) {
  if (!target.is_x86()) {
    if (!target.has("dotprod")) return {};
    return {fmt::format("-march=armv8.2-a+dotprod{}{}{}", target.has("fullfp16") ? "+fp16" : "",
                        target.has("i8mm") ? "+i8mm" : "", target.has("bf16") ? "+bf16" : "")};
  }
  std::vector<std::string> flags;
  for (const char* feature :
       {"sse4.2", "popcnt", "avx", "avx2", "fma", "f16c", "bmi", "bmi2", "avx512f", "avx512bw",
        "avx512dq", "avx512vl", "avx512cd", "avx512vnni", "avx512bf16"}) {
    if (target.has(feature)) flags.push_back(fmt::format("-m{}", feature));
  }
  return flags;
}

std::vector<std::string> command_for(const ProblemFile& problem, bool is_cpp,
                                     const Target& target) {
  const bool is_native = target.triple == host_triple();
  const char* from_environment = std::getenv(is_cpp ? "CXX" : "CC");
  std::string command = target.triple + (is_cpp ? "-g++" : "-gcc");
  if (is_native)
    command = from_environment != nullptr && *from_environment != 0 ? from_environment
              : is_cpp                                              ? "c++"
                                                                    : "cc";
  for (const auto& [architecture, given] : problem.compilers) {
    const bool is_its = architecture.empty() ? is_native : target.triple.starts_with(architecture);
    if (is_its && !problem.tuned.is_for_gpu()) command = given;
  }
  if (std::error_code unknown; command.empty() || exists(problem.folder / command, unknown))
    return {command};
  std::vector<std::string> words;
  std::istringstream text(command);
  for (std::string word; text >> word;) words.push_back(word);
  return words;
}

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(absolute(fs::temp_directory_path()) / "hone-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw Error("cannot make {}: {}", path_, std::generic_category().message(errno));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path operator/(const char* name) const { return fs::path(path_) / name; }

 private:
  std::string path_;
};

class CToolchain final : public Toolchain {
 public:
  CToolchain(const ProblemFile& problem, const Entry& entry, const Target& target)
      : problem_(problem),
        entry_(entry),
        command_(command_for(problem, entry.language == Language::cpp, target)) {
    try {
      const std::string version = run({"--version"}, {});
      identity_ = version.substr(0, version.find('\n'));
    } catch (const InputError& error) {
      throw InputError("{}; install a compiler for {}, or name one as `compiler` in {}",
                       error.what(), target.triple, problem.path.filename().string());
    }
    for (size_t i = 1; i < command_.size(); ++i) identity_ += " " + command_[i];
  }

  std::string identity() const override { return identity_; }

  void compile(const Call& call, vm::Executable& executable,
               const std::stop_token& stop) const override {
    const TemporaryFolder folder;
    const fs::path unit = folder / (entry_.language == Language::cpp ? "entry.cpp" : "entry.c");
    write_file(unit, code_for(call, executable) + check_of_macros(call.setting));
    std::vector<std::string> words = machine_flags(executable.target);
    words.insert(words.end(),
                 {"-O3", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,defs,-Bsymbolic", "-o",
                  folder / "entry.so", "-include", entry_.source, unit});
    for (const auto& [name, value] : macros_for_trial(call.setting))
      words.push_back(fmt::format("-D{}={}", name, value));
    for (std::string& flag : problem_.flags_for(call.setting)) words.push_back(std::move(flag));
    words.emplace_back("-lm");
    run(words, stop);
    executable.image = read_file(folder / "entry.so");
    if (!call.checks_types) return;
    words.emplace_back("-g");
    run(words, stop);
    require_types(problem_.arguments,
                  library::parameter_types(read_file(folder / "entry.so"), "hone_function"));
  }

 private:
  std::string run(const std::vector<std::string>& arguments, const std::stop_token& stop) const {
    std::vector<std::string> words = command_;
    words.insert(words.end(), arguments.begin(), arguments.end());
    auto [succeeded, output] = run_program(std::move(words), problem_.folder, build_limit, stop);
    if (!succeeded)
      throw InputError("{} failed:\n{}", command_[0],
                       output.substr(0, output.find_last_not_of('\n') + 1));
    return std::move(output);
  }

  std::string code_for(const Call& call, const vm::Executable& executable) const {
    std::string scalars;
    std::vector<std::string> arguments;
    for (const auto& [buffer, bytes, bits] : call.launch.arguments) {
      const size_t number = arguments.size();
      if (buffer != gpu::ForeignCall::Argument::scalar) {
        arguments.push_back(fmt::format("hone_tensor({})", buffer));
        continue;
      }
      scalars += fmt::format(
          "  const union {{ __UINT64_TYPE__ hone_bits; {} hone_value; }} hone_{} = {{{}u}};\n",
          c_type(problem_.arguments[number].type.dtype), number, bits);
      arguments.push_back(fmt::format("hone_{}.hone_value", number));
    }
    return fmt::format(entry_code, fmt::arg("symbol", executable.kernels[0].symbol),
                       fmt::arg("threads", executable.target.threads),
                       fmt::arg("function", entry_.function), fmt::arg("scalars", scalars),
                       fmt::arg("arguments", fmt::to_string(fmt::join(arguments, ", "))));
  }

  const ProblemFile& problem_;
  const Entry& entry_;
  std::vector<std::string> command_;
  std::string identity_;
};

}  // namespace

std::unique_ptr<Toolchain> c_toolchain(const ProblemFile& problem, const Entry& entry,
                                       const Target& target) {
  return std::make_unique<CToolchain>(problem, entry, target);
}

}  // namespace hone::source
