#include "session/compiling/module_cache.h"

#include <dlfcn.h>

#include <functional>
#include <map>
#include <utility>

#include "compiler/graph/text.h"
#include "database/database.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "runtime/target/json.h"
#include "session/compiling/compile.h"
#include "session/prices/prices.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t most_cached_bytes = uintmax_t{8} << 30;
constexpr size_t fewest_stored_bytes = 1 << 20;

/// Changes when the file does. One that is missing counts as empty.
std::string stamp_of(const fs::path& file) {
  std::error_code is_missing;
  const uintmax_t bytes = fs::file_size(file, is_missing);
  if (is_missing || bytes == 0) return "-";
  return fmt::format("{}@{}", bytes,
                     fs::last_write_time(file, is_missing).time_since_epoch().count());
}

/// Taken when the library loads, since an upgrade may replace its file under a running process.
const std::string own_stamp = [] {
  Dl_info hone{};
  dladdr(reinterpret_cast<void*>(&cached_module), &hone);
  return stamp_of(hone.dli_fname);
}();

/// Of all that decides a program's module, but for the program and the options.
std::string stamp_of_surroundings(const CompileOptions& options) {
  if (options.untuned) return own_stamp;
  const fs::path& named = options.target.database;
  const fs::path database = weakly_canonical(named.empty() ? default_database_path() : named);
  return fmt::format("{} {} {}", own_stamp, stamp_of(database),
                     stamp_of(database.string() + "-wal"));
}

/// Removes the modules that `newest` replaces, and then those that have lain unused the longest.
void trim(const fs::path& newest) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> others;
  for (const fs::directory_entry& entry : fs::directory_iterator(newest.parent_path())) {
    const fs::path& file = entry.path();
    const bool is_ours = file.extension() == newest.extension();
    if (is_ours && file != newest) others.emplace(entry.last_write_time(), file);
  }
  uintmax_t bytes = fs::file_size(newest);
  for (const auto& [time, file] : others) {
    if (file.stem().stem() == newest.stem().stem() ||
        (bytes += fs::file_size(file)) > most_cached_bytes)
      fs::remove(file);
  }
}

void add(const fs::path& file, std::string_view bytes) {
  // It will hold machine code.
  if (create_directories(file.parent_path())) permissions(file.parent_path(), fs::perms::owner_all);
  write_file(file, bytes);
  trim(file);
}

size_t padded_size(const Tensor& tensor) {
  return (tensor.bytes().size() + buffer_alignment - 1) / buffer_alignment * buffer_alignment;
}

}  // namespace

Module cached_module(Program program, const CompileOptions& options, const fs::path& folder) {
  const Target target = with_prices(resolve_target(options.target), options.target);
  const std::string request =
      fmt::format("{} {} {} {} {}", to_json(target), to_string(options.precision), options.untuned,
                  options.target.database.string(), text_with_weights(program));
  const fs::path file =
      folder / fmt::format("{}.{}.cached", to_string(content_hash(request)),
                           abbreviated(to_string(content_hash(stamp_of_surroundings(options)))));
  const auto warn = [&](const std::exception& error) {
    if (options.target.fleet.notify)
      options.target.fleet.notify(fmt::format("the cache is not used: {}", error.what()));
  };
  std::error_code ignored;
  if (exists(file, ignored)) {
    try {
      last_write_time(file, fs::file_time_type::clock::now(), ignored);
      return Module::load(file);
    } catch (const InputError& error) {
      warn(error);
    }
  }
  Model model = load_model(std::move(program), file, target, options);
  const std::vector<KernelPlan> plans = plan_kernels(model, options);
  const Bytes module = compile(std::move(model), plans);
  try {
    add(file, module.view());
  } catch (const std::runtime_error& error) {
    warn(error);
  }
  return Module::from_bytes(module);
}

StoredTensors::StoredTensors(const std::vector<Tensor*>& tensors, const fs::path& folder) {
  size_t size = 0;
  for (const Tensor* tensor : tensors) size += padded_size(*tensor);
  bytes_ = allocate_pages(size);
  for (size_t at = 0; const Tensor* tensor : tensors)
    std::ranges::copy(tensor->bytes(),
                      bytes_.data.get() + std::exchange(at, at + padded_size(*tensor)));
  hash_ = content_hash(bytes_.view());
  file_ = folder / fmt::format("{}.weights.cached", to_string(hash_));
  try {
    if (size >= fewest_stored_bytes) {
      if (!exists(file_) || file_size(file_) != size) add(file_, bytes_.view());
      last_write_time(file_, fs::file_time_type::clock::now());
      bytes_ = map_file(file_);
    }
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the copy serves.
  }
  for (size_t at = 0; Tensor * tensor : tensors) {
    std::byte* start = bytes_.data.get() + std::exchange(at, at + padded_size(*tensor));
    *tensor = {tensor->dtype(), tensor->shape(), {bytes_.data, start}};
  }
}

void StoredTensors::require_intact() const {
  if (content_hash(bytes_.view()) == hash_) return;
  fs::remove(file_);
  throw Error("{} was damaged, and has been removed; start a new session", file_.string());
}

}  // namespace hone
