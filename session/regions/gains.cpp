#include "session/regions/gains.h"

#include <algorithm>
#include <map>

#include "compiler/graph/sources.h"
#include "compiler/graph/walk.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/narrow_floats.h"
#include "runtime/base/measurement.h"
#include "session/planning/mixes.h"

namespace hone {
namespace {

/// Of a layer's own time. A smaller gain may be noise, and is not worth any error.
constexpr double least_gain = 0.03;

/// A region of precision, and the nodes of the model that its product came from.
struct Product {
  Region region;
  SourceNodes sources;

  bool is_in(const SourceNodes& call) const {
    return std::ranges::find_first_of(call, sources) != call.end();
  }
};

/// In the order of the kernels that compute them.
std::vector<Product> products_of(const Program& source, const Model& model) {
  const Program inlined = inline_calls(source);
  std::vector<Product> products;
  for (const Region& region : model.regions) {
    if (region.kind != Region::Kind::precision) continue;
    Product& product = products.emplace_back(Product{region});
    std::string value = region.name;
    if (value.ends_with(stored_suffix)) value.resize(value.size() - stored_suffix.size());
    for (const Function& function : inlined.functions) {
      const std::string scope = function.name == "main" ? "" : function.name + "/";
      if (product.sources.empty() && value.starts_with(scope))
        product.sources = sources_of(function, value.substr(scope.size()));
    }
  }
  std::ranges::stable_sort(products, {}, [&](const Product& product) {
    return std::ranges::find_if(model.kernels, [&](const ModelKernel& kernel) {
      return std::ranges::any_of(kernel.sources, [&](auto& call) { return product.is_in(call); });
    });
  });
  return products;
}

/// The part of the turn of each product in `numbers`. Calls of one kernel get equal parts, and so
/// do those products in one call.
std::vector<double> times_of(const std::vector<Product>& products,
                             const std::vector<size_t>& numbers, const Model& model,
                             const VariantBench::Turn& turn) {
  std::vector<double> times(products.size());
  for (const ModelKernel& kernel : model.kernels) {
    if (!turn.contains(kernel.text)) continue;
    for (const SourceNodes& call : kernel.sources) {
      std::vector<size_t> inside;
      for (const size_t i : numbers) {
        if (products[i].is_in(call)) inside.push_back(i);
      }
      const auto parts = static_cast<double>(kernel.sources.size() * inside.size());
      for (const size_t i : inside) times[i] += turn.at(kernel.text) / parts;
    }
  }
  return times;
}

}  // namespace

std::vector<NarrowLayer> measure_gains(VariantBench& bench, Chosen chosen, AllowedPrecision allowed,
                                       const std::stop_token& stop) {
  const Variants& variants = bench.variants();
  const std::vector<Product> products = products_of(variants.program(), variants.usual());
  std::vector<NarrowLayer> layers;
  std::map<std::string, std::vector<size_t>> takers;
  for (const auto& [region, sources] : products) {
    for (const std::string& alternative : std::span(region.alternatives).subspan(1)) {
      if (allows(allowed, alternative)) takers[alternative].push_back(layers.size());
    }
    layers.push_back(
        {key_of(region), sources.empty() ? region.name : sources[0].op + " " + sources[0].name});
    chosen[key_of(region)] = region.alternatives[0];
  }
  if (takers.empty()) return {};
  const VariantBench::Build wide = bench.build(chosen, stop);
  for (const auto& [alternative, numbers] : takers) {
    Chosen changed = chosen;
    for (const size_t i : numbers) changed[layers[i].region] = alternative;
    const VariantBench::Build narrow = bench.build(changed, stop);
    std::vector<std::vector<double>> shares(layers.size());
    std::vector<std::vector<double>> gains(layers.size());
    for (const auto& [first, second] : bench.profile(wide, narrow, stop)) {
      const std::vector<double> before = times_of(products, numbers, wide.model, first);
      const std::vector<double> after = times_of(products, numbers, narrow.model, second);
      for (const size_t i : numbers) {
        shares[i].push_back(before[i]);
        gains[i].push_back(before[i] - after[i]);
      }
    }
    for (const size_t i : numbers) {
      if (median(gains[i]) > least_gain * median(shares[i]))
        layers[i].gains[alternative] = median(gains[i]);
    }
  }
  std::erase_if(layers, [](const NarrowLayer& layer) { return layer.gains.empty(); });
  return layers;
}

}  // namespace hone
