#include "compiler/backends/plugin/offload.h"

#include <algorithm>
#include <memory>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/plugin/kernel_view.h"
#include "compiler/backends/split_stages.h"
#include "compiler/kernel/check_indices.h"
#include "compiler/kernel/spelling.h"
#include "compiler/kernel/text.h"
#include "compiler/schedule/setting.h"
#include "runtime/devices/plugin/plugin.h"

namespace hone::plugin {
namespace {

struct Offer : hone_choices {
  Offer()
      : hone_choices{
            [](hone_choices* self, const char* name, size_t count, const int64_t* options) {
              static_cast<Offer*>(self)->tunables.push_back({name, {options, options + count}});
            }} {}

  std::vector<Tunable> tunables;
};

struct Artefact : hone_artefact {
  Artefact()
      : hone_artefact{
            .add_stage = [](hone_artefact* self,
                            const char* text) { of(self).stages += fmt::format("  {}\n", text); },
            .add_buffer = [](hone_artefact* self,
                             const char* tensor) { of(self).buffers.emplace_back(tensor); },
            .set_code =
                [](hone_artefact* self, const void* bytes, size_t size) {
                  of(self).code.assign(static_cast<const char*>(bytes), size);
                },
            .set_listing = [](hone_artefact* self, const char* text) { of(self).listing = text; }} {
  }

  static Artefact& of(hone_artefact* self) { return *static_cast<Artefact*>(self); }

  std::string stages;
  std::vector<std::string> buffers;
  std::string code;
  std::string listing;
};

/// A kernel as its plug-in has compiled it.
struct Offloaded {
  Artefact artefact;
  Kernel kernel;  ///< With the plug-in's stages.
  SplitStages split;
};

Kernel with_stages(const Kernel& kernel, const std::string& stages, const Plugin& plugin) try {
  std::string text = to_text(kernel);
  Kernel whole = parse_kernel(text.insert(text.rfind('}'), stages));
  for (Stage& stage : std::span(whole.stages).subspan(kernel.stages.size()))
    stage = check_indices(whole, stage);
  return whole;
} catch (const InputError& error) {
  throw Error("the plug-in {} added a bad stage: {}", plugin.name(), error.what());
}

Offloaded offload(const Kernel& kernel, const Schedule& schedule, const Target& target) {
  const std::optional<Settings> settings = offered_settings(kernel, target);
  if (!settings) throw IllegalSchedule("the plug-in does not run this kernel");
  settings->estimate(schedule);
  const std::vector<int64_t> values = values_in(schedule, settings->tunables);
  const Accelerator& device = target.accelerator.value();
  const Plugin plugin = Plugin::named(device.plugin);
  const KernelView view(kernel, device.model);
  Offloaded result;
  plugin.call("compile a kernel", [&](const hone_plugin& table) {
    return table.compile(view.get(), values.data(), &result.artefact);
  });
  result.kernel = with_stages(kernel, result.artefact.stages, plugin);
  std::set<std::string> wanted(result.artefact.buffers.begin(), result.artefact.buffers.end());
  for (const std::string& output : kernel.outputs) {
    if (wanted.erase(output) == 0)
      throw Error("the plug-in {} takes no buffer for the output {}", device.plugin, output);
  }
  for (const std::string& name : wanted) {
    if (result.kernel.find_input(name) == nullptr && result.kernel.find_stage(name) == nullptr)
      throw Error("the plug-in {} asks for {}, which is no tensor of the kernel", device.plugin,
                  name);
  }
  result.split = split_stages(result.kernel, wanted);
  return result;
}

class Generator final : public CodeGenerator {
 public:
  void check(const Kernel& kernel, const Schedule& schedule, const Target& target) const override {
    offload(kernel, schedule, target);
  }

  void observe_lowering(const Kernel&, const Schedule&, const Target&,
                        const LoopObserver&) const override {}

  std::optional<Kernel> preparation(const Kernel& kernel, const Schedule& schedule,
                                    const Target& target) const override {
    return offload(kernel, schedule, target).split.prepare;
  }

  CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const Target& target,
                         const std::string& symbol, const LoopPass& pass,
                         const std::optional<Slot>& slot) const override {
    // A plug-in knows only dense tensors.
    if (slot)
      return compile_kernel(kernel, usual_schedule(kernel, target), target, symbol, pass, slot);
    const auto [artefact, whole, split] = offload(kernel, schedule, target);
    const auto& [prepare, at_call] = split;
    CompiledKernel compiled;
    if (at_call)
      compiled = compile_kernel(*at_call, usual_schedule(*at_call, target), target, symbol, pass);
    const std::vector<std::string> for_host = std::exchange(compiled.buffers, {});
    compiled.prepare = prepare;
    for (const Input& input : kernel.inputs) {
      if (std::ranges::count(for_host, input.name) +
              std::ranges::count(artefact.buffers, input.name) >
          0)
        compiled.buffers.push_back(input.name);
    }
    if (prepare) std::ranges::copy(prepare->outputs, std::back_inserter(compiled.buffers));
    std::ranges::copy(kernel.outputs, std::back_inserter(compiled.buffers));

    vm::OffloadedCode& code = compiled.offloaded.emplace(vm::OffloadedCode{artefact.code});
    std::vector<std::string> all = compiled.buffers;
    for (const std::string& name : at_call ? at_call->outputs : std::vector<std::string>()) {
      const TensorType type = whole.type_of(name);
      all.push_back(name);
      code.scratch_bytes.push_back(element_count(type.shape)->integer * byte_size(type.dtype));
    }
    const auto number_of = [&](const std::string& name) {
      return static_cast<int32_t>(std::ranges::find(all, name) - all.begin());
    };
    std::ranges::transform(for_host, std::back_inserter(code.host_buffers), number_of);
    std::ranges::transform(artefact.buffers, std::back_inserter(code.device_buffers), number_of);
    return compiled;
  }

  std::string list(const Kernel& kernel, const Schedule& schedule, const Target& target,
                   const std::string&, Listing) const override {
    const Artefact artefact = offload(kernel, schedule, target).artefact;
    return artefact.stages + artefact.listing;
  }
};

}  // namespace

std::optional<Settings> offered_settings(const Kernel& kernel, const Target& target) {
  const Accelerator& device = target.accelerator.value();
  const Plugin plugin = Plugin::named(device.plugin);
  if (kernel.procedure || !sizes_of(kernel).empty()) return std::nullopt;
  const auto view = std::make_shared<const KernelView>(kernel, device.model);
  Offer offer;
  bool is_supported = false;
  plugin.call("look at a kernel", [&](const hone_plugin& table) {
    is_supported = table.offer(view->get(), &offer) != 0;
    return nullptr;
  });
  if (!is_supported) return std::nullopt;
  for (const auto& [name, options] : offer.tunables) {
    if (!is_identifier(name) || options.empty() ||
        std::ranges::count(offer.tunables, name, &Tunable::name) > 1)
      throw Error(
          "the plug-in {} offers a choice '{}' with no option, or with no identifier of its own",
          device.plugin, name);
  }
  const auto estimate = [plugin, view](const std::vector<int64_t>& values) {
    double seconds = -1;
    plugin.call("estimate a setting", [&](const hone_plugin& table) {
      seconds = table.estimate(view->get(), values.data());
      return nullptr;
    });
    return seconds >= 0 ? std::optional(seconds) : std::nullopt;
  };
  return Settings{Schedule::Form::offloaded, std::move(offer.tunables), estimate};
}

const CodeGenerator& generator() {
  static const Generator instance;
  return instance;
}

}  // namespace hone::plugin
