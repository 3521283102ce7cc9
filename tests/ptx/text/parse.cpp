#include "tests/ptx/text/parse.h"

#include "tests/ptx/instructions/instructions.h"
#include "tests/ptx/text/names.h"

namespace ptx {
namespace {

/// A fault whose message already has its line.
struct PlacedFault : Fault {
  using Fault::Fault;
};

class EntryParser {
 public:
  EntryParser(Tokens& tokens, const Isa& isa, const std::vector<Variable>& variables)
      : tokens_(tokens), isa_(isa), names_(entry_, variables) {}

  /// Reads what follows `.entry`.
  Entry parse() && {
    entry_.name = tokens_.next();
    tokens_.expect("(");
    while (!tokens_.accept(")")) {
      if (!entry_.parameters.empty()) tokens_.expect(",");
      tokens_.expect(".param");
      names_.declare_parameter(parse_variable(tokens_, Space::param));
    }
    while (!tokens_.accept("{")) parse_attribute();
    parse_scope();
    entry_.code.push_back({.flow = Instruction::Flow::exit, .name = "ret", .line = tokens_.line()});
    names_.finish();
    constexpr uint32_t most_static_bytes = 48 << 10;
    if (entry_.static_shared_bytes > most_static_bytes) {
      throw Fault("{} has {} bytes of static shared memory; more than {} must be dynamic",
                  entry_.name, entry_.static_shared_bytes, most_static_bytes);
    }
    return std::move(entry_);
  }

 private:
  void parse_attribute() {
    const std::string_view name = tokens_.next();
    Extents values{1, 1, 1};
    for (size_t i = 0; i < values.size() && (i == 0 || tokens_.accept(",")); ++i)
      values[i] = tokens_.integer();
    if (name == ".maxntid") {
      entry_.most_threads = values;
    } else if (name == ".reqntid") {
      entry_.required_threads = values;
    } else if (name != ".minnctapersm" && name != ".maxnreg") {  // These guide only the assembler.
      throw Fault("the interpreter does not know {}", name);
    }
  }

  /// Reads what follows `{`.
  void parse_scope() {
    names_.open_scope();
    for (int ahead = 0, depth = 0; depth >= 0 && !tokens_.peek(ahead).empty(); ++ahead) {
      const std::string_view token = tokens_.peek(ahead);
      depth += token == "{" ? 1 : token == "}" ? -1 : 0;
      if (depth == 0 && tokens_.peek(ahead + 1) == ":") names_.declare_label(token);
    }
    while (!tokens_.accept("}")) parse_statement();
    names_.close_scope();
  }

  void parse_statement() {
    if (tokens_.accept("{")) return parse_scope();
    if (tokens_.accept(".loc")) return tokens_.skip_line();
    if (tokens_.peek(1) == ":") return parse_label();
    if (tokens_.accept(".pragma")) {
      tokens_.next();
    } else if (tokens_.accept(".reg")) {
      parse_registers();
    } else if (tokens_.accept(".shared")) {
      names_.declare_variable(parse_variable(tokens_, Space::shared));
    } else if (tokens_.accept(".local")) {
      names_.declare_variable(parse_variable(tokens_, Space::local));
    } else {
      parse_instruction();
    }
    tokens_.expect(";");
  }

  void parse_label() {
    const std::string_view name = tokens_.next();
    tokens_.expect(":");
    if (!tokens_.accept(".branchtargets")) return names_.define_label(name);
    names_.define_targets(name, parse_operands());
    tokens_.expect(";");
  }

  void parse_registers() {
    const std::string_view type_name = tokens_.next();
    const std::optional<Type> type = type_named(type_name.substr(1));
    if (!type) throw Fault("the interpreter knows no register of {}", type_name);
    do {
      const std::string_view name = tokens_.next();
      std::optional<uint64_t> count;
      if (tokens_.accept("<")) {
        count = tokens_.integer();
        tokens_.expect(">");
      }
      names_.declare_registers(name, type->width(), count);
    } while (tokens_.accept(","));
  }

  void parse_instruction() {
    Instruction instruction;
    if (tokens_.accept("@")) {
      const Operand guard = parse_value();
      if (guard.kind != Operand::reg || guard.bits != 1) throw Fault("a guard must be a predicate");
      instruction.guard = guard.row;
      instruction.is_guard_negated = guard.is_negated;
    }
    instruction.name = tokens_.next();
    instruction.line = tokens_.line();
    try {
      decode(isa_, entry_, instruction,
             tokens_.peek() == ";" ? std::vector<Operand>() : parse_operands());
    } catch (const Fault& fault) {
      throw PlacedFault("line {} ({}): {}", instruction.line, instruction.name, fault.what());
    }
    entry_.code.push_back(std::move(instruction));
  }

  std::vector<Operand> parse_operands() {
    std::vector<Operand> operands;
    do operands.push_back(parse_operand());
    while (tokens_.accept(","));
    return operands;
  }

  Operand parse_operand() {
    if (tokens_.accept("[")) return parse_address();
    if (tokens_.accept("{")) {
      Operand list{.kind = Operand::vector, .parts = parse_operands()};
      tokens_.expect("}");
      return list;
    }
    Operand first = parse_value();
    if (!tokens_.accept("|")) return first;
    return {.kind = Operand::pair, .parts = {first, parse_value()}};
  }

  Operand parse_address() {
    Operand address{.kind = Operand::address, .parts = {parse_value()}};
    if (tokens_.accept("+")) address.value = tokens_.integer();
    if (tokens_.accept(",")) {
      tokens_.expect("{");
      for (const Operand& coordinate : parse_operands()) address.parts.push_back(coordinate);
      tokens_.expect("}");
    }
    tokens_.expect("]");
    return address;
  }

  Operand parse_value() {
    if (tokens_.accept("_")) return {Operand::sink};
    const std::string_view text = tokens_.peek();
    for (const auto& [prefix, bits] : {std::pair{"0f", 32}, {"0F", 32}, {"0d", 64}, {"0D", 64}}) {
      if (!text.starts_with(prefix)) continue;
      return {
          .kind = Operand::real, .bits = bits, .value = number_in(tokens_.next().substr(2), 16)};
    }
    if (text.find_first_of("-0123456789") == 0)
      return {.kind = Operand::integer, .value = tokens_.integer()};
    const bool is_negated = tokens_.accept("!");
    Operand named = names_.find(tokens_.next());
    named.is_negated = is_negated;
    return named;
  }

  Tokens& tokens_;
  const Isa& isa_;
  Entry entry_;
  Names names_;
};

/// The first version of PTX that has the target.
int first_version(const Isa& isa) {
  if (isa.capability == 90 && isa.is_specific) return 80;
  constexpr std::pair<int, int> firsts[]{{120, 87}, {100, 86}, {89, 78}, {87, 74},
                                         {86, 71},  {80, 70},  {75, 63}};
  for (const auto& [capability, version] : firsts)
    if (isa.capability >= capability) return version;
  return 0;
}

Isa parse_header(Tokens& tokens) {
  Isa isa;
  tokens.expect(".version");
  const std::string_view version = tokens.next();
  const size_t dot = version.find('.');
  isa.version = static_cast<int>(10 * number_in(version.substr(0, dot), 10) +
                                 number_in(version.substr(dot + 1), 10));
  tokens.expect(".target");
  std::string_view target = tokens.next();
  if (!target.starts_with("sm_")) throw Fault("{} is not a target", target);
  isa.is_specific = target.ends_with('a');
  isa.capability =
      static_cast<int>(number_in(target.substr(3, target.size() - (isa.is_specific ? 4 : 3)), 10));
  if (isa.version < first_version(isa)) throw Fault("PTX {} has no {}", version, target);
  tokens.expect(".address_size");
  tokens.expect("64");
  return isa;
}

Module parse_directives(Tokens& tokens) {
  Module module{parse_header(tokens)};
  std::vector<Variable> variables;
  while (!tokens.peek().empty()) {
    const std::string_view directive = tokens.next();
    if (directive == ".entry") {
      module.entries.push_back(EntryParser(tokens, module.isa, variables).parse());
    } else if (directive == ".shared" || directive == ".global" || directive == ".const") {
      variables.push_back(
          parse_variable(tokens, directive == ".shared" ? Space::shared : Space::global));
      tokens.expect(";");
    } else if (directive == ".file") {
      tokens.skip_line();
    } else if (directive == ".section") {  // It is for debuggers.
      while (!tokens.accept("}")) tokens.next();
    } else if (directive != ".visible" && directive != ".extern" && directive != ".weak") {
      throw Fault("the interpreter does not know {}", directive);
    }
  }
  return module;
}

}  // namespace

Module parse_module(std::string_view text) {
  Tokens tokens(text);
  try {
    return parse_directives(tokens);
  } catch (const PlacedFault&) {
    throw;
  } catch (const Fault& fault) {
    throw Fault("line {}: {}", tokens.line(), fault.what());
  }
}

}  // namespace ptx
