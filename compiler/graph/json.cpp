#include "compiler/graph/json.h"

#include <nlohmann/json.hpp>

#include "compiler/graph/hex.h"
#include "compiler/graph/verify.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/syntax/elaborate.h"
#include "compiler/kernel/text.h"
#include "runtime/base/json.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr std::string_view format_name = "hone-program";
constexpr int format_version = 1;

Json save(const std::vector<Value>& values) {
  Json list = Json::array();
  for (const Value& value : values) {
    Json& item = list.emplace_back();
    item["name"] = value.name;
    if (value.signature) {
      item["parameters"] = save(value.signature->parameters);
      item["results"] = save(value.signature->results);
    } else {
      item["type"] = to_text(value.type);
    }
  }
  return list;
}

Json save(const Block& block);

struct OperationSaver {
  Json operator()(const Constant& constant) const {
    return {{"op", "constant"}, {"hex", to_hex(constant.tensor)}};
  }
  Json operator()(const KernelCall& call) const {
    return {{"op", "kernel"}, {"kernel", to_text(call.kernel)}};
  }
  Json operator()(const Reshape& /*reshape*/) const { return {{"op", "reshape"}}; }
  Json operator()(const BindSize& bind) const { return {{"op", "bind_size"}, {"size", bind.size}}; }
  Json operator()(const Require& require) const {
    return {
        {"op", "require"}, {"condition", to_text(require.condition)}, {"message", require.message}};
  }
  Json operator()(const If& choice) const {
    return {{"op", "if"}, {"then", save(choice.then_branch)}, {"else", save(choice.else_branch)}};
  }
  Json operator()(const Repeat& loop) const {
    return {{"op", "loop"},
            {"turns", to_text(loop.turns)},
            {"parameters", save(loop.parameters)},
            {"carried", loop.carried},
            {"is_conditional", loop.is_conditional},
            {"body", save(loop.body)}};
  }
  Json operator()(const Call& call) const { return {{"op", "call"}, {"function", call.function}}; }
  Json operator()(const Closure& closure) const {
    return {{"op", "closure"}, {"function", closure.function}};
  }
  Json operator()(const CallClosure& /*call*/) const { return {{"op", "call_closure"}}; }
  Json operator()(const HostCall& call) const {
    return {{"op", "host_call"}, {"name", call.name}, {"fills_results", call.fills_results}};
  }
  Json operator()(const Sort& sort) const {
    return {{"op", "sort"}, {"axis", sort.axis}, {"descending", sort.descending}};
  }
  Json operator()(const NonMaxSuppression& suppression) const {
    return {{"op", "non_max_suppression"}, {"centered", suppression.centered}};
  }
};

Json save(const Block& block) {
  Json nodes = Json::array();
  for (const Node& node : block.nodes) {
    Json& item = nodes.emplace_back(std::visit(OperationSaver(), node.operation));
    item["args"] = node.args;
    item["results"] = save(node.results);
  }
  return {{"nodes", std::move(nodes)}, {"results", block.results}};
}

const std::string& string_at(const Json& json, const char* key) {
  return json.at(key).get_ref<const std::string&>();
}

const Json::array_t& list_at(const Json& json, const char* key) {
  return json.at(key).get_ref<const Json::array_t&>();
}

template <typename Parse>
auto parse_field(const Json& json, const char* key, const Parse& parse) {
  Tokens tokens(string_at(json, key), key);
  auto result = parse(tokens);
  tokens.expect(Token::Kind::end, "nothing more");
  return result;
}

std::vector<Value> load_values(const Json& json, const char* key) {
  std::vector<Value> values;
  for (const Json& item : list_at(json, key)) {
    Value& value = values.emplace_back(Value{string_at(item, "name")});
    if (item.contains("type")) {
      value.type = parse_field(item, "type", parse_tensor_type);
    } else {
      value.signature = Signature{load_values(item, "parameters"), load_values(item, "results")};
    }
  }
  return values;
}

Block load_block(const Json& json);

Operation load_operation(const Json& json, const std::vector<Value>& results) {
  const std::string& op = string_at(json, "op");
  if (op == "constant" && results.size() == 1)
    return Constant{tensor_from_hex(results[0].type, string_at(json, "hex"))};
  if (op == "kernel") return KernelCall{parse_kernel(string_at(json, "kernel"))};
  if (op == "reshape") return Reshape{};
  if (op == "bind_size") return BindSize{string_at(json, "size")};
  const auto parse_sizes = [](Tokens& tokens) {
    return elaborate_sizes(tokens, parse_syntax(tokens));
  };
  if (op == "require")
    return Require{parse_field(json, "condition", parse_sizes), string_at(json, "message")};
  if (op == "loop") {
    return Repeat{parse_field(json, "turns", parse_sizes), load_values(json, "parameters"),
                  json.at("carried").get<size_t>(), json.at("is_conditional").get<bool>(),
                  load_block(json.at("body"))};
  }
  if (op == "if") return If{load_block(json.at("then")), load_block(json.at("else"))};
  if (op == "call") return Call{string_at(json, "function")};
  if (op == "closure") return Closure{string_at(json, "function")};
  if (op == "call_closure") return CallClosure{};
  if (op == "host_call")
    return HostCall{string_at(json, "name"), json.at("fills_results").get<bool>()};
  if (op == "sort") return Sort{json.at("axis").get<size_t>(), json.at("descending").get<bool>()};
  if (op == "non_max_suppression") return NonMaxSuppression{json.at("centered").get<bool>()};
  throw InputError("there is no operation '{}' with {} results", op, results.size());
}

Block load_block(const Json& json) {
  Block block{{}, json.at("results").get<std::vector<std::string>>()};
  for (const Json& item : list_at(json, "nodes")) {
    const std::vector<Value> results = load_values(item, "results");
    block.nodes.push_back(
        {load_operation(item, results), item.at("args").get<std::vector<std::string>>(), results});
  }
  return block;
}

Function load_function(const Json& json) {
  Function function{string_at(json, "name"), load_values(json, "parameters"),
                    load_block(json.at("body")),
                    json.at("result_names").get<std::vector<std::string>>()};
  if (json.contains("namesakes")) json.at("namesakes").get_to(function.namesakes);
  if (!json.contains("defaults")) return function;
  for (const Json& item : list_at(json, "defaults")) {
    const TensorType type = parse_field(item, "type", parse_tensor_type);
    function.defaults.emplace(string_at(item, "name"),
                              tensor_from_hex(type, string_at(item, "hex")));
  }
  return function;
}

Json save(const Function& function) {
  Json json{{"name", function.name},
            {"parameters", save(function.parameters)},
            {"body", save(function.body)},
            {"result_names", function.result_names}};
  if (!function.namesakes.empty()) json["namesakes"] = function.namesakes;
  for (const auto& [name, tensor] : function.defaults) {
    json["defaults"].push_back(
        {{"name", name}, {"type", to_text(type_of(tensor))}, {"hex", to_hex(tensor)}});
  }
  return json;
}

Program load_program(const Json& json) {
  if (!json.is_object() || json.value("format", "") != format_name)
    throw InputError("this JSON is not a Hone program");
  if (json.at("version") != format_version) {
    throw InputError("this program has version {}, and this Hone reads version {}; upgrade it",
                     json.at("version").dump(), format_version);
  }
  Program program;
  for (const Json& item : list_at(json, "functions"))
    program.functions.push_back(load_function(item));
  verify(program);
  return program;
}

}  // namespace

std::string to_json(const Program& program) {
  Json functions = Json::array();
  for (const Function& function : program.functions) functions.push_back(save(function));
  try {
    return Json{
        {"format", format_name}, {"version", format_version}, {"functions", std::move(functions)}}
        .dump(1);
  } catch (const Json::exception& error) {
    throw InputError("JSON can hold only names that are UTF-8: {}", error.what());
  }
}

Program program_from_json(std::string_view text) {
  const auto refusal = [](std::string_view why) {
    return InputError("this JSON is not a Hone program: {}", why);
  };
  Json json;
  try {
    json = parse_json(text);
  } catch (const InputError& error) {
    throw refusal(error.what());
  }
  try {
    return load_program(json);
  } catch (const Json::exception& error) {
    throw refusal(message_of(error));
  }
}

}  // namespace hone
