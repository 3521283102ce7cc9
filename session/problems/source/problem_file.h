#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "session/problems/source/settings.h"

/// A user's function with parameters to tune, as docs/problems.md describes it.
namespace hone::source {

enum class Language : uint8_t { c, cpp, opencl, cuda };

/// In the formulas here, integer scalars have been replaced by their values. What is left is
/// parameters and symbolic sizes.
struct Argument {
  enum class Role : uint8_t { input, output, inout, scalar };

  std::string name;
  Role role = Role::input;
  TensorType type;
  Expr value;      ///< Of a scalar.
  double low = 0;  ///< Random elements lie from this to `high`.
  double high = 0;
  std::filesystem::path file;      ///< With the elements, in place of random ones.
  std::filesystem::path expected;  ///< With the right result.

  bool is_read() const { return role == Role::input || role == Role::inout; }
  bool is_written() const { return role == Role::output || role == Role::inout; }
};

/// A function that takes the arguments.
struct Entry {
  std::filesystem::path source;
  Language language = Language::c;
  std::string function;
  std::vector<Expr> grid;  ///< These three are for a GPU. The grid counts blocks.
  std::vector<Expr> block;
  Expr shared_bytes = 0;

  bool is_for_gpu() const { return language >= Language::opencl; }
};

struct ProblemFile {
  std::filesystem::path path;    ///< Absolute, as all the others are.
  std::filesystem::path folder;  ///< Where its paths start, and its compiler runs.
  Entry tuned;
  Entry reference;  ///< It is built with each parameter's first value.
  std::vector<Parameter> parameters;
  std::vector<Expr> constraints;
  std::vector<Argument> arguments;
  std::vector<std::string> dimensions;
  std::vector<std::string> flags;  ///< "{NAME}" stands for a parameter's value.
  /// By architecture, or under "" for this machine's.
  std::map<std::string, std::string> compilers;
  std::optional<double> tolerance;
  Expr operations = 0;
  std::chrono::duration<double> timeout{30};

  Setting first_setting() const;
  /// The words of `flags`, with the setting's values in them.
  std::vector<std::string> flags_for(const Setting& setting) const;
  bool has_expected_files() const;
};

/// Throws `InputError`, with the line and the cause.
ProblemFile read_problem(const std::filesystem::path& path);

}  // namespace hone::source
