#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

#include "runtime/base/bytes.h"
#include "runtime/base/limits.h"

namespace hone {

// A path that is missing, forbidden or a folder is an `InputError`; a full disk is an `Error`.

/// Also reads pipes. A file of more than `most_bytes` is an `InputError`.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = limits::file_bytes);

/// Editors on Windows put a mark before UTF-8 text.
std::string_view without_byte_order_mark(std::string_view text);

/// Maps a regular file, read-only.
Bytes map_file(const std::filesystem::path& path);

/// Writes beside `path` and renames, so that `path` is either replaced whole or left as it was, and
/// a program that has the old file mapped keeps it. The folder must exist. A symbolic link stays,
/// and the file that it leads to is replaced.
void write_file(const std::filesystem::path& path, std::string_view contents);
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

/// Throws what `write_file` would if the folder of `path` is missing or may not be written to.
void require_writable_folder(const std::filesystem::path& path);

/// Ignores case. `extension` is in lower case, with its dot.
bool has_extension(const std::filesystem::path& path, std::string_view extension);

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

  /// Returns false, with `errno` set, on failure.
  bool write_all(std::string_view bytes) const;

 private:
  int number_;
};

}  // namespace hone
