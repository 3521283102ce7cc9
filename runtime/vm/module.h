#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/bytes.h"
#include "runtime/base/dtype.h"
#include "runtime/base/tensor.h"
#include "runtime/target/target.h"

namespace hone {

namespace gpu {
class Device;
}

/// A size for each symbolic dimension, by name.
using Dimensions = std::map<std::string, int64_t>;

/// An input or output of a function.
struct TensorSignature {
  static constexpr int64_t symbolic = -1;

  std::string name;
  DType dtype = DType::f32;
  std::vector<int64_t> shape;           ///< `symbolic` where the extent is not a constant.
  std::vector<std::string> dimensions;  ///< For each axis, the dimension that it is, or nothing.
  std::string type_text;                ///< For people: "f32[batch, 768]".
  std::optional<Tensor> default_value;  ///< Of an input that users may leave out. Those come last.
};

struct FunctionSignature {
  std::string name;
  std::vector<TensorSignature> inputs;
  std::vector<TensorSignature> outputs;
  std::vector<std::string> dimensions;  ///< The symbolic ones that the inputs' shapes give.
};

/// Compiled functions, kernels and weights, ready to run on this machine through an `Executor`.
/// It is immutable, so threads may share it, and copies are cheap.
///
/// Loading throws `InputError` for a module that is damaged, comes from a newer Hone, or needs
/// what this CPU or GPU lacks. A module holds machine code: load only those that you trust.
class Module {
 public:
  /// Maps the file; its weights are not copied. `device` is a name such as "cuda:1". Without one, a
  /// GPU's module goes to the chosen device of its API.
  static Module load(const std::filesystem::path& path, const std::string& device = "");
  static Module from_bytes(const Bytes& bytes, const std::string& device = "");
  static Module from_bytes(std::string_view bytes) { return from_bytes(copy_bytes(bytes)); }

  /// Reads a module for any machine, for its target and signatures. No executor may run it.
  static Module inspect(const Bytes& bytes);

  /// What it was compiled for. It is right on any number of threads.
  const Target& target() const;

  /// The GPU that holds its code and weights; null for a CPU's module.
  gpu::Device* device() const;

  /// The functions that take and return only tensors.
  const std::vector<FunctionSignature>& functions() const;
  bool has_function(std::string_view name) const;
  /// Throws `InputError` when there is none.
  const FunctionSignature& function(std::string_view name) const;

  /// Throws `InputError`, naming the dimension, when `dimensions` lacks one.
  std::vector<std::vector<int64_t>> input_shapes(std::string_view name,
                                                 const Dimensions& dimensions = {}) const;

  /// Nothing if data decides one, or if the inputs do not have the function's shapes.
  std::optional<std::vector<std::vector<int64_t>>> output_shapes(
      std::string_view name, std::span<const Tensor> inputs) const;

  struct Loaded;
  /// For the VM.
  const Loaded& loaded() const { return *loaded_; }

 private:
  explicit Module(std::shared_ptr<const Loaded> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<const Loaded> loaded_;
};

}  // namespace hone
