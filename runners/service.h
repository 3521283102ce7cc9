#pragma once

#include <cstdint>
#include <filesystem>
#include <stop_token>
#include <string>

#include "rpc/notify.h"
#include "runners/trial/trial_runner.h"

namespace hone {

struct ServiceOptions {
  std::string tracker;
  std::string key;
  std::string device = "cpu";
  std::filesystem::path token_file;
  std::string name;            ///< By default the credential's or the host's, with any CPUs.
  std::string cpus;            ///< By default, all those of the fastest kind.
  int64_t memory_mib = 0;      ///< 0 for all that the machine has.
  int64_t cache_mib = -1;      ///< Negative for an eighth of the memory.
  int max_drift_percent = 25;  ///< 0 never pauses.
  TrialBuilder builder;        ///< Empty in a thin runner, as `compiler` is.
  std::string compiler;
  rpc::Notify log;
};

/// Serves one of this machine's devices to a tracker until a stop is requested. It forks, so call
/// it before the process starts any thread. Throws `InputError` for a wrong token or protocol
/// version, or a credential that is revoked.
void serve_device(const ServiceOptions& options, const std::stop_token& stop);

}  // namespace hone
