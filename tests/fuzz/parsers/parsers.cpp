#include "tests/fuzz/parsers/parsers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <sstream>

#include "compiler/backends/cpu/lower/lower.h"
#include "compiler/backends/space.h"
#include "compiler/frontend/onnx/file/read_tensor.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/graph/json.h"
#include "compiler/graph/text.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/text.h"
#include "compiler/passes/optimize.h"
#include "database/exchange.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "runtime/base/npy.h"
#include "runtime/vm/module.h"
#include "runtime/vm/module_file.h"
#include "tests/compiler/random/random_kernels.h"

namespace hone::fuzz {
namespace {

namespace fs = std::filesystem;
using Samples = std::vector<std::string>;

const fs::path source_folder = SOURCE_FOLDER;

/// For the readers that take a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) { HONE_CHECK(file_.write_all(bytes)); }
  fs::path path() const { return fmt::format("/proc/self/fd/{}", file_.number()); }

 private:
  Descriptor file_{memfd_create("input", 0)};
};

/// Those in its subfolders too.
Samples files_in(const fs::path& folder, std::string_view extension) {
  Samples contents;
  for (const auto& entry : fs::recursive_directory_iterator(source_folder / folder)) {
    if (has_extension(entry.path(), extension)) contents.push_back(read_file(entry.path()));
  }
  return contents;
}

const Target& target() {
  static const Target host = host_target();
  return host;
}

void read_language(std::string_view text) {
  const Program program = text.starts_with('{') ? program_from_json(text) : parse_program(text);
  const Program optimized = optimize(program, target());
  to_text(optimized);
  for (const Function& function : optimized.functions) {
    for_each_node(function.body, [](const Node& node) {
      const auto* call = std::get_if<KernelCall>(&node.operation);
      if (call != nullptr && call->kernel.procedure)
        lower(call->kernel, parse_schedule("written"), target());
    });
  }
}

Samples sample_programs() {
  Samples programs = files_in("examples", ".hone");
  for (const std::string& each : files_in("tests/fuzz/parsers/samples", ".hone"))
    programs.push_back(each);
  programs.push_back(to_json(parse_program(programs.front())));
  return programs;
}

/// The first byte chooses the kernel that the schedule is for.
const std::vector<KernelCase>& kernels() {
  static const std::vector<KernelCase> all = [] {
    std::mt19937_64 random(1);
    std::vector<KernelCase> drawn(48);
    for (KernelCase& each : drawn) each = random_kernel(random);
    return drawn;
  }();
  return all;
}

void read_schedule(std::string_view bytes) {
  if (bytes.empty()) return;
  const Kernel& kernel = kernels()[static_cast<uint8_t>(bytes[0]) % kernels().size()].kernel;
  const Schedule schedule = parse_schedule(bytes.substr(1));
  HONE_CHECK(parse_schedule(to_text(schedule)) == schedule);
  lower(kernel, schedule, target());
}

Samples sample_schedules() {
  std::mt19937_64 random(1);
  Samples schedules;
  for (size_t i = 0; i < kernels().size(); ++i)
    schedules.push_back(static_cast<char>(i) +
                        to_text(random_point(kernels()[i], target(), random)));
  return schedules;
}

void read_model(std::string_view bytes) {
  optimize(import_onnx(MemoryFile(bytes).path()), target());
}

Samples sample_models() { return files_in("tests/fuzz/parsers/samples", ".onnx"); }

void read_tensor(std::string_view bytes) {
  const MemoryFile file(bytes);
  const Tensor tensor =
      bytes.starts_with('\x93') ? read_npy(file.path()) : read_onnx_tensor(file.path());
  for (int64_t i = 0; i < tensor.element_count(); ++i) tensor.get_float(i);
  if (tensor.dtype() != DType::boolean) return;
  for (const uint8_t truth : tensor.elements<uint8_t>()) HONE_CHECK(truth <= 1);
}

Samples sample_tensors() {
  Samples tensors = files_in("tests/fuzz/parsers/samples", ".npy");
  for (const std::string& each : files_in("tests/fuzz/parsers/samples", ".pb"))
    tensors.push_back(each);
  return tensors;
}

/// Mends the size and the checksum, which would stop nearly every mutation.
void read_module(std::string_view bytes) {
  constexpr size_t checksum_at = 16;
  constexpr size_t size_at = 32;
  std::string file(bytes);
  if (const uint64_t size = file.size(); size >= size_at + sizeof(size)) {
    std::memcpy(&file[size_at], &size, sizeof(size));
    const ContentHash checksum = content_hash(std::string_view(file).substr(size_at));
    std::memcpy(&file[checksum_at], &checksum, sizeof(checksum));
  }
  const Module module = Module::inspect(copy_bytes(file));
  vm::disassemble(vm::read_module(copy_bytes(file)));
  for (const FunctionSignature& function : module.functions()) {
    Dimensions dimensions;
    for (const std::string& name : function.dimensions) dimensions[name] = 3;
    module.input_shapes(function.name, dimensions);
  }
}

Samples sample_modules() { return files_in("tests/fixtures/formats", ".hmod"); }

/// What was imported must export, and that export must hold nothing new.
void read_export(std::string_view text) {
  const fs::path file = fs::temp_directory_path() / fmt::format("hone-fuzz-{}.db", getpid());
  const auto remove = [](const fs::path* path) { fs::remove(*path); };
  const std::unique_ptr<const fs::path, decltype(remove)> removal(&file);
  Database database = Database::open(file);
  std::istringstream lines{std::string(text)};
  import_lines(database, lines, "export");
  std::stringstream again;
  export_lines(database, again);
  HONE_CHECK(import_lines(database, again, "its own export") == 0);
}

Samples sample_exports() { return files_in("tests/fixtures/formats", ".jsonl"); }

}  // namespace

std::span<const Parser> parsers() {
  static constexpr std::array<Parser, 7> all{{{"language", read_language, sample_programs},
                                              {"schedule", read_schedule, sample_schedules},
                                              {"onnx", read_model, sample_models, mutate_model},
                                              {"tensor", read_tensor, sample_tensors},
                                              {"module", read_module, sample_modules},
                                              {"wire", read_frames, sample_frames},
                                              {"export", read_export, sample_exports}}};
  return all;
}

Samples findings_of(const Parser& parser) {
  return files_in("tests/fuzz/parsers/findings", fmt::format(".{}", parser.name));
}

}  // namespace hone::fuzz
