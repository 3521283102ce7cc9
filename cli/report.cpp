#include "report/report.h"

#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"

namespace hone::cli {

void add_report(Command hone) {
  struct Flags {
    std::filesystem::path output;
    ReportOptions options;
    bool json = false;
  };
  const Command command = hone.subcommand("report", "Write the tuning results as one HTML page",
                                          "hone report -o report.html");
  const auto flags = std::make_shared<Flags>();
  command.option("MODEL", "FILE", flags->options.models, "Show only the models of these names");
  command.option("-o,--output", "FILE", flags->output, "The .html file to write").required();
  add_database_flag(command, flags->options.database);
  add_tracker_flags(command, flags->options.fleet);
  add_priority_flag(command, flags->options.fleet);
  command.plugin_option();
  add_json_flag(command, flags->json);
  command.action([flags] {
    const size_t models = write_report(flags->output, flags->options);
    if (flags->json) print_json({{"file", flags->output.string()}, {"models", models}});
    fmt::print(stderr, "Wrote {}\n", flags->output.string());
    return done;
  });
}

}  // namespace hone::cli
