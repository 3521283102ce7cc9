#pragma once

#include <filesystem>
#include <vector>

#include "rpc/module_jobs.h"
#include "session/compiling/compile.h"

/// Whole modules on a device of the pool that the options' key names.
namespace hone {

/// A module that may be for another machine.
struct PortableModule {
  explicit PortableModule(const Bytes& bytes)
      : module(Module::inspect(bytes)), file(rpc::attach(bytes)) {}

  /// Reads an `.hmod` file, or compiles a model for the pool.
  static PortableModule open(const std::filesystem::path& path, const CompileOptions& options);

  /// On the pool if the request has a key, and otherwise here.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const TargetRequest& request) const;

  Module module;
  rpc::Attachment file;
};

/// All the calls go to one device. Throws `InputError` if it refuses them, and otherwise `Error`.
std::vector<rpc::CallResult> call_remotely(const rpc::ModuleJob& job, const FleetRequest& fleet);

/// On the pool if the request has a key, and otherwise in this process.
std::vector<rpc::CallResult> call_modules(const rpc::ModuleJob& job, const FleetRequest& fleet);

}  // namespace hone
