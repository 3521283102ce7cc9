// An .npz file is a ZIP archive of .npy files. Offsets are those of PKWARE's APPNOTE.TXT.

#include "session/running/npz.h"

#include <zlib.h>

#include <cstring>
#include <string_view>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/base/npy.h"

namespace hone {
namespace {

constexpr std::string_view entry_mark = "PK\1\2";
constexpr std::string_view end_mark = "PK\5\6";

std::string_view part(std::string_view bytes, size_t begin, size_t size) {
  if (begin > bytes.size() || size > bytes.size() - begin) throw InputError("it is truncated");
  return bytes.substr(begin, size);
}

size_t number(std::string_view bytes, size_t begin, size_t width) {
  size_t value = 0;
  std::memcpy(&value, part(bytes, begin, width).data(), width);
  return value;
}

std::string inflated(std::string_view packed, size_t size) {
  std::string bytes(size, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = static_cast<uInt>(size);
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const int status = inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  if (status != Z_STREAM_END) throw InputError("it is damaged");
  return bytes;
}

/// The file that an entry of the archive's directory describes.
std::string contents_of(std::string_view archive, std::string_view entry) {
  const size_t method = number(entry, 10, 2);
  const size_t size = number(entry, 24, 4);
  if (method != 0 && method != Z_DEFLATED) throw InputError("its compression is not NumPy's");
  if (size > limits::file_bytes) throw InputError("it is larger than 2 GiB");
  const size_t header = number(entry, 42, 4);
  const size_t data =
      header + 30 + number(archive, header + 26, 2) + number(archive, header + 28, 2);
  const std::string_view packed = part(archive, data, number(entry, 20, 4));
  std::string bytes = method == 0 ? std::string(packed) : inflated(packed, size);
  if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) !=
      number(entry, 16, 4))
    throw InputError("it is damaged");
  return bytes;
}

NamedTensors parse_npz(std::string_view archive) {
  if (!archive.starts_with("PK")) throw InputError("it is no .npz file");
  NamedTensors arrays;
  for (size_t at = number(part(archive, archive.rfind(end_mark), 22), 16, 4);
       part(archive, at, 4) == entry_mark;) {
    const std::string_view entry = archive.substr(at);
    std::string_view name = part(entry, 46, number(entry, 28, 2));
    at += 46 + name.size() + number(entry, 30, 2) + number(entry, 32, 2);
    if (name.ends_with(".npy")) name.remove_suffix(4);
    try {
      arrays.emplace_back(name, parse_npy(contents_of(archive, entry)));
    } catch (const InputError& error) {
      throw InputError("\"{}\": {}", name, error.what());
    }
  }
  if (arrays.empty()) throw InputError("it holds no array");
  return arrays;
}

}  // namespace

NamedTensors read_npz(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  try {
    return parse_npz(bytes);
  } catch (const InputError& error) {
    throw InputError("cannot read arrays from {}: {}", path.string(), error.what());
  }
}

}  // namespace hone
