#include "runtime/devices/cpu/code_image.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cerrno>
#include <cfenv>
#include <system_error>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"

namespace hone {
namespace {

/// `dlopen` returns whatever library it has already loaded under the same path, and descriptor
/// numbers are reused. So the path spells out the image's hash in steps that lead nowhere, and two
/// paths are equal only when the images are.
std::string path_of(const Descriptor& file, std::string_view image) {
  const ContentHash hash = content_hash(image);
  std::string path = "/proc/self/fd";
  for (const uint64_t word : {hash.high, hash.low}) {
    for (int bit = 0; bit < 64; ++bit) path += (word >> bit & 1) != 0 ? "/." : "/";
  }
  return fmt::format("{}/{}", path, file.number());
}

}  // namespace

CodeImage::CodeImage(std::string_view image) {
  const Descriptor file(memfd_create("hone-kernels", MFD_CLOEXEC));
  if (file.number() < 0 || !file.write_all(image)) {
    throw Error("cannot load the module's code: {}", std::generic_category().message(errno));
  }
  // An image names no library. A host that loaded us with `dlopen` keeps ours out of its reach.
  for (const char* library : {"libm.so.6", "libgcc_s.so.1"})
    dlopen(library, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  const std::string path = path_of(file, image);
  // A user's code that was linked with -ffast-math turns on flushing to zero as it loads.
  std::fenv_t floating_point;
  std::fegetenv(&floating_point);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  std::fesetenv(&floating_point);
  if (library == nullptr) {
    std::string_view cause = dlerror();
    if (cause.starts_with(path + ": ")) cause.remove_prefix(path.size() + 2);
    throw Error("cannot load the module's code: {}", cause);
  }
  library_.reset(library, dlclose);
}

KernelEntry CodeImage::find_kernel(const std::string& symbol) const {
  const auto find = [&](const std::string& name) {
    void* address = dlsym(library_.get(), name.c_str());
    if (address == nullptr) throw Error("the module's code has no function {}", name);
    return address;
  };
  return {reinterpret_cast<KernelFunction>(find(symbol)),
          reinterpret_cast<ScratchFunction>(find(symbol + "_scratch"))};
}

}  // namespace hone
