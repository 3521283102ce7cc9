// check_graph FOLDER SEED TARGET: compares a case that check_graphs.py wrote with the interpreter
// after the import and after each pass, and then with a module built from random schedules.
#include <cmath>
#include <nlohmann/json.hpp>

#include "compiler/backends/space.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/graph/interpret.h"
#include "compiler/graph/text.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "compiler/module/build_module.h"
#include "compiler/passes/optimize.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "runtime/base/npy.h"
#include "runtime/devices/table.h"
#include "runtime/vm/executor.h"
#include "tests/compiler/random/random_kernels.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using Run = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

void compare(size_t output, const Tensor& got, const Tensor& wanted, double tolerance,
             double typical) {
  if (got.dtype() != wanted.dtype() || got.shape() != wanted.shape())
    throw Error("output {} has the wrong type or shape", output);
  for (int64_t i = 0; i < wanted.element_count(); ++i) {
    const double a = got.get_float(i);
    const double b = wanted.get_float(i);
    const double allowed = is_float(wanted.dtype()) ? tolerance * (std::fabs(b) + typical) : 0;
    if (std::isnan(b) ? !std::isnan(a) : !(std::fabs(a - b) <= allowed))
      throw Error("output {}, element {} is {}, not {}", output, i, a, b);
  }
}

/// Two calls of a model, with the outputs that ONNX Runtime gave.
class Case {
 public:
  explicit Case(const std::filesystem::path& folder) {
    const auto listing = nlohmann::json::parse(read_file(folder / "case.json"));
    const auto read = [&](const nlohmann::json& names) {
      std::vector<Tensor> tensors;
      for (const auto& name : names) tensors.push_back(read_npy(folder / name.get<std::string>()));
      return tensors;
    };
    for (const auto& call : listing.at("calls"))
      calls_.push_back({read(call.at("inputs")), read(call.at("outputs")),
                        call.at("typical").get<std::vector<double>>()});
    listing.at("tolerances").get_to(tolerances_);
  }

  void check(const Run& run) const {
    for (const auto& [inputs, expected, typical] : calls_) {
      const std::vector<Tensor> outputs = run(inputs);
      for (size_t i = 0; i < expected.size(); ++i)
        compare(i, outputs.at(i), expected[i], tolerances_.at(i), typical.at(i));
    }
  }

 private:
  struct KnownCall {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::vector<double> typical;  ///< The size of each output's elements, outliers apart.
  };

  std::vector<KnownCall> calls_;
  std::vector<double> tolerances_;
};

Target draw_target(const std::string& name, uint64_t seed) {
  if (name != "host") return gpu::open_device(name).target();
  const std::vector<Target> targets = host_targets();
  Target target = targets[seed % targets.size()];
  target.threads = 1 + static_cast<int>(seed / targets.size() % 3);
  return target;
}

/// A kernel with symbolic sizes gets a schedule for small ones and another for large ones.
std::vector<SizeVariant> draw_variants(const Kernel& kernel, const Target& target, uint64_t seed) {
  std::mt19937_64 random(seed ^ content_hash(to_text(kernel)).low);
  std::vector<SizeVariant> variants;
  for (const int64_t extent : {2, 12}) {
    KernelCase drawn{kernel};
    SizeVariant& variant = variants.emplace_back();
    for (const std::string& size : sizes_of(kernel))
      drawn.sizes[size] = variant.sizes[size] = extent;
    const uint64_t kind = random() % 4;
    variant.schedule = kind == 0 ? default_schedule(kernel, target, {.sizes = drawn.sizes})
                       : kind == 1 && !target.gpu ? random_legal_schedule(kernel, target, random)
                                                  : random_point(drawn, target, random);
    if (drawn.sizes.empty() || random() % 2 == 0) break;
  }
  return variants;
}

/// `stage` is kept up to date, so that the caller can say where it failed.
void check_graph(const std::filesystem::path& folder, uint64_t seed, const Target& target,
                 std::string& stage) {
  const Case expected(folder);
  std::string checked_text;
  const auto check_program = [&](std::string_view name, const Program& program) {
    stage = name;
    if (std::exchange(checked_text, to_text(program)) != checked_text) {
      write_file(folder / "program.hone", checked_text);
      expected.check([&](const auto& inputs) { return interpret(program, inputs); });
    }
    stage = fmt::format("the step after {}", name);
  };
  const Program imported = import_onnx(folder / "model.onnx");
  check_program("the import", imported);
  const Program optimized = optimize(imported, target, check_program);

  stage = "the module";
  const Module module =
      Module::from_bytes(build_module(optimized, target, [&](const Kernel& kernel) {
        return draw_variants(kernel, target, seed);
      }));
  Executor executor(target.threads);
  executor.poison_scratch(true);
  expected.check([&](const auto& inputs) { return executor.run(module, "main", inputs); });
}

}  // namespace
}  // namespace hone

int main(int count, char** arguments) {
  std::string stage = "the import";
  try {
    if (count != 4)
      throw hone::InputError("usage: check_graph FOLDER SEED host|opencl|cuda|vulkan");
    const uint64_t seed = std::stoull(arguments[2]);
    hone::check_graph(arguments[1], seed, hone::draw_target(arguments[3], seed), stage);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", stage, error.what());
    return 1;
  }
}
