#include "rpc/token.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/user_folders.h"

namespace hone::rpc {
namespace {

namespace fs = std::filesystem;

constexpr size_t key_bytes = 32;
constexpr size_t most_name_bytes = 64;
/// A credential's file has this word, the board's name, the tracker's key and the secret.
constexpr std::string_view credential_mark = "hone-credential";

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string random_digits() {
  HONE_CHECK(sodium_init() >= 0);
  std::string bytes(key_bytes, 0);
  randombytes_buf(bytes.data(), bytes.size());
  return to_hex(bytes);
}

std::string key_from_hex(const std::string& digits) {
  std::string key(key_bytes, 0);
  HONE_CHECK(sodium_hex2bin(bytes_of(key), key.size(), digits.data(), digits.size(), nullptr,
                            nullptr, nullptr) == 0);
  return key;
}

KeyPair derive_keys(const std::string& secret, std::string_view role) {
  HONE_CHECK(sodium_init() >= 0);
  std::string input = fmt::format("hone {} {}", role, secret);
  KeyPair keys{std::string(key_bytes, 0), std::string(key_bytes, 0)};
  crypto_generichash(bytes_of(keys.secret), key_bytes, bytes_of(input), input.size(), nullptr, 0);
  HONE_CHECK(crypto_scalarmult_base(bytes_of(keys.open), bytes_of(keys.secret)) == 0);
  return keys;
}

std::string in_lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

bool is_board_name(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return c < 128 && std::isalnum(c) != 0; };
  const auto may_follow = [&](char c) { return is_plain(c) || c == '.' || c == '-' || c == '_'; };
  return !name.empty() && name.size() <= most_name_bytes && is_plain(name[0]) &&
         std::ranges::all_of(name, may_follow);
}

}  // namespace

Token Token::random() {
  Token token;
  token.secret_ = random_digits();
  return token;
}

Token Token::read(const fs::path& file) {
  std::error_code unknown;
  const fs::file_status status = fs::status(file, unknown);
  if (status.type() == fs::file_type::not_found) {
    throw InputError(
        "there is no token file {}; copy the one that `hone tracker` made, or name it with "
        "--token-file",
        file.string());
  }
  std::istringstream text(
      std::string(without_byte_order_mark(read_file(file, limits::small_file_bytes))));
  const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
  Token token;
  if (!words.empty() && words[0] == credential_mark) {
    if (words.size() != 4 || !is_board_name(words[1]) || !is_hex_key(words[2]) ||
        !is_hex_key(words[3])) {
      throw InputError(
          "the credential {} is damaged; copy it again, or make another with `hone credential add`",
          file.string());
    }
    token.board_ = words[1];
    token.tracker_key_ = words[2];
    token.secret_ = words[3];
  } else {
    for (const std::string& word : words) token.secret_ += in_lower_case(word);
    if (!is_hex_key(token.secret_)) {
      throw InputError(
          "{} is not a token file, which holds {} hexadecimal digits; `hone tracker` makes one",
          file.string(), 2 * key_bytes);
    }
  }
  if ((status.permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none) {
    throw InputError("other users can read the token file {}; run chmod 600 on it", file.string());
  }
  return token;
}

bool Token::write_new(const fs::path& file) const {
  std::error_code reported_below;
  if (fs::exists(file, reported_below)) return false;
  fs::create_directories(file.parent_path(), reported_below);
  const std::string text = board_.empty() ? secret_ + "\n"
                                          : fmt::format("{} {}\n{}\n{}\n", credential_mark, board_,
                                                        tracker_key_, secret_);
  // Linking shows the file whole or not at all, to runners that are already waiting for it.
  std::string draft = file.string() + ".XXXXXX";
  const Descriptor descriptor(mkostemp(draft.data(), O_CLOEXEC));
  const bool made = descriptor.number() >= 0 && descriptor.write_all(text) &&
                    link(draft.c_str(), file.c_str()) == 0;
  const int error = errno;
  unlink(draft.c_str());
  if (!made && error != EEXIST) {
    throw InputError("cannot create the {} file {}: {}", board_.empty() ? "token" : "credential",
                     file.string(), std::generic_category().message(error));
  }
  return made;
}

Token Token::new_credential(const std::string& board) const {
  require_board_name(board);
  Token credential = random();
  credential.board_ = board;
  credential.tracker_key_ = to_hex(tracker_keys().open);
  return credential;
}

KeyPair Token::own_keys() const { return derive_keys(secret_, "member"); }

KeyPair Token::tracker_keys() const {
  if (board_.empty()) return derive_keys(secret_, "tracker");
  return {.open = key_from_hex(tracker_key_)};
}

void require_board_name(const std::string& name) {
  if (is_board_name(name)) return;
  throw InputError(
      "a credential's name has up to {} letters, digits, dots, hyphens and underscores, and starts "
      "with a letter or a digit",
      most_name_bytes);
}

std::string to_hex(std::string_view bytes) {
  std::string digits;
  for (const unsigned char byte : bytes) digits += fmt::format("{:02x}", byte);
  return digits;
}

bool is_hex_key(std::string_view text) {
  return text.size() == 2 * key_bytes &&
         text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

fs::path token_path(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  const char* named = std::getenv("HONE_TOKEN_FILE");
  return named != nullptr && *named != 0 ? fs::path(named) : user_config_folder() / "token";
}

}  // namespace hone::rpc
