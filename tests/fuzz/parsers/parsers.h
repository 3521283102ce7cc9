#pragma once

#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone::fuzz {

/// One kind of input that Hone reads.
struct Parser {
  std::string_view name;
  /// Reads any bytes and uses the result as Hone would next. It may throw `Error`; any other
  /// exception, a crash or a hang is a fault.
  void (*read)(std::string_view bytes);
  /// Inputs that it accepts, for mutations to start from.
  std::vector<std::string> (*samples)();
  /// Changes an input in a way that knows its structure, where changing bytes seldom gets far.
  std::string (*mutate)(std::string_view bytes, std::mt19937_64& random) = nullptr;
};

std::span<const Parser> parsers();

// These have files of their own.
std::string mutate_model(std::string_view bytes, std::mt19937_64& random);
void read_frames(std::string_view bytes);
std::vector<std::string> sample_frames();

/// Inputs on which the parser once failed: the files of findings/ with its name as their extension.
std::vector<std::string> findings_of(const Parser& parser);

}  // namespace hone::fuzz
