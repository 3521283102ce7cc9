#pragma once

#include <cstdint>
#include <filesystem>

#include "runtime/base/bytes.h"
#include "runtime/vm/bytecode.h"

/// The `.hmod` format, which docs/internals/runtime.md describes.
namespace hone::vm {

/// Goes up when an older runtime could not run what is written.
inline constexpr uint32_t module_format_version = 2;

/// Lets go of each weight as it is copied.
Bytes write_module(Executable executable);

bool starts_as_module(const Bytes& bytes);

/// Reads a module for any target. Its weights are views of `bytes`. Throws `InputError`.
Executable read_module(const Bytes& bytes);
/// The same, but errors name the file that the bytes are from.
Executable read_module(const Bytes& bytes, const std::filesystem::path& path);

}  // namespace hone::vm
