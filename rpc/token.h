#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace hone::rpc {

/// For CURVE. Each half has 32 bytes.
struct KeyPair {
  std::string secret;
  std::string open;
};

/// What a peer proves itself with. It is either the fleet's shared secret, from which every key
/// derives, or a board's credential, which holds a key of its own and the tracker's public one.
class Token {
 public:
  /// A new fleet's secret.
  static Token random();

  /// Throws `InputError` for a file that is missing, is of neither kind, or that others may read.
  static Token read(const std::filesystem::path& file);

  /// Makes a file with mode 0600. Returns false if the file exists. Throws `InputError`.
  bool write_new(const std::filesystem::path& file) const;

  /// A new credential for the same tracker, which admits it only once it is granted. Throws
  /// `InputError` for a name that `require_board_name` refuses.
  Token new_credential(const std::string& board) const;

  /// The name in a credential. It is empty for the fleet's secret.
  const std::string& board() const { return board_; }

  KeyPair own_keys() const;
  /// A credential has only the open half.
  KeyPair tracker_keys() const;

 private:
  Token() = default;

  std::string secret_;  ///< In hexadecimal, as `tracker_key_` is.
  std::string board_;
  std::string tracker_key_;
};

/// A credential's name is also a file's. Throws `InputError`.
void require_board_name(const std::string& name);

std::string to_hex(std::string_view bytes);
/// Whether it is what `to_hex` makes of a key.
bool is_hex_key(std::string_view text);

/// `chosen` unless it is empty; else `HONE_TOKEN_FILE`; else hone/token in the user's config
/// folder.
std::filesystem::path token_path(const std::filesystem::path& chosen);

}  // namespace hone::rpc
