#include "compiler/module/build_module.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/sizes.h"
#include "compiler/module/emit_bytecode.h"
#include "compiler/module/fallback.h"
#include "compiler/module/kernel_function.h"
#include "compiler/module/parallel.h"
#include "compiler/module/variant_extents.h"
#include "runtime/vm/module_file.h"

namespace hone {
namespace {

vm::Variant use_of(const SizeVariant& variant, const Shape& extents) {
  const auto extents_at = [&](const Dimensions& sizes) {
    return evaluate_shape(extents, {sizes.begin(), sizes.end()});
  };
  vm::Variant use{.extents = extents_at(variant.sizes), .is_exact = variant.is_exact};
  if (!variant.most.empty()) {
    use.least_extents = extents_at(variant.least);
    use.most_extents = extents_at(variant.most);
  }
  return use;
}

/// Compiles every variant of every kernel, and gives `build` their code.
CompiledKernels compile_kernels(const Program& program, const ScheduleLookup& lookup,
                                const LoopPass& pass, const FallbackObserver& on_fallback,
                                const std::string& prefix, Build& build) {
  vm::Executable& executable = build.executable;
  CompiledKernels kernels{.distinct = find_distinct_kernels(program, executable.target)};
  const std::vector<DistinctKernel>& distinct = kernels.distinct.kernels;
  std::vector<std::vector<vm::KernelCode>> descriptions(distinct.size());
  std::vector<std::string> crashes(distinct.size());
  kernels.variants.resize(distinct.size());
  kernels.extents.resize(distinct.size());
  for_each_in_parallel(distinct.size(), [&](size_t i) {
    const Kernel& kernel = distinct[i].kernel;
    const auto compile = [&](const SizeVariant& variant, size_t slot) {
      vm::KernelCode code{
          .name = distinct[i].name,
          .symbol = prefix + symbol_of(fmt::format("{}_{}", i, descriptions[i].size())),
          .source = distinct[i].text};
      for (const std::string& size : sizes_of(kernel)) {
        if (!variant.sizes.empty()) code.tuned_sizes.push_back(variant.sizes.at(size));
      }
      CompiledKernel& compiled =
          kernels.variants[i].emplace_back(CompiledVariant{.slot = slot}).compiled;
      const auto compile_as = [&](const Schedule& schedule) {
        code.schedule = to_text(schedule);
        compiled = compile_kernel(kernel, schedule, executable.target, code.symbol, pass,
                                  distinct[i].slots[slot]);
      };
      const Bindings sizes(variant.sizes.begin(), variant.sizes.end());
      try {
        if (auto crash =
                with_fallback(kernel, executable.target, variant.schedule, sizes, compile_as))
          crashes[i] = *crash;
      } catch (const InputError& error) {
        throw InputError("cannot compile the kernel {}: {}", code.name, error.what());
      }
      code.gpu = std::move(compiled.gpu);
      code.offloaded = std::move(compiled.offloaded);
      descriptions[i].push_back(std::move(code));
    };
    const std::vector<SizeVariant> variants = lookup(kernel);
    if (variants.size() > 1) kernels.extents[i] = variant_extents(kernel);
    std::vector<CompiledVariant>& made = kernels.variants[i];
    for (const SizeVariant& variant : variants) {
      for (size_t slot = 0; slot < distinct[i].slots.size(); ++slot) {
        const auto is_same = [&](const CompiledVariant& other) {
          return other.slot == slot && other.schedule == variant.schedule;
        };
        if (std::ranges::none_of(made, is_same)) {
          compile(variant, slot);
          made.back().schedule = variant.schedule;
        }
        std::ranges::find_if(made, is_same)->uses.push_back(use_of(variant, kernels.extents[i]));
      }
    }
    HONE_CHECK(!descriptions[i].empty());
    descriptions[i][0].source_nodes = distinct[i].sources;
  });

  for (size_t i = 0; i < distinct.size(); ++i) {
    if (on_fallback && !crashes[i].empty()) on_fallback(i, crashes[i]);
    for (CompiledVariant& variant : kernels.variants[i]) {
      variant.index = static_cast<int32_t>(build.kernels.size());
      CompiledKernel& compiled = variant.compiled;
      build.kernels.push_back({std::move(compiled.object), sizes_of(distinct[i].kernel),
                               compiled.common_scratch_bytes, compiled.thread_scratch_bytes});
    }
    executable.kernels.insert(executable.kernels.end(), descriptions[i].begin(),
                              descriptions[i].end());
  }
  return kernels;
}

}  // namespace

Build build_unlinked(Program program, const Target& target, const ScheduleLookup& lookup,
                     const LoopPass& pass, const FallbackObserver& on_fallback,
                     const std::string& prefix) {
  Build build{{.target = target}};
  WeightTable weights;
  const CompiledKernels kernels =
      compile_kernels(program, lookup, pass, on_fallback, prefix, build);
  for (const Function& function : program.functions) {
    build.executable.functions.push_back(emit_bytecode(function, program, kernels, weights));
  }
  program = {};
  build.executable.weights = std::move(weights).finish();
  return build;
}

Bytes link_module(Build build) {
  std::vector<std::string> objects;
  objects.reserve(build.kernels.size());
  for (Build::Code& code : build.kernels) objects.push_back(std::move(code.object));
  build.executable.image = backend_for(build.executable.target).link(objects);
  return vm::write_module(std::move(build.executable));
}

Bytes build_module(Program program, const Target& target, const ScheduleLookup& lookup,
                   const LoopPass& pass) {
  return link_module(build_unlinked(std::move(program), target, lookup, pass));
}

}  // namespace hone
