#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rpc/messages.h"
#include "rpc/token.h"

namespace hone {

/// The credentials that a tracker admits. Each is a file in one folder, so that revoking needs no
/// room on the disk, and restoring a database brings none back.
class Grants {
 public:
  /// Keeps them only in memory.
  Grants() = default;
  /// Reads the folder, which need not exist. It leaves out what was granted under another token.
  /// Throws `InputError`.
  Grants(std::filesystem::path folder, const rpc::Token& token);

  /// Null if it was never granted, or is revoked.
  const rpc::Grant* find(std::string_view public_key) const;
  /// In order of name.
  std::vector<rpc::Grant> all() const;

  /// Adding one again does no harm. Throws `Error`, as for a name that is taken.
  void add(const rpc::Grant& grant);
  /// Throws `Error` if its file stays, and has revoked it until the next start.
  void revoke(const std::string& public_key);

 private:
  void load(const std::filesystem::path& file);
  std::filesystem::path file_of(const rpc::Grant& grant) const;

  std::filesystem::path folder_;
  std::string tracker_key_;
  std::map<std::string, rpc::Grant, std::less<>> by_public_key_;
};

}  // namespace hone
