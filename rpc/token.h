#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace hone::rpc {

/// A fleet's shared secret.
class Token {
 public:
  static Token random();

  /// Throws `InputError` for a file that is missing, is no token, or that others may read.
  static Token read(const std::filesystem::path& file);

  /// Makes a new token file, with mode 0600. Returns false if the file exists.
  static bool create(const std::filesystem::path& file);

  /// 32 secret bytes, which differ for each purpose.
  std::string derive_key(std::string_view purpose) const;

 private:
  explicit Token(std::string secret) : secret_(std::move(secret)) {}

  std::string secret_;
};

/// `chosen` unless it is empty; else `HONE_TOKEN_FILE`; else hone/token in the user's config
/// folder.
std::filesystem::path token_path(const std::filesystem::path& chosen);

}  // namespace hone::rpc
