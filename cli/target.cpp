#include <fmt/format.h>

#include <memory>
#include <optional>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "cli/roofline.h"
#include "compiler/backends/cpu/space/prices.h"
#include "runtime/target/json.h"
#include "session/prices/prices.h"

namespace hone::cli {
namespace {

struct Flags {
  TargetRequest target;
  bool measure = false;
  bool measure_prices = false;
  bool json = false;
};

void print_cpu(const Target& target) {
  fmt::print("features  {}\n", fmt::join(target.features, " "));
  fmt::print("vectors   {} registers of {} bits\n", target.vector_registers(),
             8 * target.vector_bytes());
  fmt::print("caches    L1 {} KiB, L2 {} KiB, L3 {} KiB\n", target.l1_bytes >> 10,
             target.l2_bytes >> 10, target.l3_bytes >> 10);
  fmt::print("prices    {}\n", !target.prices.empty()  ? "measured"
                               : is_known_core(target) ? "built in"
                                                       : "guessed");
  for (const auto& [name, price] : name_prices(prices_of(target)))
    fmt::print("          {:28} {:.3g}\n", name, price);
}

void print_gpu(const Target& target) {
  const Gpu& gpu = *target.gpu;
  fmt::print("host      {}\n", target.triple);
  if (gpu.ptx > 0) fmt::print("driver    PTX up to {}.{}\n", gpu.ptx / 10, gpu.ptx % 10);
  fmt::print("blocks    up to {} threads and {} KiB of shared memory\n", gpu.block_threads,
             gpu.shared_bytes >> 10);
  fmt::print("caches    L2 {} KiB\n", target.l2_bytes >> 10);
  const auto word = [](bool has) { return has ? "yes" : "no"; };
  fmt::print("subgroups {} threads\n", gpu.warp);
  fmt::print("f64       {}\n", word(gpu.has_f64));
  if (gpu.bindings == 0) return;
  fmt::print("i64       {}\n", word(gpu.has_i64));
  fmt::print("storage   8 bits {}, 16 bits {}, in up to {} buffers\n", word(gpu.has_8_bit_storage),
             word(gpu.has_16_bit_storage), gpu.bindings);
  fmt::print("NaNs      {}\n", gpu.has_float_controls ? "kept" : "up to the driver");
}

int show_target(const Flags& flags) {
  const Target named = resolve_target(flags.target);
  const Target target = flags.measure_prices ? with_fresh_prices(named, flags.target)
                                             : with_prices(named, flags.target);
  const auto roofline =
      flags.measure ? std::optional(measure_roofline(target, flags.target.fleet)) : std::nullopt;
  if (flags.json) {
    Json document = Json::parse(to_json(target));
    if (roofline) document["roofline"] = roofline_json(*roofline);
    print_json(document);
    return done;
  }
  fmt::print("{}\n", describe(target));
  target.gpu ? print_gpu(target) : print_cpu(target);
  if (roofline) fmt::print("measured  {}\n", roofline_text(*roofline));
  return done;
}

}  // namespace

void add_target(Command hone) {
  const Command command = hone.subcommand("target", "Describe this machine, or another target",
                                          "hone target --json > laptop.json");
  const auto flags = std::make_shared<Flags>();
  add_target_flags(command, flags->target);
  command.flag("--measure", flags->measure, "Also measure the peak arithmetic and bandwidth");
  command.flag("--measure-prices", flags->measure_prices,
               "Measure afresh the prices that a CPU's default schedules are chosen by");
  add_json_flag(command, flags->json);
  command.action([flags] { return show_target(*flags); });
}

}  // namespace hone::cli
