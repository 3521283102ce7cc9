#include "rpc/token.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <cstdlib>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/user_folders.h"

namespace hone::rpc {
namespace {

namespace fs = std::filesystem;

constexpr size_t secret_bytes = 32;

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

Token Token::random() {
  HONE_CHECK(sodium_init() >= 0);
  std::string bytes(secret_bytes, 0);
  randombytes_buf(bytes.data(), bytes.size());
  std::string digits;
  for (const unsigned char byte : bytes) digits += fmt::format("{:02x}", byte);
  return Token(digits);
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
  std::string digits(without_byte_order_mark(read_file(file, limits::small_file_bytes)));
  for (char& digit : digits)
    digit = static_cast<char>(std::tolower(static_cast<unsigned char>(digit)));
  std::erase_if(digits, [](unsigned char c) { return std::isspace(c) != 0; });
  if (digits.size() != 2 * secret_bytes ||
      digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw InputError(
        "{} is not a token file, which holds {} hexadecimal digits; `hone tracker` makes one",
        file.string(), 2 * secret_bytes);
  }
  if ((status.permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none) {
    throw InputError("other users can read the token file {}; run chmod 600 on it", file.string());
  }
  return Token(digits);
}

bool Token::create(const fs::path& file) {
  std::error_code reported_below;
  if (fs::exists(file, reported_below)) return false;
  fs::create_directories(file.parent_path(), reported_below);
  // Linking shows the file whole or not at all, to runners that are already waiting for it.
  std::string draft = file.string() + ".XXXXXX";
  const Descriptor descriptor(mkostemp(draft.data(), O_CLOEXEC));
  const bool made = descriptor.number() >= 0 && descriptor.write_all(random().secret_ + "\n") &&
                    link(draft.c_str(), file.c_str()) == 0;
  const int error = errno;
  unlink(draft.c_str());
  if (!made && error != EEXIST) {
    throw InputError("cannot create the token file {}: {}", file.string(),
                     std::generic_category().message(error));
  }
  return made;
}

std::string Token::derive_key(std::string_view purpose) const {
  HONE_CHECK(sodium_init() >= 0);
  std::string input = fmt::format("hone {} {}", purpose, secret_);
  std::string key(secret_bytes, 0);
  crypto_generichash(bytes_of(key), key.size(), bytes_of(input), input.size(), nullptr, 0);
  return key;
}

fs::path token_path(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  const char* named = std::getenv("HONE_TOKEN_FILE");
  return named != nullptr && *named != 0 ? fs::path(named) : user_config_folder() / "token";
}

}  // namespace hone::rpc
