#include "session/regions/mix_tuning.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "session/planning/mixes.h"
#include "session/regions/gains.h"
#include "session/regions/mix_search.h"

namespace hone {

MixTuning::MixTuning(VariantBench& bench, Database& database, const std::string& name,
                     PortableModule reference, std::vector<ErrorMeter::Tensors> samples,
                     bool afresh, const std::stop_token& stop)
    : bench_(bench),
      database_(database),
      options_(bench.variants().options()),
      reference_(std::move(reference)),
      meter_(std::move(samples),
             [&](const auto& inputs) { return bench.run(reference_, inputs, stop); }) {
  const Variants& variants = bench.variants();
  const double budget = options_.max_error.value();
  const std::optional<StoredMixes> earlier = mixes_in(database, variants.mixes_key());
  const Mix* mix = earlier ? fastest_within(*earlier, budget, options_.precision) : nullptr;
  // Another version of Hone may give a mix other kernels. Nothing that it measured then holds.
  if (!afresh && earlier && mix != nullptr && earlier->samples == meter_.hash() &&
      mix->kernels == hash_of_kernels(variants.prepare(mix->chosen))) {
    stored_ = *earlier;
  } else {
    const Chosen wide = regions_in(database, variants.regions_key()).chosen;
    stored_ = {.model = name,
               .target = variants.usual().target,
               .samples = meter_.hash(),
               .mixes = {{wide, hash_of_kernels(variants.prepare(wide))}}};
  }
  stored_.budget = budget;
  stored_.precision = to_string(options_.precision);
}

void MixTuning::save() const { store(database_, bench_.variants().mixes_key(), stored_); }

void MixTuning::search(Clock::time_point closing, const std::stop_token& stop,
                       const std::function<void()>& on_progress) try {
  if (stored_.has_searched(stored_.budget, stored_.precision)) return;
  const Chosen wide = stored_.mixes[0].chosen;
  on_progress();
  if (stored_.layers.empty())
    stored_.layers = measure_gains(bench_, wide, AllowedPrecision::full, stop);
  std::vector<NarrowLayer> layers = stored_.layers;
  for (NarrowLayer& layer : layers)
    std::erase_if(layer.gains, [&](auto& gain) { return !allows(options_.precision, gain.first); });

  MixSearch search(std::move(layers), stored_.budget / meter_.margin());
  while (const std::optional<MixSearch::Probe> probe = search.next(Clock::now() >= closing)) {
    Chosen chosen = wide;
    chosen.insert(probe->mix.begin(), probe->mix.end());
    if (const auto known = std::ranges::find(stored_.mixes, chosen, &Mix::chosen);
        known != stored_.mixes.end()) {
      search.tell(*probe, known->least_budget / meter_.margin());
      continue;
    }
    on_progress();
    const auto [model, module] = bench_.build(chosen, stop);
    const double error = error_of(module, stop);
    search.tell(*probe, error);
    if (!probe->is_candidate || !std::isfinite(error)) continue;
    add({chosen, hash_of_kernels(model), error, error * meter_.margin(),
         bench_.speedup(module, reference_, stop)});
  }
  if (Clock::now() < closing) stored_.finish_search();
} catch (const Error&) {
  if (!stop.stop_requested()) throw;
}

void MixTuning::add_tuned(const Model& model, const PortableModule& module, double gain) {
  // It cannot be stopped, since compiling uses these schedules already.
  const double error = std::min(error_of(module, {}), std::numeric_limits<double>::max() / 4);
  const Mix before = chosen();
  // Other schedules round otherwise, much as other inputs do, so they may use half of the margin.
  const bool is_wide = std::ranges::none_of(stored_.layers, [&](const NarrowLayer& layer) {
    return before.chosen.contains(layer.region);
  });
  const double least =
      is_wide ? 0 : std::max(before.least_budget, error * std::sqrt(meter_.margin()));
  add({model.decisions.chosen, hash_of_kernels(model), error, least,
       before.speedup * std::max(gain, 1.0)});
}

const Mix& MixTuning::chosen() const {
  const Mix* mix = fastest_within(stored_, stored_.budget, options_.precision);
  HONE_CHECK(mix != nullptr);
  return *mix;
}

double MixTuning::error_of(const PortableModule& module, const std::stop_token& stop) const {
  return meter_.error_of([&](const auto& inputs) { return bench_.run(module, inputs, stop); });
}

void MixTuning::add(Mix mix) {
  const auto same = std::ranges::find(stored_.mixes, mix.chosen, &Mix::chosen);
  (same == stored_.mixes.end() ? stored_.mixes.emplace_back() : *same) = std::move(mix);
  save();
}

}  // namespace hone
