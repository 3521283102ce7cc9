#pragma once

#include <optional>
#include <string>

#include "database/decisions.h"
#include "session/planning/compile_options.h"

namespace hone {

/// A program on a target. It gives a `Model` for any choice of its regions' alternatives.
class Variants {
 public:
  /// Throws `InputError` for options that contradict each other.
  Variants(Program program, const Target& target, CompileOptions options);

  /// It may be called from several threads.
  Model prepare(const Chosen& chosen) const;

  /// With each region's default, under `--precision` unless there is a `max_error`.
  const Model& usual() const { return usual_; }

  /// With what tuning chose, unless that is `usual`. It throws nothing if a `max_error` has no
  /// stored mix, but tells `missing` why.
  std::optional<Model> tuned(const Database& database,
                             const std::function<void(const std::string&)>& missing = {}) const;

  const Program& program() const { return program_; }
  const CompileOptions& options() const { return options_; }

  /// Models that differ only in their weights share their regions, but not their mixes.
  const std::string& regions_key() const { return regions_key_; }
  const std::string& mixes_key() const { return mixes_key_; }  ///< Only with a `max_error`.

 private:
  Program program_;
  CompileOptions options_;
  Model usual_;
  std::string regions_key_;
  std::string mixes_key_;
};

/// What `Mix::kernels` holds.
std::string hash_of_kernels(const Model& model);

}  // namespace hone
