#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <string>

#include "session/regions/error_meter.h"
#include "session/regions/variant_bench.h"

namespace hone {

/// Measures mixes of precisions for `--max-error`, and stores each as it goes.
class MixTuning {
 public:
  using Clock = std::chrono::steady_clock;

  /// `reference` is the model in `f32`. Mixes that are stored for other samples are dropped, as all
  /// are with `afresh`.
  MixTuning(VariantBench& bench, Database& database, const std::string& name,
            PortableModule reference, std::vector<ErrorMeter::Tensors> samples, bool afresh,
            const std::stop_token& stop);

  /// Searches, unless a search with these flags has run to its end. From `closing` on, it only
  /// checks its best guess. Once `stop` is requested, it returns with what it has.
  void search(Clock::time_point closing, const std::stop_token& stop,
              const std::function<void()>& on_progress);

  /// Until this call or the first new mix, what was stored before stays.
  void save() const;

  /// Stores the tuned form of the chosen mix, which is `gain` times as fast as that was.
  void add_tuned(const Model& model, const PortableModule& module, double gain);

  const StoredMixes& stored() const { return stored_; }
  /// The fastest within the budget. There is always one, since `f32` is among them.
  const Mix& chosen() const;

 private:
  double error_of(const PortableModule& module, const std::stop_token& stop) const;
  void add(Mix mix);

  VariantBench& bench_;
  Database& database_;
  const CompileOptions& options_;
  PortableModule reference_;
  ErrorMeter meter_;
  StoredMixes stored_;
};

}  // namespace hone
