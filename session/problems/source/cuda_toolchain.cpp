#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "runtime/base/error.h"
#include "session/problems/source/includes.h"
#include "session/problems/source/toolchain.h"
#include "session/problems/source/type_checks.h"

namespace hone::source {
namespace {

namespace fs = std::filesystem;

/// A driver takes the PTX of its own release of CUDA and of earlier ones, so those come first.
void* open_nvrtc(const ProblemFile& problem, const Gpu& gpu) {
  std::vector<std::string> names;
  if (const char* named = std::getenv("NVRTC");
      problem.compilers.contains("") || named != nullptr) {
    names.push_back(problem.compilers.contains("") ? problem.compilers.at("") : named);
  } else {
    for (int release = gpu.ptx / 10 + 4; release > 11; --release)
      names.push_back(fmt::format("libnvrtc.so.{}", release));
    names.insert(names.end(),
                 {"libnvrtc.so.11.2", "libnvrtc.so", "/usr/local/cuda/lib64/libnvrtc.so"});
  }
  for (const std::string& name : names) {
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  throw InputError(
      "cannot load NVRTC ({}); install CUDA's toolkit, or give the library's path in NVRTC",
      dlerror());
}

/// The functions of nvrtc.h that Hone calls. Each returns 0 for success.
struct Nvrtc {
  using Program = void*;

  template <typename Signature>
  Signature* find(const char* name) const {
    void* address = dlsym(library, name);
    if (address == nullptr) throw InputError("that library is no NVRTC: it has no {}", name);
    return reinterpret_cast<Signature*>(address);
  }

#define HONE_CALL(name, ...) int (*name)(__VA_ARGS__) = find<int(__VA_ARGS__)>(#name)
  void* library;
  HONE_CALL(nvrtcVersion, int*, int*);
  HONE_CALL(nvrtcCreateProgram, Program*, const char*, const char*, int, const char**,
            const char**);
  HONE_CALL(nvrtcDestroyProgram, Program*);
  HONE_CALL(nvrtcAddNameExpression, Program, const char*);
  HONE_CALL(nvrtcCompileProgram, Program, int, const char* const*);
  HONE_CALL(nvrtcGetLoweredName, Program, const char*, const char**);
  HONE_CALL(nvrtcGetProgramLogSize, Program, size_t*);
  HONE_CALL(nvrtcGetProgramLog, Program, char*);
  HONE_CALL(nvrtcGetPTXSize, Program, size_t*);
  HONE_CALL(nvrtcGetPTX, Program, char*);
#undef HONE_CALL
};

std::string text_from(Nvrtc::Program program, int (*get_size)(Nvrtc::Program, size_t*),
                      int (*get)(Nvrtc::Program, char*)) {
  size_t size = 0;
  get_size(program, &size);
  std::vector<char> text(size + 1);
  get(program, text.data());
  return text.data();
}

/// The driver reads as many arguments as the kernel declares, whatever it is given.
void require_parameters(const std::string& ptx, const std::string& name,
                        const gpu::ForeignCall& call) {
  const size_t entry = ptx.find(fmt::format(".entry {}(", name));
  if (entry == std::string::npos) throw InputError("{} is not a __global__ function", name);
  std::vector<int64_t> declared;
  std::istringstream words(ptx.substr(entry, ptx.find(')', entry) - entry));
  for (std::string word; words >> word;) {
    if (word != ".param" || !(words >> word)) continue;
    // ".u32", or ".align 2 .b8 name[2]" for a structure such as __half.
    declared.push_back(word == ".align" ? 0 : std::atoi(word.c_str() + 2) / 8);
  }
  if (declared.size() != call.arguments.size())
    throw InputError("the kernel takes {} arguments, and is given {}", declared.size(),
                     call.arguments.size());
  for (size_t i = 0; i < declared.size(); ++i) {
    const auto& [buffer, bytes, bits] = call.arguments[i];
    const int64_t given = buffer == gpu::ForeignCall::Argument::scalar ? bytes : 8;
    if (declared[i] != 0 && declared[i] != given)
      throw InputError("the kernel's argument {} has {} bytes, and is given {}", i + 1, declared[i],
                       given);
  }
}

class CudaToolchain final : public Toolchain {
 public:
  CudaToolchain(const ProblemFile& problem, const Entry& entry, const Gpu& gpu)
      : problem_(problem), entry_(entry), nvrtc_{open_nvrtc(problem, gpu)} {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(nvrtc_.nvrtcVersion), &library);
    headers_ =
        weakly_canonical(fs::path(library.dli_fname)).parent_path().parent_path() / "include";
  }

  std::string identity() const override {
    int major = 0;
    int minor = 0;
    nvrtc_.nvrtcVersion(&major, &minor);
    return fmt::format("NVRTC {}.{}", major, minor);
  }

  void compile(const Call& call, vm::Executable& executable,
               const std::stop_token& /*stop*/) const override {
    const Gpu& gpu = executable.target.gpu.value();
    std::string text = whole_text(problem_, entry_.source, call.setting);
    if (call.checks_types) text += cuda_type_checks(problem_.arguments, entry_.function);
    Nvrtc::Program program = nullptr;
    if (nvrtc_.nvrtcCreateProgram(&program, text.c_str(), entry_.source.filename().c_str(), 0,
                                  nullptr, nullptr) != 0)
      throw std::bad_alloc();
    const std::shared_ptr<void> owner(program,
                                      [&](void* ended) { nvrtc_.nvrtcDestroyProgram(&ended); });
    nvrtc_.nvrtcAddNameExpression(program, entry_.function.c_str());
    std::vector<std::string> flags = problem_.flags_for(call.setting);
    flags.push_back("-I" + headers_.string());
    if (std::ranges::none_of(
            flags, [](const std::string& flag) { return flag.find("-arch") != std::string::npos; }))
      flags.push_back(fmt::format("-arch=compute_{}{}", gpu.capability, gpu.has_wgmma ? "a" : ""));
    std::vector<const char*> pointers;
    for (const std::string& flag : flags) pointers.push_back(flag.c_str());
    const char* name = nullptr;
    if (nvrtc_.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data()) !=
            0 ||
        nvrtc_.nvrtcGetLoweredName(program, entry_.function.c_str(), &name) != 0)
      throw InputError("NVRTC failed:\n{}", text_from(program, nvrtc_.nvrtcGetProgramLogSize,
                                                      nvrtc_.nvrtcGetProgramLog));
    vm::GpuCode& code = executable.kernels[0].gpu.value();
    code.code = text_from(program, nvrtc_.nvrtcGetPTXSize, nvrtc_.nvrtcGetPTX);
    code.needs_wgmma = code.code.find(".target sm_90a") != std::string::npos;
    code.launches[0].function = name;
    require_parameters(code.code, name, call.launch);
  }

 private:
  const ProblemFile& problem_;
  const Entry& entry_;
  Nvrtc nvrtc_;
  fs::path headers_;  ///< CUDA's own, such as cuda_fp16.h.
};

}  // namespace

std::unique_ptr<Toolchain> cuda_toolchain(const ProblemFile& problem, const Entry& entry,
                                          const Target& target) {
  return std::make_unique<CudaToolchain>(problem, entry, target.gpu.value());
}

}  // namespace hone::source
