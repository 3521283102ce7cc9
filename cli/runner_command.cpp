#include "cli/runner_command.h"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <memory>

#include "cli/interrupt.h"

namespace hone::cli {

void log_line(const std::string& text) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%F %T", localtime_r(&now, &local));
  std::fputs(fmt::format("{} {}\n", time.data(), text).c_str(), stderr);
}

void describe_runner(Command command, ServiceOptions options) {
  const auto flags = std::make_shared<ServiceOptions>(std::move(options));
  ServiceOptions& service = *flags;
  service.log = log_line;
  command.option("--tracker", "HOST:PORT", service.tracker, "The tracker to dial")
      .required()
      .from_environment("HONE_TRACKER");
  command.option("--key", "KEY", service.key, "The pool of like devices to join").required();
  command.option("--device", "DEVICE", service.device,
                 "cpu, cuda:N, opencl:N, vulkan:N, hip:N or a plug-in; by default, cpu");
  command.plugin_option();
  command.option(
      "--token-file", "FILE", service.token_file,
      "This board's credential, or the fleet's secret; by default, $HONE_TOKEN_FILE or your own");
  command.option("--name", "NAME", service.name,
                 "For `hone devices`; by default, the credential's or the host's");
  command.option("--cpus", "LIST", service.cpus,
                 "Such as 4-7; by default, the fastest kind of core");
  command
      .option("--memory", "MIB", service.memory_mib,
              "Refuse jobs that need more; by default, the machine's")
      .between(1, INT32_MAX);
  command
      .option("--cache", "MIB", service.cache_mib,
              "Memory for received modules; by default, an eighth")
      .between(0, INT32_MAX);
  command
      .option("--max-drift", "PERCENT", service.max_drift_percent,
              "Pause when the clock changes by more; by default 25, and 0 for never")
      .between(0, 1000);
  command.action([flags] {
    serve_device(*flags, stop_on_interrupt());
    return interrupted;
  });
}

}  // namespace hone::cli
