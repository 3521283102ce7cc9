#include "compiler/emit/library/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "compiler/kernel/rename.h"
#include "compiler/kernel/spelling.h"

namespace hone::library {
namespace {

constexpr std::string_view pattern = R"({mark} for {target}.
 * Link its archive and libm. The CPU must have: {features}. */
#ifndef {NAME}_HONE_H
#define {NAME}_HONE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

enum {{
  {NAME}_OK = 0,
  {NAME}_INDEX_OUT_OF_RANGE = 1, /* One that was read from a tensor. */
  {NAME}_BAD_SIZE = 2,           /* Past its bound, or unfit for the model. */
  {NAME}_OUT_OF_MEMORY = 3
}};

/* Enough for any sizes within the bounds. */
#define {NAME}_ARENA_BYTES(threads) ((size_t){common} + (size_t){each} * (size_t)(threads))
{limits}
typedef void (*{name}_task)(void* job, int64_t index, int thread);

/* Zeros give a call on the caller's thread, in memory from malloc. */
typedef struct {name}_options {{
  /* At any address. A call leaves nothing in it, and calls at one time need one each. */
  void* arena;
  /* Calls task(job, index, thread) for each index below count, in any order, and waits. `thread` is
   * below `threads`, and no two tasks that run at one time have the same. */
  void (*parallel_for)(void* pool, {name}_task task, void* job, int64_t count);
  void* pool;
  int threads; /* Counts only with `parallel_for`. The code is tuned for {threads}. */
}} {name}_options;

/* `options` may be null. Tensors are dense and row-major, and outputs overlap no other.
 *
{shapes} */
int {name}_run({parameters});

#ifdef __cplusplus
}}
#endif

#endif
)";

std::string upper(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

std::string c_type(DType dtype) {
  if (dtype == DType::f32) return "float";
  if (dtype == DType::f64) return "double";
  const bool is_signed = is_integer(dtype) && !is_unsigned(dtype);
  return fmt::format("{}int{}_t", is_signed ? "" : "u", 8 * byte_size(dtype));
}

}  // namespace

std::string emit_header(const Driver& driver, const Target& target, const std::string& name) {
  NameSupply macros;
  const auto fresh = [&](const std::string& kind, const std::string& text) {
    std::string wanted = c_name(text);
    if (wanted != kind && !wanted.starts_with(kind + "_")) wanted = c_name(kind + "_" + wanted);
    return wanted + macros.fresh(upper(wanted)).substr(wanted.size());
  };
  std::vector<std::string> parameters{fmt::format("const {}_options* options", name)};
  std::string limits;
  std::string shapes;
  vm::SizeTable sizes = driver.sizes;
  for (size_t i = 0; i < driver.bounds.size(); ++i) {
    const std::string& size = sizes.variables[i] = fresh("size", sizes.variables[i]);
    parameters.push_back("int64_t " + size);
    limits += fmt::format("#define {}_MAX {}\n", upper(name + "_" + size), driver.bounds[i]);
  }
  const auto add = [&](const Argument& tensor, const std::string& kind) {
    const std::string own = fresh(kind, tensor.name);
    parameters.push_back(
        fmt::format("{}{}* {}", kind == "input" ? "const " : "", c_type(tensor.type.dtype), own));
    limits +=
        fmt::format("#define {}_ELEMENTS {}\n", upper(name + "_" + own), tensor.most_elements);
    shapes += fmt::format(" *   {}: {}{}\n", own, sizes.to_text(tensor.type),
                          tensor.default_weight ? ", or null for its default" : "");
  };
  for (const Argument& input : driver.inputs) add(input, "input");
  for (const Argument& output : driver.outputs) add(output, "output");
  return fmt::format(
      pattern, fmt::arg("mark", header_mark), fmt::arg("name", name), fmt::arg("NAME", upper(name)),
      fmt::arg("target", target.is_x86() ? "x86-64" : "AArch64"),
      fmt::arg("features", fmt::join(target.features, " ")), fmt::arg("threads", target.threads),
      fmt::arg("common", driver.common_bytes()), fmt::arg("each", driver.thread_bytes),
      fmt::arg("limits", limits), fmt::arg("shapes", shapes),
      fmt::arg("parameters", fmt::join(parameters, ",\n    ")));
}

}  // namespace hone::library
