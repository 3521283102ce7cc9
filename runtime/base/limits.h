#pragma once

#include <cstddef>
#include <cstdint>

/// The bounds on input, each far above real use. Past one, input gets an `InputError` that names
/// it. docs/limits.md lists them for users.
namespace hone::limits {

/// Of a file that is read whole into memory. Modules and ONNX's external data are mapped instead.
inline constexpr size_t file_bytes = size_t{2} << 30;
/// Of a schedule, a target or a token.
inline constexpr size_t small_file_bytes = size_t{16} << 20;

inline constexpr size_t rank = 32;
/// Of a stage, the inner ones included. A set of them is a 64-bit word.
inline constexpr size_t stage_axes = 64;
/// Of a tensor, with its empty axes counted as 1. Offsets and their products then fit in 64 bits.
inline constexpr int64_t tensor_bytes = int64_t{1} << 48;

/// Brackets, blocks and ONNX's functions within one another. Parsing recurses.
inline constexpr int nesting = 500;
/// Operations from an expression's top to its deepest leaf, named parts included.
inline constexpr int expression_depth = 2000;
/// Operations in an extent, or in the middle of a chained comparison, when each named part is
/// written out wherever it is used.
inline constexpr int64_t size_operations = 10'000;
/// A program in JSON takes two levels for each of an expression's.
inline constexpr int json_nesting = 2 * (expression_depth + nesting);

/// Of a vector that a kernel's loops spell out.
inline constexpr int64_t vector_bytes = 512;
/// Of a kernel's loops, once they are unrolled.
inline constexpr int64_t loop_statements = 200'000;

/// In a program. Each may call the one before, and the passes recurse along such a chain.
inline constexpr size_t functions = 2000;
/// In an ONNX model, once its functions are inlined.
inline constexpr size_t nodes = 200'000;
/// Calls under way at once in a running module. Frames this deep take some hundreds of megabytes.
inline constexpr size_t call_depth = 200'000;

/// Of the sizes that are given for a model's symbolic dimensions.
inline constexpr size_t size_combinations = 10'000;

inline constexpr int threads = 4096;

/// The jobs that a tracker holds at once, waiting or not.
inline constexpr size_t tracker_jobs = 50'000;

}  // namespace hone::limits
