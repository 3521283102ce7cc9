#include "session/problems/source/type_checks.h"

#include <fmt/format.h>

#include <array>

#include "runtime/base/error.h"
#include "runtime/devices/opencl/opencl.h"

namespace hone::source {
namespace {

struct Spellings {
  DType dtype;
  std::vector<std::string_view> vectors;  ///< A number after one of these makes a vector's name.
  std::vector<std::string_view> in_cuda;
};

const std::array<Spellings, 8> spellings{{
    {DType::i8, {"char", "uchar"}, {"bool", "char", "signed char", "unsigned char"}},
    {DType::i16, {"short", "ushort"}, {"short", "unsigned short"}},
    {DType::i32, {"int", "uint"}, {"int", "unsigned"}},
    {DType::i64, {"long", "ulong"}, {"long", "unsigned long", "long long", "unsigned long long"}},
    {DType::f16, {}, {"struct __half", "struct __half2"}},
    {DType::bf16, {}, {"struct __nv_bfloat16", "struct __nv_bfloat162"}},
    {DType::f32, {"float"}, {"float"}},
    {DType::f64, {"double"}, {"double"}},
}};

/// `hone_takes` gives the number of the `DType` behind a kernel's parameter, or -1.
constexpr std::string_view cuda_templates = R"(
__device__ constexpr int hone_element(const volatile void*) { return -1; }
template <class T, int N> __device__ constexpr int hone_element(T (*)[N]) { return hone_element((T*)0); }
template <class T> __device__ constexpr int hone_element(T**) { return hone_element((T*)0); }
template <class... T> __device__ constexpr int hone_takes(void (*)(T...), int number) {
  const int elements[] = {hone_element((T*)0)..., -1};
  return number < (int)sizeof...(T) ? elements[number] : -1;
}
#line 1 "the problem file's types"
)";

bool is_misread(DType given, DType taken) {
  if (byte_size(given) != byte_size(taken)) return true;
  return is_float(taken) ? given != taken : is_float(given) && !is_half(given);
}

std::string complaint(const Argument& argument, DType taken) {
  return fmt::format("{} is {} in the problem file, but the function takes {}", argument.name,
                     to_string(argument.type.dtype),
                     is_float(taken) ? std::string(to_string(taken))
                                     : fmt::format("integers of {} bits", 8 * byte_size(taken)));
}

}  // namespace

void require_types(const std::vector<Argument>& arguments,
                   const std::vector<std::optional<DType>>& taken) {
  for (size_t i = 0; i < std::min(arguments.size(), taken.size()); ++i) {
    const std::optional<DType>& type = taken[i];
    // The call converts a scalar.
    if (type && arguments[i].role != Argument::Role::scalar &&
        is_misread(arguments[i].type.dtype, *type))
      throw InputError("{}", complaint(arguments[i], *type));
  }
}

std::string opencl_type_checks(const std::vector<Argument>& arguments) {
  std::string code = "\n#line 1 \"the problem file's types\"\n";
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string taken = fmt::format("{}{}", gpu::opencl_type_macro, i);
    code += fmt::format("#if defined(__clang__) && defined({})\n", taken);
    for (const auto& [dtype, vectors, in_cuda] : spellings) {
      if (!is_misread(arguments[i].type.dtype, dtype) || dtype == DType::bf16) continue;
      std::vector<std::string> tests;
      const auto exclude = [&](std::string_view type, std::string_view lanes) {
        tests.push_back(fmt::format("!__builtin_types_compatible_p({}, {}{})", taken, type, lanes));
      };
      if (dtype == DType::f16) exclude("half", "");
      for (const std::string_view type : vectors) {
        for (const char* lanes : {"", "2", "3", "4", "8", "16"}) exclude(type, lanes);
      }
      code += fmt::format("#if {}\n_Static_assert({},\n\"{}\");\n#endif\n",
                          dtype == DType::f64 ? "defined(cl_khr_fp64)" : "1",
                          fmt::join(tests, " &&\n"), complaint(arguments[i], dtype));
    }
    code += "#endif\n";
  }
  return code;
}

std::string cuda_type_checks(const std::vector<Argument>& arguments, const std::string& function) {
  std::string overloads;
  std::string assertions;
  for (const auto& [dtype, vectors, in_cuda] : spellings) {
    std::vector<std::string> types(in_cuda.begin(), in_cuda.end());
    for (const std::string_view type : vectors) {
      for (int lanes = 1; lanes <= 4; ++lanes) types.push_back(fmt::format("{}{}", type, lanes));
    }
    for (const std::string& type : types) {
      overloads += fmt::format(
          "\n__device__ constexpr int hone_element(const volatile {}*) {{ return {}; }}", type,
          static_cast<int>(dtype));
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!is_misread(arguments[i].type.dtype, dtype)) continue;
      assertions +=
          fmt::format("static_assert(hone_takes((decltype(&{}))0, {}) != {},\n\"{}\");\n", function,
                      i, static_cast<int>(dtype), complaint(arguments[i], dtype));
    }
  }
  return overloads + std::string(cuda_templates) + assertions;
}

}  // namespace hone::source
