#include "tests/compiler/random/random_procedures.h"

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/space.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using fmt::format;

class Writer {
 public:
  explicit Writer(std::mt19937_64& random) : random_(random) {}

  std::string kernel() {
    std::string text =
        "kernel k(x: i32[m, n], p: i32[n], bytes: u8[m]) -> (y: i32[m, n], z: i16[m]) loops {\n"
        "tune copies = [1, 2, 3]\ntune lanes = [4, 2, 8, 16]\n";
    for (size_t phases = 1 + below(3); phases > 0; --phases) {
      const Scope outer = scope_;
      if (below(2) == 0) {
        text += statement(2);
        continue;
      }
      scope_.row = fresh();
      scope_.counters.push_back(scope_.row);
      scope_.variables.clear();
      scope_.arrays.clear();
      text += format("parallel for {} < m ", scope_.row);
      text += block(3);
      scope_ = outer;
    }
    return text + "}";
  }

 private:
  struct Scope {
    std::vector<std::string> counters, values, variables, arrays;
    std::string row;         ///< In a parallel loop, the only row of the outputs to touch.
    bool is_vector = false;  ///< Then only the inputs are read.
  };

  size_t below(size_t count) { return random_() % count; }
  std::string any(const std::vector<std::string>& all) { return all[below(all.size())]; }
  std::string fresh() { return format("v{}", names_++); }

  std::string index(const char* extent) {
    const std::string counter = scope_.counters.empty() ? "0" : any(scope_.counters);
    switch (below(16)) {
      case 0:
        return counter;
      case 1:
        return format("{} - 1 - {} / 4", extent, counter);
      case 2:
      case 3:
      case 4:
        return format("i64(p[{} % n]) % {}", counter, extent);
      case 5:
      case 6:
      case 7:
        return format("({} * 3 + 1) % {}", counter, extent);
      default:
        return format("max(min({} - {}, {} - 1), 0)", counter, below(2), extent);
    }
  }

  std::string row() { return scope_.row.empty() ? index("m") : scope_.row; }

  std::string place() {
    if (!scope_.variables.empty() && below(3) == 0) return any(scope_.variables);
    const std::string column = index("n");
    if (!scope_.arrays.empty() && below(2) == 0)
      return format("{}[{}]", any(scope_.arrays), column);
    return format("y[{}, {}]", row(), column);
  }

  std::string condition() {
    const std::string left = value(1);
    const std::string relation = any({"<", "<=", "!=", ">"});
    return format("{} {} {}", left, relation, value(0));
  }

  std::string value(int depth) {
    const size_t kind = below(depth > 0 ? 11 : 6);
    if (kind == 0) return format("i32({})", static_cast<int>(below(9)) - 3);
    if (kind == 1 && !scope_.counters.empty()) return format("i32({})", any(scope_.counters));
    if (kind == 2 && !scope_.values.empty()) return any(scope_.values);
    if (kind == 3 && !scope_.is_vector) return place();
    if (kind == 4) return format("i32(bytes[{}])", index("m"));
    if (kind < 6) {
      const std::string first = index("m");
      return format("x[{}, {}]", first, index("n"));
    }
    const std::string left = value(depth - 1);
    const std::string right = value(depth - 1);
    if (kind == 6) return format("select({}, {}, {})", condition(), left, right);
    if (kind == 7) return format("{}({}, {})", any({"min", "max"}), left, right);
    return format("({} {} {})", left, any({"+", "-", "*", "^", "/", "%"}), right);
  }

  std::string block(int depth, const std::string& counter = {}) {
    const Scope outer = scope_;
    if (!counter.empty()) scope_.counters.push_back(counter);
    std::string text = "{\n";
    for (size_t count = 1 + below(4); count > 0; --count) text += statement(depth);
    scope_ = outer;
    return text + "}\n";
  }

  std::string bounds(const std::string& counter) {
    const std::string begin = any({"", "", "1 <= ", format("p[{}] % 3 <= ", index("n"))});
    return format("for {}{} < {} ", begin, counter,
                  any({"n", "m", "3", "n - 1", format("min(i64(p[{}]), n)", index("n"))}));
  }

  std::string vector_loop() {
    const std::string counter = fresh();
    std::string text = any({"vector ", "vector(lanes) "});
    text += format("for {}{} < {} {{\n", any({"", "1 <= "}), counter, any({"n", "n", "n - 1"}));
    const std::string target =
        scope_.arrays.empty() || below(2) == 0
            ? format("y[{}, {}]", scope_.row.empty() ? "0" : scope_.row, counter)
            : format("{}[{}]", any(scope_.arrays), counter);
    const Scope outer = scope_;
    scope_.counters.insert(scope_.counters.end(), 2, counter);
    scope_.values.push_back(format("p[{}]", counter));
    scope_.is_vector = true;
    std::string body = format("{} += {}\n", target, value(2));
    if (below(2) == 0) body = format("if {} {{ {} }}\n", condition(), body);
    if (!scope_.variables.empty() && below(2) == 0) {
      const std::string total = any(scope_.variables);
      body += format("{0} = {1}\n", total,
                     below(2) == 0 ? format("{} + {}", total, value(1))
                                   : format("max({}, {})", total, value(1)));
    }
    scope_ = outer;
    return text + body + "}\n";
  }

  std::string statement(int depth) {
    const std::string name = fresh();
    const size_t kind = below(depth > 0 ? 12 : 6);
    if (kind >= 10) return vector_loop();
    if (kind >= 7) {
      const std::string mark = any({"", "", "unroll(copies) "});
      const std::string head = bounds(name);
      return mark + head + block(depth - 1, name);
    }
    if (kind == 6) {
      std::string text = format("if {} ", condition());
      text += block(depth - 1);
      return below(2) == 0 ? text : text + "else " + block(depth - 1);
    }
    if (kind == 0) return format("var {}: i32[n]\n", scope_.arrays.emplace_back(name));
    const std::string right = value(2);
    if (kind == 1) return format("var {} = {}\n", scope_.variables.emplace_back(name), right);
    if (kind == 2) return format("let {} = {}\n", scope_.values.emplace_back(name), right);
    if (kind == 3) return format("z[{}] += i16({})\n", row(), right);
    const std::string left = place();
    return format("{} {} {}\n", left, any({"=", "+=", "^="}), right);
  }

  std::mt19937_64& random_;
  Scope scope_;
  int names_ = 0;
};

std::optional<std::vector<Tensor>> unless_out_of_range(const Computation& compute,
                                                       const std::vector<Tensor>& inputs) try {
  return compute(inputs);
} catch (const InputError&) {
  return std::nullopt;
}

void for_each_seed(int seeds, const std::function<void(std::mt19937_64&)>& test) {
  const uint64_t first = setting("HONE_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("HONE_SEEDS", seeds); ++seed) {
    SCOPED_TRACE(format("seed {}", seed));
    std::mt19937_64 random(seed);
    EXPECT_NO_THROW(test(random));
  }
}

}  // namespace

KernelCase random_procedure(std::mt19937_64& random) {
  const Kernel kernel = parse_kernel(Writer(random).kernel());
  constexpr std::array<int64_t, 6> extents{1, 2, 5, 8, 17, 23};
  const Bindings sizes{{"m", extents.at(random() % 5)}, {"n", extents.at(random() % 6)}};
  return random() % 2 == 0 ? KernelCase{kernel, sizes} : KernelCase{bind_sizes(kernel, sizes)};
}

void expect_random_procedures_agree(const Target& target, const Compilation& compile, int seeds) {
  for_each_seed(seeds, [&](std::mt19937_64& random) {
    const KernelCase drawn = random_procedure(random);
    const Schedule schedule = random_point(drawn, target, random);
    SCOPED_TRACE(to_text(drawn.kernel) + to_text(schedule));
    EXPECT_EQ(to_text(parse_kernel(to_text(drawn.kernel))), to_text(drawn.kernel));
    const std::vector<Tensor> inputs = random_inputs(drawn.kernel, drawn.sizes, random);
    const auto expected = unless_out_of_range(
        [&](const auto& given) { return interpret(bind_sizes(drawn.kernel, drawn.sizes), given); },
        inputs);
    const auto actual = unless_out_of_range(compile(drawn.kernel, schedule, drawn.sizes), inputs);
    ASSERT_EQ(actual.has_value(), expected.has_value());
    EXPECT_TRUE(!expected || agree(*actual, *expected));
  });
}

void expect_shown_loops_agree(const Target& target, const Compilation& compile, int seeds) {
  for_each_seed(seeds, [&](std::mt19937_64& random) {
    const KernelCase drawn = random_kernel(random);
    const Schedule schedule = random_point(drawn, target, random);
    const std::string text = list_kernel(drawn.kernel, schedule, target, "k", Listing::loops);
    SCOPED_TRACE(to_text(drawn.kernel) + to_text(schedule) + text.substr(0, 3000));
    const Kernel shown = parse_kernel(text);
    ASSERT_TRUE(shown.procedure.has_value());
    const std::vector<Tensor> inputs = random_inputs(drawn.kernel, drawn.sizes, random);
    const Schedule written = default_schedule(shown, target, {.sizes = drawn.sizes});
    EXPECT_TRUE(agree(compile(shown, written, drawn.sizes)(inputs),
                      compile(drawn.kernel, schedule, drawn.sizes)(inputs)));
  });
}

}  // namespace hone
