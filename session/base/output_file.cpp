#include "session/base/output_file.h"

#include <system_error>

#include "compiler/emit/library/header.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/vm/module_file.h"
#include "session/base/model_file.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

bool holds_data(const fs::path& output) {
  std::error_code unknown;
  return is_regular_file(output, unknown) && !is_empty(output, unknown);
}

}  // namespace

void require_place_for_module(const fs::path& output) {
  require_writable_folder(output);
  if (is_model_file(output) || (holds_data(output) && !has_extension(output, ".hmod") &&
                                !vm::starts_as_module(map_file(output)))) {
    throw InputError("{} is not a module, so it is left alone; name an .hmod file",
                     output.string());
  }
}

fs::path header_of(fs::path library) { return library.replace_extension(".h"); }

void require_place_for_library(const fs::path& output) {
  require_writable_folder(output);
  const fs::path header = header_of(output);
  if (holds_data(header) && !map_file(header).view().starts_with(library::header_mark)) {
    throw InputError("{} is not a header of Hone's, so it is left alone; name another library",
                     header.string());
  }
}

bool is_header_file(const fs::path& path) {
  return has_extension(path, ".h") || has_extension(path, ".hpp") || has_extension(path, ".cuh");
}

void require_place_for_page(const fs::path& output) {
  require_writable_folder(output);
  if (holds_data(output) && !has_extension(output, ".html") && !has_extension(output, ".htm")) {
    throw InputError("{} is not a page, so it is left alone; name an .html file", output.string());
  }
}

void require_place_for_export(const fs::path& output) {
  require_writable_folder(output);
  if (holds_data(output) && !has_extension(output, ".jsonl")) {
    throw InputError("{} is not an export, so it is left alone; name a .jsonl file",
                     output.string());
  }
}

}  // namespace hone
