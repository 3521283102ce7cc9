#include "compiler/ops/table.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "compiler/frontend/parse_program.h"
#include "compiler/graph/equal.h"
#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"

namespace hone {
namespace {

constexpr auto parameters =
    "x: f32[n, 4, 6, 6], w: f32[4, 4, 3, 3], line: f32[n, 4, 6], taps: f32[4, 4, 3], "
    "cube: f32[4, 4, 2, 2, 2], m: f32[n, 32], v: f32[4], places: i64[n], bounds: i64[2], "
    "words: u32[n, 32], flags: bool[n]";

/// The arguments of each operator that takes more than `x` alone.
std::map<std::string, std::string> arguments() {
  std::map<std::string, std::string> all{
      {"arange", "stop=n"},
      {"bitpack", "words, bits=2"},
      {"binarize_pack", "m"},
      {"broadcast_to", "v, shape=[n, 4]"},
      {"cast", "x, dtype=f16"},
      {"clip", "x, min=0, max=6"},
      {"collapse_sum_to", "x, shape=[4, 1, 6]"},
      {"conv1d", "line, taps, v"},
      {"conv2d", "x, w, padding=1"},
      {"conv3d", "cube, cube"},
      {"conv_transpose", "x, w, v, strides=2"},
      {"dense", "m, m"},
      {"dilate", "m, strides=[2, 1]"},
      {"einsum", R"(m, m, equation="ik,jk")"},
      {"full", "shape=[n], value=2.5"},
      {"full_like", "x, value=3"},
      {"global_pool", R"(x, kind="avg")"},
      {"layout_transform", R"(m, index_map="i,j -> i//3,j,i%3")"},
      {"lrn", "x, size=3"},
      {"pad", R"(m, before=[1, 2], after=[0, 1], mode="reflect")"},
      {"pool", R"(x, kind="avg", window=3, strides=2, padding=1, ceil_mode=true)"},
      {"prelu", "x, v"},
      {"region", "x, anchors=1, classes=1, coords=2"},
      {"reorg", "x, stride=2"},
      {"repeat", "x, repeats=2, axis=0"},
      {"reshape", "x, shape=[n, -1]"},
      {"select", "x > 0, x, x"},
      {"split", "x, sections=1"},
      {"strided_slice", "x, bounds, bounds, bounds"},
      {"take", "x, places, axis=1"},
      {"tile", "x, repeats=[2, 1, 1, 3]"},
      {"where", "flags, x, x"},
  };
  const auto give = [&](const char* text, std::initializer_list<const char*> names) {
    for (const char* name : names) all[name] = text;
  };
  give("x, x", {"add", "sub", "mul", "div", "mod", "trunc_mod", "pow", "minimum", "maximum",
                "equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "matmul",
                "concat", "collapse_sum_like"});
  give("words, words",
       {"bit_and", "bit_or", "bit_xor", "shift_left", "shift_right", "trunc_div", "binary_dense"});
  give("words", {"bit_not", "popcount"});
  give("x, axis=0", {"cumsum", "cumprod", "flip", "expand_dims"});
  give("shape=[n, 2]", {"zeros", "ones"});
  give(R"(x, device="cpu")", {"to_device", "hint_on_device"});
  return all;
}

TEST(OperatorTable, EveryOperatorPrintsAndParsesBackEqual) {
  const std::map<std::string, std::string> given = arguments();
  for (const std::string& name : ops::operator_names()) {
    const std::string call = name + "(" + (given.contains(name) ? given.at(name) : "x") + ")";
    SCOPED_TRACE(call);
    const Program program =
        parse_program(std::string("fn main(") + parameters + ") {\n  return " + call + "\n}\n");
    verify(program);
    const std::string text = to_text(program);
    const std::optional<Difference> difference = first_difference(program, parse_program(text));
    EXPECT_FALSE(difference) << difference->path << "\n" << text;
  }
}

}  // namespace
}  // namespace hone
