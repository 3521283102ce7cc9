#include "tracker/grants.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "tracker/admission.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

void require_sound(const rpc::Grant& grant) {
  rpc::require_board_name(grant.name);
  if (!rpc::is_hex_key(grant.public_key)) throw InputError("the public key is malformed");
  if (grant.keys.empty()) throw InputError("a credential needs the key of at least one pool");
  for (const std::string& key : grant.keys) {
    if (key.empty() || key.size() > most_name_bytes || valid_utf8(key) != key)
      throw InputError("a pool's key must be from 1 to {} bytes of UTF-8", most_name_bytes);
  }
}

}  // namespace

Grants::Grants(fs::path folder, const rpc::Token& token)
    : folder_(std::move(folder)), tracker_key_(rpc::to_hex(token.tracker_keys().open)) {
  std::error_code error;
  for (const fs::path& file : fs::directory_iterator(folder_, error)) {
    if (file.extension() == ".json") load(file);
  }
  if (error && fs::exists(folder_))
    throw InputError("cannot read the folder {}: {}", folder_.string(), error.message());
}

void Grants::load(const fs::path& file) {
  const auto damaged = [&](std::string_view cause) {
    return InputError("{} is damaged: {}; delete it, and give that board a new credential",
                      file.string(), cause);
  };
  const std::string text = read_file(file, limits::small_file_bytes);
  try {
    const nlohmann::json json = parse_json(text);
    if (json.at("tracker") != tracker_key_) return;
    rpc::Grant grant{.name = file.stem().string()};
    json.at("keys").get_to(grant.keys);
    json.at("public_key").get_to(grant.public_key);
    json.at("issued_at").get_to(grant.issued_at);
    require_sound(grant);
    if (const rpc::Grant* other = find(grant.public_key))
      throw InputError("it has the public key of {}", other->name);
    by_public_key_[grant.public_key] = grant;
  } catch (const nlohmann::json::exception& error) {
    throw damaged(message_of(error));
  } catch (const InputError& error) {
    throw damaged(error.what());
  }
}

const rpc::Grant* Grants::find(std::string_view public_key) const {
  const auto found = by_public_key_.find(public_key);
  return found == by_public_key_.end() ? nullptr : &found->second;
}

std::vector<rpc::Grant> Grants::all() const {
  std::vector<rpc::Grant> grants;
  for (const auto& [public_key, grant] : by_public_key_) grants.push_back(grant);
  std::ranges::sort(grants, {}, &rpc::Grant::name);
  return grants;
}

void Grants::add(const rpc::Grant& grant) {
  require_sound(grant);
  for (const auto& [public_key, other] : by_public_key_) {
    if (other == grant) return;
    if (other.name == grant.name || public_key == grant.public_key)
      throw InputError(
          "{0} has a credential; to replace it, first run `hone credential revoke {0}`",
          other.name);
  }
  if (!folder_.empty()) {
    // Whoever can write there can add a board.
    if (mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) {
      throw Error("cannot make the folder {}: {}", folder_.string(),
                  std::generic_category().message(errno));
    }
    const nlohmann::json json{{"keys", grant.keys},
                              {"public_key", grant.public_key},
                              {"issued_at", grant.issued_at},
                              {"tracker", tracker_key_}};
    write_file(file_of(grant), json.dump(2) + "\n");
  }
  by_public_key_[grant.public_key] = grant;
}

void Grants::revoke(const std::string& public_key) {
  const auto revoked = by_public_key_.extract(public_key);
  if (revoked.empty() || folder_.empty()) return;
  const fs::path file = file_of(revoked.mapped());
  std::error_code error;
  fs::remove(file, error);
  if (error) {
    throw Error("{} is revoked only until the tracker restarts, because it cannot delete {}: {}",
                revoked.mapped().name, file.string(), error.message());
  }
}

fs::path Grants::file_of(const rpc::Grant& grant) const { return folder_ / (grant.name + ".json"); }

}  // namespace hone
