#include <gmock/gmock.h>

#include <filesystem>

#include "compiler/backends/plain.h"
#include "compiler/backends/space.h"
#include "compiler/frontend/builder.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/graph/equal.h"
#include "compiler/graph/json.h"
#include "compiler/graph/rename.h"
#include "compiler/graph/text.h"
#include "compiler/kernel/flops.h"
#include "compiler/kernel/text.h"
#include "compiler/module/build_module.h"
#include "compiler/passes/optimize.h"
#include "runtime/base/file.h"
#include "runtime/vm/executor.h"
#include "tests/compiler/programs.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string difference(const Program& a, const Program& b) {
  const std::optional<Difference> found = first_difference(a, b);
  return found ? fmt::format("{}: {} | {}", found->path, found->left, found->right) : "none";
}

void expect_round_trips(const Program& program) {
  const std::string text = to_text(program);
  EXPECT_EQ(difference(program, parse_program(text)), "none") << text;
  EXPECT_EQ(to_text(program_from_json(to_json(program))), text);
}

std::vector<Tensor> run_compiled(const Program& program, const std::vector<Tensor>& inputs,
                                 const HostFunctions& host = {}) {
  const Target target = host_target();
  const Module module =
      Module::from_bytes(build_module(optimize(program, target), target, [&](const Kernel& kernel) {
        SpaceOptions options;
        for (const std::string& size : sizes_of(kernel)) options.sizes.emplace(size, 8);
        return std::vector<SizeVariant>{{default_schedule(kernel, target, options), {}}};
      }));
  Executor executor;
  for (const auto& [name, function] : host) executor.register_function(name, function);
  return executor.run(module, "main", inputs);
}

Tensor floats(const std::vector<float>& values) {
  Tensor tensor(DType::f32, {std::ssize(values)});
  std::ranges::copy(values, tensor.elements<float>().begin());
  return tensor;
}

/// The elements of all results. The program must also survive printing, saving and compiling.
std::vector<double> run(std::string_view text, const std::vector<Tensor>& inputs = {},
                        const HostFunctions& host = {}) {
  const Program program = parse_program(text);
  expect_round_trips(program);
  const std::vector<Tensor> results = interpret(program, inputs, host);
  EXPECT_TRUE(are_close(run_compiled(program, inputs, host), results)) << text;
  std::vector<double> all;
  for (const Tensor& result : results)
    std::ranges::copy(elements_of(result), std::back_inserter(all));
  return all;
}

/// The interpreter, or where that would take seconds, plain schedules with no pass before them.
std::vector<Tensor> run_reference(const Program& program, const std::vector<Tensor>& inputs) {
  double flops = 0;
  for_each_node(find_function(program, "main")->body, [&](const Node& node) {
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call != nullptr && sizes_of(call->kernel).empty()) flops += count_flops(call->kernel);
  });
  if (flops < 2e7) return interpret(program, inputs);
  const Target target = host_target();
  const auto plain = [&](const Kernel& kernel) {
    return std::vector<SizeVariant>{{plain_schedule(kernel, target), {}}};
  };
  return Executor().run(Module::from_bytes(build_module(program, target, plain)), "main", inputs);
}

TEST(Language, LoopsCarryValuesAndTakeAndGiveRows) {
  constexpr std::string_view running_sums = R"(fn main(x: f32[n]) {
    return for n with total = 0.5, item in x { next = total + item; next, next * 2 } })";
  EXPECT_THAT(run(running_sums, {floats({1, 2, 3, 4, 5})}), ElementsAre(15.5, 3, 7, 13, 21, 31));
  EXPECT_THAT(run(running_sums, {floats({})}), ElementsAre(0.5));
  // All carried values move at once.
  EXPECT_THAT(run("fn main() { return for 3 with a = 1, b = 2, c = 3 { b, a, c } }"),
              ElementsAre(2, 1, 3));
  EXPECT_THAT(run("fn main() { return for 2 with a = 0 { for 3 with b = a { b + 1, b } } }"),
              ElementsAre(6, 0, 1, 2, 3, 4, 5));
}

TEST(Language, ALoopEndsAtItsConditionOrItsLimit) {
  constexpr std::string_view doubling = R"(fn main(limit: f32[1]) {
    go, last, all = for 6 while go = sum(limit) > 1.0, x = 1.0 { x * 2 < sum(limit), x * 2, x }
    return last, all })";
  EXPECT_THAT(run(doubling, {floats({7})}), ElementsAre(8, 1, 2, 4));
  EXPECT_THAT(run(doubling, {floats({1})}), ElementsAre(1));
  EXPECT_THAT(run(doubling, {floats({1000})}), ElementsAre(64, 1, 2, 4, 8, 16, 32));
}

TEST(Language, ACarriedValueMayChangeItsSize) {
  EXPECT_THAT(run(R"(fn main(x: f32[1]) {
                    return for 2 with y: f32[m] = x { concat(y, y + f32(m), axis=0) } })",
                  {floats({1})}),
              ElementsAre(1, 2, 3, 4));
}

TEST(Language, RefusesALoopThatDoesNotFit) {
  EXPECT_REFUSED(parse_program("fn main() { return for 2 with a = 1 { 1.5 } }"),
                 "carried value 1 must be i64");
  EXPECT_REFUSED(parse_program("fn main(x: f32) { return for 2 with a in x { a } }"), "no rows");
  EXPECT_REFUSED(parse_program("fn main() { return for 2 while a = 1 { a } }"), "condition");
  const Program too_long = parse_program("fn main(x: f32[n]) { return for 2 with a in x { a } }");
  EXPECT_REFUSED(run_compiled(too_long, {floats({1})}), "more turns");
  const Program ragged = parse_program(
      "fn main(x: f32[1]) { return for 2 with y: f32[m] = x { concat(y, y, axis=0), y } }");
  EXPECT_REFUSED(run_compiled(ragged, {floats({1})}), "rows of the shapes [1] and [2]");
}

TEST(Language, RunsEveryExample) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(EXAMPLES)) {
    if (entry.path().extension() != ".hone") continue;
    SCOPED_TRACE(entry.path());
    const Program program = parse_program(read_file(entry.path()));
    EXPECT_THAT(to_text(program), Not(HasSubstr("checked")));
    expect_round_trips(program);
    const std::vector<Tensor> inputs = random_inputs(program);
    EXPECT_TRUE(are_close(run_compiled(program, inputs), run_reference(program, inputs)));
    ++count;
  }
  EXPECT_GE(count, 7);
}

TEST(Language, HasTuplesAndScalars) {
  EXPECT_THAT(run(R"(
    fn swap(pair: (f32[k], (i32, i32))) { return (pair.1.1, pair.1.0), pair.0 }
    fn main(x: f32[n]) -> (i32, f32[n], i64) {
      numbers, same = swap((x, (1, 2)))
      return numbers.0 * 10 - numbers.1, -same / f32(n), n * 2
    })",
                  {floats({2, 4})}),
              ElementsAre(19, -1, -2, 4));
}

TEST(Language, AListOfNumbersIsATensor) {
  EXPECT_THAT(run(R"(
    kernel gate(t: f32[k], g: f32[k]) -> (y: f32[k]) { y[i] = relu(t[i]) * sigmoid(g[i]) }
    fn main(x: f32[2]) {
      return x * [[1, -2], [0.5, 3]], take(x, [1, 1, 0]), take(x, 0), gate(x, [0, 9]),
             select([1, 0] > 0, x, 7)
    })",
                  {floats({2, -4})}),
              ElementsAre(2, 8, 1, -12, -4, -4, 2, 2, 1, 0, 2, 7));
}

TEST(Language, Recurses) {
  EXPECT_THAT(run(R"(
    fn main() { return sum_to(100), is_even(7) }
    fn sum_to(n: i32) -> i32 { return if n == 0 { 0 } else { n + sum_to(n - 1) } }
    fn is_even(n: i64) -> bool { return if n == 0 { true } else if n == 1 { false } else { is_even(n - 2) } }
    )"),
              ElementsAre(5050, 0));
}

TEST(Language, ClosuresCaptureValuesAndSizes) {
  EXPECT_THAT(run(R"(
    fn adder(step: f32) -> fn(f32[k]) -> f32[k] {
      fn add_step(t: f32[k]) { return t + step }
      return add_step
    }
    fn twice(f: fn(f32[m]) -> f32[m], t: f32[m]) { return f(f(t)) }
    fn main(x: f32[n]) {
      fn count() { return n }
      fn scale(t: f32[n]) -> f32[n] { return t * x * f32(count()) }
      return twice(adder(10), x), twice(scale, x)
    })",
                  {floats({1, 2})}),
              ElementsAre(21, 22, 4, 32));
}

TEST(Language, ShapesCanDependOnData) {
  constexpr std::string_view text = R"(
    kernel first(x: f32[n]) -> (y: f32[k]) { y[i] = x[i] }
    fn main(x: f32[n]) {
      size positive = sum(i64(x > 0))
      top: f32[positive], places: i64[positive] = host_sort(x, descending=true)
      either: f32[m] = if positive > 1 { first(x, k=positive + 1) } else { x }
      return top, places, either, m
    })";
  EXPECT_THAT(run(text, {floats({3, -1, 5, -2})}), ElementsAre(5, 3, 2, 0, 3, -1, 5, 3));
  EXPECT_THAT(run(text, {floats({-1})}), ElementsAre(-1, 1));
  EXPECT_THROW(run(text, {floats({1, 2})}), InputError);
}

TEST(Language, CallsTheHost) {
  std::vector<double> seen;
  const HostFunctions host = {
      {"note", [&](std::span<const Tensor> args, auto&) { seen = elements_of(args[0]); }},
      {"make", [](auto, std::vector<Tensor>& results) { results.push_back(floats({7, 8, 9})); }},
      {"fill", [](auto, std::vector<Tensor>& results) {
         results[0].set_float(1, 5);
         results[0].set_float(0, 4);
       }}};
  EXPECT_THAT(run(R"(fn main(x: f32[n]) {
    if n > 1 { debug("note", x * 2) }
    made: f32[m] = host("make")
    filled: f32[n] = host_fill("fill", x)
    return made + 1, filled
  })",
                  {floats({1, 2})}, host),
              ElementsAre(8, 9, 10, 4, 5));
  EXPECT_THAT(seen, ElementsAre(2, 4));
  EXPECT_THAT(run(R"(fn main() { debug("unheard", 1); return 2 })"), ElementsAre(2));
  EXPECT_THROW(run(R"(fn main() { host("unheard", 1); return 2 })"), InputError);
}

TEST(Language, ChecksSizesThatOnlyRunningSettles) {
  constexpr std::string_view text = R"(
    kernel dot(a: f32[k], b: f32[k]) -> (y: f32) { y = sum(a[r] * b[r] for r < k) }
    fn main(a: f32[m], b: f32[n]) { return dot(a, b) })";
  EXPECT_THAT(run(text, {floats({1, 2}), floats({3, 4})}), ElementsAre(11));
  EXPECT_THROW(run_compiled(parse_program(text), {floats({1, 2}), floats({3})}), InputError);
}

TEST(Language, PrintsAnyNamesAndEveryBitOfAConstant) {
  FunctionBuilder f("main");
  std::vector<Value> results = {f.parameter("input:0 \"é`\n", {DType::f32, {variable("fn")}}),
                                f.parameter("fn", {DType::f32, {}})};
  std::mt19937 random(1);
  for (int code = 0; code <= static_cast<int>(DType::f64); ++code) {
    for (const int64_t count : {0, 5, 40}) {
      const Tensor tensor(static_cast<DType>(code), {count});
      for (uint8_t& byte : tensor.elements<uint8_t>()) byte = random() % (code == 0 ? 2 : 256);
      results.push_back(f.constant(tensor));
    }
  }
  results.push_back(f.constant(floats({-0.0F, INFINITY, 1e-45F})));
  results.push_back(f.constant(floats({-NAN})));
  results.push_back(f.apply("relu", {results[0]})[0]);
  const Program program{{f.finish(results, {"return"})}};
  expect_round_trips(program);
  const Function parsed = parse_program(to_text(program)).functions[0];
  EXPECT_EQ(parsed.parameters[0].name, results[0].name);
  EXPECT_EQ(parsed.result_names, program.functions[0].result_names);
}

TEST(Language, ErrorsShowThePlace) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"return y", "3:8: 'y' is not defined"},
      {"return softmx(x)", "3:8: "},
      {"return softmax(x, axes=1)", "no attribute 'axes'"},
      {"return copy(x, x)", "3:8: expected 1 argument, but got 2"},
      {"return copy(i32(x))", "3:8: argument 1 must be f32[3], but is i32[3]"},
      {"return copy(x, q=1)", "has no size 'q'"},
      {"return x[0]", "3:8: only a kernel can index"},
      {"return 1.5", "3:1: expected f32[3], but this is f32[]"},
      {"return if x > 0 { x } else { x }", "3:8: a condition must be a bool of one element"},
      {"return if true { x } else { i32(x) }", "one branch gives f32[3] and the other i32[3]"},
      {"if true { return x }", "3:11: a branch or a loop ends with its value"},
      {"if true { t = x }\nreturn t", "4:8: 't' is not defined"},
      {"relu(x)\nreturn x", "3:1: this value is not used"},
      {"a, b = x\nreturn a", "3:1: 2 names for 1 values"},
      {"t: (f32, (f32, f32)) = ((1, 2), 3)\nreturn x", "3:1: this tuple is not grouped as"},
      {"t = if true { (x, x), x } else { x, (x, x) }\nreturn x", "group their tuples differently"},
      {"return [[1, 2], [3]]", "3:17: expected a list of 2"},
      {"return x @ x", "write matmul(a, b)"},
      {"return x ** 2", "write pow(a, b)"},
      {"return (x, x).2", "only 2 members"},
      {"c: f32[2] = constant([1])\nreturn x", "3:13: f32[2] has 2 elements, not 1"},
      {"c: f32[k] = reshaped(x)\nreturn x", "nothing gives the size 'k' a value"},
      {"fn f(t: f32[3]) { return f(t) }\nreturn x", "must declare its result"},
      {"return {", "2:30: this brace is never closed"},
  };
  for (const auto& [body, message] : cases) {
    const std::string text =
        "kernel copy(x: f32[n]) -> (y: f32[n]) { y[i] = x[i] }\n"
        "fn main(x: f32[3]) -> f32[3] {\n" +
        body + "\n}";
    EXPECT_THAT([&] { parse_program(text); },
                testing::ThrowsMessage<InputError>(HasSubstr(message)))
        << body;
  }
  EXPECT_THAT([] { parse_program("fn main(x: f32) { y = -x }"); },
              testing::ThrowsMessage<InputError>(HasSubstr("1:4: it gives nothing")));
  EXPECT_THAT([] { parse_program("", "a.hone"); },
              testing::ThrowsMessage<InputError>(HasSubstr("a.hone:1:1: expected a 'fn main'")));
}

// Any other exception, or a crash, fails the test.
TEST(Language, MistypedTextIsAnInputError) {
  int refused = 0;
  for (const char* example : {"/power_iteration.hone", "/soft_nearest.hone"}) {
    const std::string text = read_file(std::string(EXAMPLES) + example);
    for (size_t position = 0; position < text.size(); ++position) {
      try {
        parse_program(std::string(text).erase(position, 1 + position % 7));
      } catch (const InputError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 500);
}

TEST(Equality, IgnoresNamesAndSharing) {
  EXPECT_EQ(difference(parse_program(R"(fn main(x: f32[n], c: i64) {
      fn go(k: i64) -> f32[n] { return if k == 0 { x } else { go(k - 1) } }
      t = exp(x)
      return go(c) + t * t
    })"),
                       parse_program(R"(fn main(y: f32[m], d: i64) {
      fn loop(j: i64) -> f32[m] { return if j == 0 { y } else { loop(j - 1) } }
      return loop(d) + exp(y) * exp(y)
    })")),
            "none");
}

TEST(Equality, GivesThePathToTheFirstDifference) {
  const auto versus = [](std::string_view left, std::string_view right) {
    const auto parse = [](std::string_view body) {
      return parse_program(fmt::format("fn main(x: f32[2], y: f32[2]) {{ {} }}", body));
    };
    return difference(parse(left), parse(right));
  };
  EXPECT_EQ(versus("return x + exp(y)", "return x + log(y)"),
            "main.results[0].args[1].kernel.stages[0]: map0[i0 < 2] = exp(x0[i0]) | map0[i0 < 2] = "
            "log(x0[i0])");
  EXPECT_EQ(versus("return x - y", "return y - x"),
            "main.results[0].args[0]: parameter 0: f32[2] | parameter 1: f32[2]");
  EXPECT_THAT(versus("return x + 1", "return x + 2"),
              HasSubstr("main.results[0].args[1]: constant"));
  EXPECT_EQ(versus("debug(\"a\", x)\nreturn x", "return x"), "main: steps[0] | results[0]");
}

TEST(Copy, IsEqualWithFreshNames) {
  Program program = parse_program(R"(fn main(x: f32[n]) {
    fn inner(k: i64) -> f32[n] { return if k == 0 { x } else { inner(k - 1) * 2 } }
    return inner(3)
  })");
  const std::vector<Function> copies = copy_function(program, "main");
  ASSERT_EQ(copies.size(), 2U);
  for (const Function& copy : copies) {
    EXPECT_EQ(find_function(program, copy.name), nullptr);
    EXPECT_NE(copy.parameters[0].name, "x");
    EXPECT_THAT(sizes_of(copy), ElementsAre(Not("n")));
  }
  program.functions.insert(program.functions.end(), copies.begin(), copies.end());
  EXPECT_FALSE(first_difference(program, "main", program, copies[0].name));
  EXPECT_TRUE(first_difference(program, "main", program, copies[1].name));
}

TEST(Json, RefusesWhatIsNotAProgram) {
  const std::string json = to_json(parse_program("fn main(x: f32[2]) { return x + 1 }"));
  const auto expect_refused = [&](const std::string& from, const std::string& to,
                                  const char* message) {
    std::string changed = json;
    changed.replace(changed.rfind(from), from.size(), to);
    EXPECT_THAT([&] { program_from_json(changed); },
                testing::ThrowsMessage<InputError>(HasSubstr(message)));
  };
  expect_refused("\"version\": 1", "\"version\": 2", "upgrade");
  expect_refused("}", "", "not a Hone program");
  expect_refused("\"x\"", "\"z\"", "'x' is not in scope");
  expect_refused("f32[2]", "f32[3]", "types of its inputs");
  expect_refused("0000803f", "00", "hexadecimal digits");
}

}  // namespace
}  // namespace hone
