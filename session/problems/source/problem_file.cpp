#include "session/problems/source/problem_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <regex>
#include <set>
#include <sstream>

#include "compiler/kernel/sizes.h"
#include "compiler/kernel/syntax/elaborate.h"
#include "runtime/base/file.h"
#include "session/problems/source/toml_reader.h"

namespace hone::source {
namespace {

namespace fs = std::filesystem;
using Role = Argument::Role;

constexpr size_t longest_name = 256;

Language language_of(const TomlValue& source) {
  using enum Language;
  for (const auto& [extension, language] : {std::pair{".c", c},
                                            {".cpp", cpp},
                                            {".cc", cpp},
                                            {".cxx", cpp},
                                            {".cl", opencl},
                                            {".cu", cuda}}) {
    if (has_extension(source.text(), extension)) return language;
  }
  source.fail("{} must be a .c, .cpp, .cl or .cu file", source.text());
}

/// It becomes part of the generated code.
std::string function_name(const TomlValue& value, Language language) {
  static const std::regex qualified(R"([A-Za-z_][\w:]*(<[\w:, ]*>)?)");
  std::string name = value.text();
  const bool is_cpp = language == Language::cpp || language == Language::cuda;
  if (name.size() > longest_name ||
      !(is_cpp ? std::regex_match(name, qualified) : is_identifier(name)))
    value.fail("'{}' is not the name of a function", name);
  return name;
}

Role role_of(const TomlValue& role) {
  if (!role || role.text() == "input") return Role::input;
  if (role.text() == "output") return Role::output;
  if (role.text() == "inout") return Role::inout;
  role.fail("a role is input, output or inout, not '{}'", role.text());
}

TensorType type_of(const TomlValue& value) {
  const std::string text = value.text();
  return value.blaming([&] {
    Tokens tokens(text, "type");
    TensorType type = parse_tensor_type(tokens);
    tokens.expect(Token::Kind::end, "nothing after the type");
    return type;
  });
}

class ProblemReader {
 public:
  explicit ProblemReader(const fs::path& path) : root_(TomlValue::read(path, table_)) {
    problem_.path = absolute(path);
  }

  ProblemFile read() && {
    root_.allow_only({"source", "folder", "function", "arguments", "parameters", "constraints",
                      "launch", "flags", "compiler", "reference", "tolerance", "operations",
                      "timeout"});
    problem_.folder = problem_.path.parent_path();
    if (const TomlValue folder = root_["folder"]) problem_.folder /= folder.text();
    problem_.folder = weakly_canonical(problem_.folder);
    for (const auto& [name, values] : root_["parameters"].entries()) read_parameter(name, values);
    language_of(root_["source"]);  // The first thing to ask of an empty file.
    read_arguments();
    problem_.tuned = entry_of(root_, root_["launch"], {});
    read_reference(root_["reference"]);
    for (const TomlValue& each : root_["constraints"].items()) read_constraint(each);
    for (const TomlValue& each : root_["flags"].items()) read_flag(each);
    read_compilers(root_["compiler"]);
    if (const TomlValue count = root_["operations"])
      problem_.operations = integer_formula(count, false);
    if (const TomlValue tolerance = root_["tolerance"]) {
      problem_.tolerance = tolerance.number();
      if (tolerance.number() < 0) tolerance.fail("the tolerance is negative");
    }
    if (const TomlValue timeout = root_["timeout"]) {
      if (timeout.number() <= 0 || timeout.number() > 86'400)
        timeout.fail("the timeout must be above 0 seconds, and at most a day");
      problem_.timeout = std::chrono::duration<double>(timeout.number());
    }
    problem_.dimensions.assign(dimensions_.begin(), dimensions_.end());
    return std::move(problem_);
  }

 private:
  fs::path file_of(const TomlValue& name) const {
    fs::path file = (problem_.folder / name.text()).lexically_normal();
    if (std::error_code unknown; !is_regular_file(file, unknown))
      name.fail("there is no file {}", file.string());
    return file;
  }

  void claim(const std::string& name, const TomlValue& place) {
    if (!is_identifier(name)) place.fail("'{}' is not a name that C could use", name);
    if (!names_.insert(name).second) place.fail("two arguments or parameters are called {}", name);
  }

  void read_parameter(const std::string& name, const TomlValue& values) {
    claim(name, values);
    if (name == "flags" || name == "constraints" || name == "arguments")
      values.fail("`{}` is no parameter; move it above [parameters]", name);
    if (!values.is<toml::array>() || values.items().empty())
      values.fail(
          "the parameter {} needs a list of values, in brackets; other keys go above [parameters]",
          name);
    Parameter& parameter = problem_.parameters.emplace_back(Parameter{name});
    std::set<std::string> seen;
    for (const TomlValue& item : values.items()) {
      const std::string& value = parameter.values.emplace_back(boost::trim_copy(item.spelling()));
      if (!seen.insert(value).second) item.fail("{} has the value {} twice", name, value);
      if (value.ends_with('\\')) item.fail("a macro's value cannot end with a backslash");
      if (integers_of({{name, value}}).empty()) not_integers_.insert(name);
    }
  }

  bool is_parameter(const std::string& name) const {
    return std::ranges::count(problem_.parameters, name, &Parameter::name) > 0;
  }

  /// A name that is nothing else is a symbolic size, where `declares` allows a new one.
  Expr resolved(const Expr& written, const TomlValue& place, bool takes_parameters, bool declares) {
    const Expr formula = substitute(written, scalars_);
    for (const std::string& name : variables_of(formula)) {
      if (not_integers_.contains(name))
        place.fail("{} is not an integer, so a formula cannot use it", name);
      if (is_parameter(name)) {
        if (!takes_parameters) place.fail("this cannot depend on the parameter {}", name);
      } else if (declares) {
        dimensions_.insert(name);
      } else if (!dimensions_.contains(name)) {
        place.fail("{} is no parameter, integer argument or symbolic size", name);
      }
    }
    return formula;
  }

  static Expr written(const TomlValue& value) {
    const std::string text = value.spelling();
    return value.blaming([&] { return parse_formula(text, "formula"); });
  }

  Expr integer_formula(const TomlValue& value, bool takes_parameters, bool declares = false) {
    const Expr formula = written(value);
    if (formula->dtype != DType::i64) value.fail("{} is not an integer", value.spelling());
    return resolved(formula, value, takes_parameters, declares);
  }

  /// Scalars come first, since any extent may use them.
  void read_arguments() {
    const std::vector<TomlValue> items = root_["arguments"].items();
    for (const TomlValue& item : items) {
      item.allow_only({"name", "type", "role", "value", "file", "range", "expected"});
      Argument& argument = problem_.arguments.emplace_back(
          Argument{item["name"].text(), role_of(item["role"]), type_of(item["type"])});
      claim(argument.name, item);
      if (item["type"].text().find('[') == std::string::npos && !argument.is_written())
        read_scalar(item, argument);
      if (argument.role != Role::scalar || !is_integer(argument.type.dtype))
        not_integers_.insert(argument.name);
    }
    for (size_t i = 0; i < items.size(); ++i) {
      if (problem_.arguments[i].role != Role::scalar) read_tensor(items[i], problem_.arguments[i]);
    }
    if (std::ranges::none_of(problem_.arguments, &Argument::is_written))
      root_["arguments"].fail(
          "no argument has the role \"output\" or \"inout\", so nothing could be checked");
    for (size_t i = 0; problem_.has_expected_files() && i < items.size(); ++i) {
      const Argument& argument = problem_.arguments[i];
      if (argument.is_written() && argument.expected.empty())
        items[i].fail("{} needs an `expected` file, as another output has one", argument.name);
      if (argument.is_read() && argument.file.empty() && argument.low != argument.high)
        items[i].fail("{} cannot be random where results are `expected`; give it a `file`",
                      argument.name);
    }
  }

  void read_scalar(const TomlValue& item, Argument& argument) {
    item.allow_only({"name", "type", "role", "value"});
    argument.role = Role::scalar;
    const TomlValue value = item["value"];
    if (is_float(argument.type.dtype)) {
      argument.value = float_constant(DType::f64, value.number());
      return;
    }
    argument.value = value ? integer_formula(value, true, true)
                           : resolved(variable(argument.name), item, false, true);
    const std::optional<int64_t> number = argument.value.as_integer();
    if (number && wrap_to(argument.type.dtype, *number) != *number)
      value.fail("{} does not fit in {}", *number, to_string(argument.type.dtype));
    if (dimensions_.contains(argument.name) && argument.value != variable(argument.name))
      item.fail("{} is used before it has its value", argument.name);
    scalars_[argument.name] = argument.value;
  }

  void read_tensor(const TomlValue& item, Argument& argument) {
    for (Expr& extent : argument.type.shape) extent = resolved(extent, item["type"], false, true);
    if (item["value"])
      item["value"].fail("only a scalar has a `value`; a tensor may have a `file` or a `range`");
    for (const char* key : {"file", "range"}) {
      if (item[key] && !argument.is_read())
        item[key].fail(
            "an output has no `{}`; give it the role \"inout\", or its result as `expected`", key);
    }
    if (item["expected"] && !argument.is_written())
      item["expected"].fail("an input has no `expected`");
    if (item["file"]) argument.file = file_of(item["file"]);
    if (item["expected"]) argument.expected = file_of(item["expected"]);
    const DType dtype = argument.type.dtype;
    argument.low = is_float(dtype) ? -1 : 0;
    argument.high = is_integer(dtype) ? 100 : 1;
    if (const TomlValue range = item["range"]) {
      const std::vector<TomlValue> ends = range.items();
      if (ends.size() != 2 || ends[0].number() > ends[1].number())
        range.fail("a range is [least, greatest]");
      argument.low = ends[0].number();
      argument.high = ends[1].number();
    }
  }

  std::vector<Expr> extents_of(const TomlValue& list) {
    std::vector<Expr> extents;
    for (const TomlValue& item : list.items()) extents.push_back(integer_formula(item, true));
    if (extents.empty() || extents.size() > 3)
      list.fail("a launch needs a `grid` and a `block`, each of one to three extents");
    return extents;
  }

  /// What the tables leave out is as in `usual`.
  Entry entry_of(const TomlValue& table, const TomlValue& launch, Entry usual) {
    Entry entry = std::move(usual);
    if (table["source"] || entry.source.empty()) {
      entry.language = language_of(table["source"]);
      entry.source = file_of(table["source"]);
    }
    if (table["function"] || entry.function.empty())
      entry.function = function_name(table["function"], entry.language);
    if (!entry.is_for_gpu()) {
      if (launch) launch.fail("a launch is for a .cl or .cu file");
      return entry;
    }
    if (!launch && !entry.grid.empty()) return entry;
    if (!launch)
      table["source"].fail("a GPU's kernel needs a [launch], with a `grid` and a `block`");
    launch.allow_only({"grid", "block", "shared_bytes"});
    entry.grid = extents_of(launch["grid"]);
    entry.block = extents_of(launch["block"]);
    const TomlValue shared = launch["shared_bytes"];
    if (shared && entry.language != Language::cuda)
      shared.fail("`shared_bytes` is for CUDA; declare a __local array in the kernel");
    entry.shared_bytes = shared ? integer_formula(shared, true) : 0;
    return entry;
  }

  void read_reference(const TomlValue& reference) {
    Entry& entry = problem_.reference = problem_.tuned;
    if (!reference) return;
    if (problem_.has_expected_files())
      reference.fail("give either a reference or `expected` files");
    if (!reference.is<toml::table>()) {
      entry.function = function_name(reference, entry.language);
      return;
    }
    reference.allow_only({"source", "function", "launch"});
    entry = entry_of(reference, reference["launch"], entry);
    if (entry.is_for_gpu() && entry.language != problem_.tuned.language)
      reference.fail("a reference is in C, in C++, or in the language of the source");
  }

  void read_constraint(const TomlValue& text) {
    const Expr constraint = written(text);
    if (constraint->dtype != DType::boolean)
      text.fail("a constraint must be true or false, as a comparison is");
    problem_.constraints.push_back(resolved(constraint, text, true, false));
    const Expr at_first =
        substitute(problem_.constraints.back(), integers_of(problem_.first_setting()));
    if (variables_of(at_first).empty() && evaluate_size(at_first, {}) == 0)
      text.fail("the first values, {}, are the default, and break this constraint",
                in_one_line(problem_.first_setting()));
  }

  void read_flag(const TomlValue& value) {
    std::string flag = problem_.flags.emplace_back(value.text());
    for (const Parameter& parameter : problem_.parameters)
      boost::erase_all(flag, "{" + parameter.name + "}");
    if (flag.find('{') != std::string::npos)
      value.fail("the braces in '{}' hold no parameter's name", value.text());
  }

  void read_compilers(const TomlValue& compiler) {
    if (!compiler.is<toml::table>()) {
      if (compiler) problem_.compilers[""] = compiler.text();
      return;
    }
    compiler.allow_only({"x86_64", "aarch64"});
    for (const auto& [architecture, command] : compiler.entries())
      problem_.compilers[architecture] = command.text();
  }

  toml::table table_;
  TomlValue root_;
  ProblemFile problem_;
  std::set<std::string> names_;  ///< Of arguments and parameters.
  std::set<std::string> not_integers_;
  std::set<std::string> dimensions_;
  Bindings scalars_;
};

}  // namespace

Setting ProblemFile::first_setting() const {
  Setting setting;
  for (const Parameter& parameter : parameters)
    setting.emplace_back(parameter.name, parameter.values[0]);
  return setting;
}

std::vector<std::string> ProblemFile::flags_for(const Setting& setting) const {
  std::vector<std::string> words;
  for (std::string flag : flags) {
    const bool is_path = !flag.starts_with('-') && !flag.starts_with('{');
    for (const auto& [name, value] : setting) boost::replace_all(flag, "{" + name + "}", value);
    // A path may have spaces, so it goes on to the next flag.
    bool is_in_path = false;
    std::istringstream parts(flag);
    for (std::string word; parts >> word;) {
      if (is_in_path && (!word.starts_with('-') || word == "-")) {
        words.back() += words.back() == "-I" || words.back() == "-L" ? word : " " + word;
        continue;
      }
      is_in_path = word.starts_with("-I") || word.starts_with("-L") || (is_path && word[0] != '-');
      words.push_back(word);
    }
  }
  return words;
}

bool ProblemFile::has_expected_files() const {
  return std::ranges::any_of(arguments,
                             [](const Argument& each) { return !each.expected.empty(); });
}

ProblemFile read_problem(const fs::path& path) { return ProblemReader(path).read(); }

}  // namespace hone::source
