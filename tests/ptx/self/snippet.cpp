#include "tests/ptx/self/snippet.h"

#include "tests/ptx/machine/launch.h"
#include "tests/ptx/text/parse.h"

namespace ptx {

std::vector<uint32_t> Snippet::run() const {
  const Module module = parse_module(
      header +
      " .address_size 64 .extern .shared .align 1024 .b8 dynamic[];"
      ".entry k(.param .u64 pointer, .param .align 64 .b8 encoded[128]) {"
      ".reg .pred p, q; .reg .b16 h<4>; .reg .b32 t, tile, slot, r<64>;"
      ".reg .b64 memory, mine, map, d<4>;"
      "mov.u32 t, %tid.x; ld.param.u64 memory, [pointer]; mad.wide.u32 mine, t, 4, memory;"
      "mov.u32 tile, dynamic; mad.lo.u32 slot, t, 4, tile;" +
      (map.rank == 0 ? "" : "mov.b64 map, encoded; cvta.param.u64 map, map;") + body + "}");
  std::vector<uint32_t> words = memory;
  const auto start = reinterpret_cast<uint64_t>(words.data());
  TensorMap placed = map;
  placed.address += start;
  const std::array<const void*, 2> values{&start, &placed};
  const Entry& entry = module.entries[0];
  ptx::run(entry,
           {.threads = {threads, 1, 1},
            .dynamic_shared_bytes = 32 << 10,
            .parameters = pack_parameters(entry, values.data())},
           {{start, sizeof(uint32_t) * words.size()}});
  return words;
}

std::string Snippet::fault() const {
  try {
    run();
    return "";
  } catch (const Fault& fault) {
    return fault.what();
  }
}

Snippet Snippet::with(const std::string& from, const std::string& to) const {
  Snippet changed = *this;
  changed.body.replace(body.find(from), from.size(), to);
  return changed;
}

}  // namespace ptx
