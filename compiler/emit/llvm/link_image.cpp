#include "compiler/emit/llvm/link_image.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/raw_ostream.h>

#include <fstream>
#include <mutex>
#include <system_error>
#include <tuple>

#include "compiler/emit/llvm/contain_crash.h"
#include "runtime/base/file.h"

LLD_HAS_DRIVER(elf)

namespace hone {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("hone-link", path_)) {
      throw Error("cannot make a temporary folder for linking: {}", error.message());
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::ignore = llvm::sys::fs::remove_directories(path_); }

  std::string file(const std::string& name) const { return std::string(path_) + "/" + name; }

 private:
  llvm::SmallString<128> path_;
};

}  // namespace

std::string link_image(const std::vector<std::string>& objects) {
  const TemporaryFolder folder;
  const std::string output = folder.file("image");
  // Segments are aligned for the largest pages in use, so that one image loads with any.
  std::vector<std::string> arguments{
      "ld.lld", "-shared", "--strip-all", "--threads=1", "-z", "max-page-size=65536", "-o", output};
  for (const std::string& object : objects) {
    const std::string& path = arguments.emplace_back(folder.file(std::to_string(arguments.size())));
    if (!(std::ofstream(path, std::ios::binary) << object << std::flush))
      throw Error("cannot write {} for linking: {}", path, std::generic_category().message(errno));
  }
  std::vector<const char*> pointers;
  pointers.reserve(arguments.size());
  for (const std::string& argument : arguments) pointers.push_back(argument.c_str());

  static std::mutex linker;  // lld keeps its state in globals.
  static bool is_linker_sound = true;
  const std::lock_guard lock(linker);
  if (!is_linker_sound)
    throw Error("the linker crashed earlier, so this process cannot link again");
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  lld::Result result{};
  is_linker_sound = false;
  contain_crash(
      [&] { result = lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}}); });
  is_linker_sound = result.canRunAgain;
  if (result.retCode != 0) throw Error("linking failed: {}", messages);
  return read_file(output);
}

}  // namespace hone
