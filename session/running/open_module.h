#pragma once

#include <filesystem>
#include <vector>

#include "rpc/module_jobs.h"
#include "session/planning/compile_options.h"

/// From a file that the user names, compiled or not, to a module that can be run.
namespace hone {

/// Throws `InputError` if the files are all compiled already, and the options ask to compile them
/// otherwise.
void refuse_idle_options(const std::vector<std::filesystem::path>& modules,
                         const CompileOptions& options);

/// Loads an `.hmod` file, or compiles a model on the spot.
Module open_module(const std::filesystem::path& path, const CompileOptions& options);

/// The threads to run on: as many as were asked for, or else as many as the module was compiled for
/// and this machine, or a device of the pool, has.
int threads_to_run(const Module& module, const TargetRequest& request);

/// A module that may be for another machine.
struct PortableModule {
  explicit PortableModule(const Bytes& bytes)
      : module(Module::inspect(bytes)), file(rpc::attach(bytes)) {}

  /// Reads an `.hmod` file, or compiles a model for the pool.
  static PortableModule open(const std::filesystem::path& path, const CompileOptions& options);

  /// On the pool if the request has a key, and otherwise here.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const TargetRequest& request) const;

  /// Likewise, the `count` tokens with which a decoder follows `prompt`.
  Tensor generate(const Tensor& prompt, int64_t count, const TargetRequest& request) const;

  Module module;
  rpc::Attachment file;
};

}  // namespace hone
