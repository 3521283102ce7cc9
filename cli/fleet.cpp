// The commands tracker and runner.
#include <sys/resource.h>

#include <memory>
#include <sstream>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/runner_command.h"
#include "runners/base/this_device.h"
#include "runtime/base/error.h"
#include "session/base/text.h"
#include "session/problems/kinds.h"
#include "session/remote/pools.h"
#include "tracker/tracker.h"
#include "tracker/web/status_site.h"

namespace hone::cli {
namespace {

struct TrackerFlags {
  std::string listen = fmt::format("127.0.0.1:{}", rpc::default_port);
  std::string lease = fmt::format("{}ms", rpc::default_lease.count());
  std::string web;
  std::filesystem::path database;
  std::filesystem::path token_file;
};

void explain_joining(std::string address, const std::filesystem::path& token_file) {
  if (address.starts_with("127.") || address.starts_with("[::1]")) {
    fmt::print(stderr, "Only this machine can connect. For others, use --listen 0.0.0.0{}\n",
               address.substr(address.rfind(':')));
  } else if (address.starts_with("0.0.0.0:") || address.starts_with("[::]")) {
    address = host_name() + address.substr(address.rfind(':'));
  }
  fmt::print(stderr,
             "Whoever has the token can run code on every runner. To add a board:\n"
             "  ssh BOARD mkdir -p .config/hone\n"
             "  scp -p {} BOARD:.config/hone/token\n"
             "  ssh BOARD hone runner --tracker {} --key KEY\n"
             "To give a board a credential of its own instead, see `hone credential --help`.\n",
             (std::ostringstream() << token_file).str(), address);
}

/// On a full disk, what the file holds can still be served.
Database open_to_serve(const std::filesystem::path& file, const DatabaseOptions& options) {
  try {
    return Database::open(file, options);
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    log_line(fmt::format("cannot file results: {}", error.what()));
    return Database::open_read_only(file, options);
  }
}

/// Makes the file if there is none.
rpc::Token fleet_token(const std::filesystem::path& file) {
  if (rpc::Token::random().write_new(file)) log_line("made the token file " + file.string());
  rpc::Token token = rpc::Token::read(file);
  if (!token.board().empty()) {
    throw InputError("{} is the credential of {}, and a tracker needs the fleet's token",
                     file.string(), token.board());
  }
  return token;
}

void announce(const web::HttpServer& server) {
  log_line(fmt::format("the status page is at http://{}/", server.address().text()));
  if (!server.is_on_loopback())
    log_line(
        "the page has no password, so whoever can reach it sees the devices' names and addresses");
}

int serve_tracker(const TrackerFlags& flags) {
  const rpc::Address address = rpc::Address::parse(flags.listen);
  std::optional<web::WebAddress> web_address;
  if (!flags.web.empty()) web_address = web::WebAddress::parse(flags.web);
  const rpc::Duration lease = parse_duration(flags.lease);
  if (lease < std::chrono::seconds(1) || lease > std::chrono::hours(24))
    throw InputError("--lease must be from 1s to 24h");
  const std::stop_token stop = stop_on_interrupt();
  const std::filesystem::path file =
      flags.database.empty() ? default_tracker_database_path() : flags.database;
  Database database = open_to_serve(file, {.stop = stop, .notify = log_line});
  const std::filesystem::path token_file = rpc::token_path(flags.token_file);
  const rpc::Token token = fleet_token(token_file);

  rlimit files{};  // Each peer takes a descriptor.
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  rpc::EventLoop loop;
  // Runners choose the names that it logs.
  const auto log = [](const std::string& text) { log_line(printable(text)); };
  const Tracker tracker(loop, address, token, lease, std::move(database), log,
                        Grants(token_file.string() + ".credentials", token));
  std::optional<web::StatusSite> site;
  if (web_address) {
    site.emplace(loop, *web_address, [&] { return tracker.status(); });
    announce(site->server());
  }
  log_line("listening on " + tracker.address().text);
  log_line(fmt::format("sharing {} with everyone who has the token", file.string()));
  explain_joining(tracker.address().text, token_file);
  loop.run_until(stop);
  return interrupted;
}

}  // namespace

void add_tracker(Command hone) {
  const Command command = hone.subcommand("tracker", "Broker jobs between tuners and runners",
                                          "hone tracker --listen 0.0.0.0:7463");
  const auto flags = std::make_shared<TrackerFlags>();
  command.option("--listen", "HOST:PORT", flags->listen, "By default, " + flags->listen);
  command.option("--web", "[HOST:]PORT", flags->web,
                 "Serve a read-only status page and /metrics; without a HOST, on loopback");
  command.option("--lease", "TIME", flags->lease, "How long a peer may be silent; by default, 10s");
  command.option("--db", "FILE", flags->database,
                 "The database to share; by default, $HONE_DB or tracker.db beside your own");
  add_token_flag(command, flags->token_file);
  command.action([flags] { return serve_tracker(*flags); });
}

void add_runner(Command hone) {
  describe_runner(hone.subcommand("runner", "Serve this machine to a tracker",
                                  "hone runner --tracker lab:7463 --key pi5"),
                  {.builder = build_trial, .compiler = compiler_identity()});
}

}  // namespace hone::cli
