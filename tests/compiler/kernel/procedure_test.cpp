#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

Kernel with_loops(const std::string& statements) {
  return parse_kernel("kernel k(x: i32[n]) -> (y: i32[n]) loops {\n" + statements + "\n}");
}

std::vector<int32_t> run(const std::string& statements, const std::vector<int32_t>& x) {
  const Tensor input(DType::i32, {std::ssize(x)});
  std::ranges::copy(x, input.elements<int32_t>().begin());
  const Tensor y =
      interpret(bind_sizes(with_loops(statements), {{"n", std::ssize(x)}}), {input})[0];
  return {y.elements<int32_t>().begin(), y.elements<int32_t>().end()};
}

TEST(Procedures, StartFromZerosAndRunInOrder) {
  using testing::ElementsAre;
  EXPECT_THAT(run("for i < n { y[x[i]] += 1 }", {3, 0, 3, 1}), ElementsAre(1, 1, 0, 2));
  EXPECT_THAT(run(R"(
    var longest: i32[n]
    for i < n {
      for j < i { if x[j] < x[i] { longest[i] = max(longest[i], longest[j]) } }
      longest[i] += 1
      y[i] = longest[i]
    })",
                  {2, 5, 3, 7, 1, 8}),
              ElementsAre(1, 2, 2, 3, 1, 4));
  EXPECT_THAT(run("for i < n - 1 { for x[i] <= j < x[i + 1] { y[j] = i32(i) + 1 } }", {0, 3, 3, 4}),
              ElementsAre(1, 1, 1, 3));
  EXPECT_REFUSED(run("for i < n { y[x[i]] = 1 }", {0, 2}), "out of range");
}

TEST(Procedures, NameTheirMistakes) {
  for (const auto& [statements, message] :
       std::initializer_list<std::pair<const char*, const char*>>{
           {"x[0] = 1", "'x' cannot be assigned"},
           {"let a = x[0]\na = 2", "'a' cannot be assigned"},
           {"total = 1", "declare it with let or var"},
           {"y[0] = 1.5 * f32(x[0])", "'y' holds i32, and is given f32"},
           {"y[0, 0] = 1", "takes 1 indices, not 2"},
           {"for i < n { var i = 0 }", "'i' is already defined"},
           {"for i in n {}", "write for i < end"},
           {"for i <= n {}", "write for i < end"},
           {"for i < n { break }", "there is no break"},
           {"y[0] = 1\ntune a = [1]", "tunables come before"},
           {"while true {}", "there is no while"},
           {"if x[0] {}", "a condition must be a bool"},
           {"var t: i32[x[0]]", "can depend only on sizes and tunables"},
           {"tune a = [1, 1]", "different whole numbers"},
           {"barrier", "belongs in a thread loop"},
           {"for i < n { parallel for j < n {} }", "cannot stand inside"},
           {"var s = x[0]\nparallel for i < n { s += x[i] }", "cannot assign 's'"},
           {"parallel for i < n { y[0] += x[i] }", "cannot be marked parallel"},
           {"vector for 1 <= i < n { y[i] = y[i - 1] + x[i] }", "cannot be marked vector"}}) {
    SCOPED_TRACE(statements);
    EXPECT_REFUSED(with_loops(statements), message);
  }
}

}  // namespace
}  // namespace hone
