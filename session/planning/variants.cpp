#include "session/planning/variants.h"

#include <cmath>
#include <utility>

#include "compiler/graph/text.h"
#include "runtime/base/hash.h"
#include "session/model/instructions.h"
#include "session/planning/mixes.h"
#include "session/planning/verdict.h"

namespace hone {
namespace {

void require_sensible_budget(const CompileOptions& options) {
  if (!options.max_error) return;
  if (!std::isfinite(*options.max_error) || *options.max_error <= 0)
    throw InputError("--max-error must be a number above 0, not {}", *options.max_error);
  if (options.precision == AllowedPrecision::tf32)
    throw InputError("--max-error measures no mix with tf32; leave one of the two flags out");
}

}  // namespace

Variants::Variants(Program program, const Target& target, CompileOptions options)
    : program_(std::move(program)), options_(std::move(options)), usual_{.target = target} {
  require_sensible_budget(options_);
  if (!options_.max_error) usual_.decisions.precision = options_.precision;
  usual_ = prepare({});
  regions_key_ = verdict_key(
      target, fmt::format("{} {} {}", to_string(usual_.decisions.precision),
                          options_.accuracy == Accuracy::reorders, Verdict::kernels_of(usual_)));
  if (!usual_.regions.empty()) usual_.decision_parts.insert(part_of_regions(regions_key_));
  if (!options_.max_error) return;
  mixes_key_ = verdict_key(target, regions_key_ + text_with_weights(program_));
  usual_.decision_parts.insert(part_of_mixes(mixes_key_));
}

Model Variants::prepare(const Chosen& chosen) const {
  Model model = prepare_model(program_, usual_.target, {chosen, usual_.decisions.precision});
  model.accuracy = options_.accuracy;
  model.decision_parts = usual_.decision_parts;
  model.warn = options_.target.fleet.notify;
  allow_tf32(model);
  return model;
}

std::optional<Model> Variants::tuned(const Database& database,
                                     const std::function<void(const std::string&)>& missing) const {
  if (options_.max_error) {
    const std::optional<StoredMixes> stored = mixes_in(database, mixes_key_);
    const Mix* mix =
        stored ? fastest_within(*stored, *options_.max_error, options_.precision) : nullptr;
    if (missing && stored && mix == &stored->mixes.front() &&
        !stored->has_searched(stored->budget, stored->precision))
      missing("time ran out in the search for a mix of precisions");
    if (mix != nullptr) {
      Model model = prepare(mix->chosen);
      if (hash_of_kernels(model) == mix->kernels) return model;
      if (missing) missing("its stored mix was measured on other kernels than it has now");
    } else if (missing && !stored) {
      missing("no mix of precisions has been measured for these weights on this target");
    }
  }
  const Chosen chosen = regions_in(database, regions_key_).chosen;
  return chosen.empty() ? std::nullopt : std::optional(prepare(chosen));
}

std::string hash_of_kernels(const Model& model) {
  return to_string(content_hash(Verdict::kernels_of(model)));
}

}  // namespace hone
