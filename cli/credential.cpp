#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <sstream>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "cli/terminal/table.h"
#include "runtime/base/error.h"
#include "session/remote/pools.h"

namespace hone::cli {
namespace {

struct CredentialFlags {
  FleetRequest fleet;
  std::string name;
  std::vector<std::string> keys;
  std::filesystem::path output;
  bool json = false;
};

std::vector<rpc::Grant> grants_at(rpc::Client& client) {
  return client.ask({.topic = rpc::Topic::grants}).grants;
}

std::string issue_time(const rpc::Grant& grant) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(grant.issued_at));
}

Json json_of(const rpc::Grant& grant) {
  return {{"name", grant.name}, {"keys", grant.keys}, {"issued_at", issue_time(grant)}};
}

int issue(const CredentialFlags& flags) {
  rpc::require_board_name(flags.name);
  const std::unique_ptr<rpc::Client> client = connect(flags.fleet);
  const rpc::Token credential =
      rpc::Token::read(rpc::token_path(flags.fleet.token_file)).new_credential(flags.name);
  const rpc::Grant grant{.name = flags.name,
                         .keys = flags.keys,
                         .public_key = rpc::to_hex(credential.own_keys().open),
                         .issued_at = std::time(nullptr)};
  // The file comes first, since a grant whose secret is lost would only hold the name.
  const std::filesystem::path file =
      flags.output.empty() ? std::filesystem::path(flags.name + ".credential") : flags.output;
  if (!credential.write_new(file))
    throw InputError("{} exists; delete it, or name another file with -o", file.string());
  try {
    client->ask({.topic = rpc::Topic::grant, .grants = {grant}});
  } catch (const Error&) {
    std::filesystem::remove(file);
    throw;
  }
  if (flags.json) {
    Json json = json_of(grant);
    json["file"] = file.string();
    print_json(json);
    return done;
  }
  fmt::print(
      "Wrote {0}. To add the board:\n"
      "  ssh {1} mkdir -p .config/hone\n"
      "  scp -p {0} {1}:.config/hone/token\n"
      "  ssh {1} hone runner --tracker {2} --key {3}\n",
      (std::ostringstream() << file).str(), flags.name, flags.fleet.tracker,
      printable(flags.keys.front()));
  return done;
}

int revoke_one(const CredentialFlags& flags) {
  const std::unique_ptr<rpc::Client> client = connect(flags.fleet);
  const std::vector<rpc::Grant> grants = grants_at(*client);
  const auto grant = std::ranges::find(grants, flags.name, &rpc::Grant::name);
  if (grant == grants.end()) {
    throw InputError("the tracker has no credential named {}; see `hone credential list`",
                     printable(flags.name));
  }
  client->ask({.topic = rpc::Topic::revoke, .text = grant->public_key});
  if (flags.json) {
    print_json(json_of(*grant));
  } else {
    fmt::print("Revoked the credential of {}\n", grant->name);
  }
  return done;
}

int list_all(const CredentialFlags& flags) {
  const std::unique_ptr<rpc::Client> client = connect(flags.fleet);
  std::map<std::string, int> runners;
  for (const rpc::DeviceStatus& status : client->ask({}).devices) {
    if (status.state < rpc::DeviceState::lost) ++runners[status.credential];
  }
  Json credentials = Json::array();
  Table table{{"name", "keys", "issued", "runners"}};
  for (const rpc::Grant& grant : grants_at(*client)) {
    credentials.emplace_back(json_of(grant))["runners"] = runners[grant.name];
    table.push_back({grant.name, fmt::format("{}", fmt::join(grant.keys, ", ")), issue_time(grant),
                     std::to_string(runners[grant.name])});
  }
  if (flags.json) {
    print_json({{"credentials", credentials}});
  } else {
    print_table(table);
  }
  return done;
}

}  // namespace

void add_credential(Command hone) {
  const std::string example = "hone credential add pi-3 --key pi5 --tracker lab:7463";
  const Command parent = hone.subcommand(
      "credential", "Give a board a secret of its own that only serves jobs, or revoke one",
      example);
  const auto flags = std::make_shared<CredentialFlags>();
  const auto finish = [&](Command command, int (*action)(const CredentialFlags&)) {
    command.option("--tracker", "HOST:PORT", flags->fleet.tracker, "The fleet's tracker")
        .from_environment("HONE_TRACKER");
    add_token_flag(command, flags->fleet.token_file);
    add_json_flag(command, flags->json);
    command.action([flags, action] { return action(*flags); });
  };

  const Command adding = parent.subcommand("add", "Make a board's credential", example);
  adding.option("NAME", "", flags->name, "The board's name").required();
  adding.option("--key", "KEY", flags->keys, "A pool that it may serve; repeat it for more")
      .required();
  adding.option("-o,--output", "FILE", flags->output, "By default, NAME.credential");
  finish(adding, issue);

  const Command revoking = parent.subcommand("revoke", "Shut a board out, from this moment",
                                             "hone credential revoke pi-3 --tracker lab:7463");
  revoking.option("NAME", "", flags->name, "The board's name").required();
  finish(revoking, revoke_one);

  finish(parent.subcommand("list", "List the credentials that the tracker admits",
                           "hone credential list --tracker lab:7463"),
         list_all);
  parent.action([]() -> int {
    throw InputError("say what to do, as in `hone credential list`; see `hone credential --help`");
  });
}

}  // namespace hone::cli
