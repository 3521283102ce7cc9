#include "runtime/base/user_folders.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/base/error.h"

namespace hone {
namespace {

std::filesystem::path user_folder(const char* variable, const char* under_home) {
  const char* base = std::getenv(variable);
  if (base != nullptr && *base == '/') return std::filesystem::path(base) / "hone";
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == 0) {
    const passwd* user = getpwuid(getuid());
    if (user == nullptr) throw InputError("this user has no home folder; set HOME or {}", variable);
    home = user->pw_dir;
  }
  return std::filesystem::path(home) / under_home / "hone";
}

}  // namespace

std::filesystem::path user_data_folder() { return user_folder("XDG_DATA_HOME", ".local/share"); }

std::filesystem::path user_config_folder() { return user_folder("XDG_CONFIG_HOME", ".config"); }

std::filesystem::path user_cache_folder() { return user_folder("XDG_CACHE_HOME", ".cache"); }

}  // namespace hone
