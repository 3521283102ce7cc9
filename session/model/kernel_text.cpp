#include "session/model/kernel_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "session/base/text.h"

namespace hone {
namespace {

// How much is spelled out before "and N more".
constexpr size_t most_operators = 12;
constexpr size_t most_names_in_summary = 3;
constexpr size_t most_names_in_line = 12;
constexpr size_t most_ranges = 6;
constexpr size_t most_types = 8;

/// `left_out` more were never listed.
std::string joined(std::vector<std::string> items, size_t most, std::string_view separator = ", ",
                   size_t left_out = 0) {
  if (items.size() > most) {
    left_out += items.size() - most;
    items.resize(most);
  }
  const std::string text = fmt::to_string(fmt::join(items, separator));
  return left_out > 0 ? fmt::format("{} and {} more", text, left_out) : text;
}

/// Writes a repeated item once: "2 x f32[19]".
std::vector<std::string> counted(const std::vector<std::string>& items) {
  std::vector<std::string> runs;
  for (auto first = items.begin(); first != items.end();) {
    const auto last = std::find_if(first, items.end(), [&](auto& item) { return item != *first; });
    runs.push_back(last - first > 1 ? fmt::format("{} x {}", last - first, *first) : *first);
    first = last;
  }
  return runs;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Names that are alike but for one number.
class NamePattern {
 public:
  explicit NamePattern(std::string name) : first_(std::move(name)) {}

  /// Says whether the name fits.
  bool add(const std::string& name) {
    if (name == first_) return true;
    auto start = static_cast<size_t>(std::ranges::mismatch(name, first_).in1 - name.begin());
    while (start > 0 && is_digit(name[start - 1])) --start;
    const std::optional<Field> own = field_at(first_, start);
    const std::optional<Field> other = field_at(name, start);
    if (!own || !other || own->rest != other->rest || (!numbers_.empty() && start != start_))
      return false;
    start_ = start;
    numbers_.insert({own->number, other->number});
    return true;
  }

  /// "layer.{0..3,7}/MatMul".
  std::string text() const {
    if (numbers_.empty()) return first_;
    std::vector<std::string> ranges;
    for (const int64_t low : numbers_) {
      if (numbers_.contains(low - 1)) continue;
      int64_t high = low;
      while (numbers_.contains(high + 1)) ++high;
      ranges.push_back(high == low ? std::to_string(low) : fmt::format("{}..{}", low, high));
    }
    return fmt::format("{}{{{}}}{}", first_.substr(0, start_), joined(ranges, most_ranges, ","),
                       field_at(first_, start_).value().rest);
  }

 private:
  struct Field {
    int64_t number = 0;
    std::string_view rest;
  };

  /// A number with a leading zero does not count, since printing it would change the name.
  static std::optional<Field> field_at(std::string_view name, size_t start) {
    name.remove_prefix(start);
    const auto digits =
        static_cast<size_t>(std::ranges::find_if_not(name, is_digit) - name.begin());
    if (digits == 0 || digits > 15 || (digits > 1 && name[0] == '0')) return std::nullopt;
    return Field{std::stoll(std::string(name.substr(0, digits))), name.substr(digits)};
  }

  std::string first_;
  size_t start_ = 0;  ///< Of the number.
  std::set<int64_t> numbers_;
};

std::string names_text(const std::vector<std::string>& names, size_t most) {
  std::vector<NamePattern> patterns;
  std::set<std::string_view> left_out;
  for (const std::string& name : names) {
    if (std::ranges::any_of(patterns, [&](NamePattern& each) { return each.add(name); })) continue;
    if (patterns.size() < most) {
      patterns.emplace_back(name);
    } else {
      left_out.insert(name);
    }
  }
  std::vector<std::string> texts;
  texts.reserve(patterns.size());
  for (const NamePattern& pattern : patterns) texts.push_back(pattern.text());
  return joined(texts, most, ", ", left_out.size());
}

/// People know a layer by its product, and not by the views and scales that come before it.
const SourceNode& main_node(const SourceNodes& nodes) {
  constexpr std::array words{"conv", "matmul", "gemm", "dense", "einsum", "attention"};
  for (const SourceNode& node : nodes) {
    std::string op = node.op;
    std::ranges::transform(op, op.begin(), [](unsigned char c) { return std::tolower(c); });
    if (std::ranges::any_of(words, [&](auto word) { return op.find(word) != std::string::npos; }))
      return node;
  }
  return nodes.front();
}

}  // namespace

SourceText describe_sources(const std::vector<SourceNodes>& calls) {
  std::vector<std::string> operators;
  std::map<std::string, std::vector<std::string>> names;
  std::vector<std::string> main_names;
  for (const SourceNodes& nodes : calls) {
    for (const auto& [op, name] : nodes) {
      const auto [entry, is_new] = names.try_emplace(printable(op));
      if (is_new) operators.push_back(entry->first);
      entry->second.push_back(printable(name));
    }
    if (!nodes.empty()) main_names.push_back(printable(main_node(nodes).name));
  }
  if (operators.empty()) return {};
  SourceText text{fmt::format("{} at {}", joined(operators, most_operators),
                              names_text(main_names, most_names_in_summary))};
  for (const std::string& op : operators)
    text.nodes.push_back(fmt::format("{}: {}", op, names_text(names[op], most_names_in_line)));
  return text;
}

KernelShapes shapes_of(const Kernel& kernel, const Bindings& sizes) {
  const auto text = [&](const TensorType& type) { return to_text(bind_sizes(type, sizes)); };
  KernelShapes shapes;
  for (const Input& input : kernel.inputs) shapes.inputs.push_back(text(input.type));
  for (const std::string& name : kernel.outputs)
    shapes.outputs.push_back(text(kernel.type_of(name)));
  return shapes;
}

std::string to_text(const KernelShapes& shapes) {
  return fmt::format("{} -> {}",
                     shapes.inputs.empty() ? "()" : joined(counted(shapes.inputs), most_types),
                     joined(counted(shapes.outputs), most_types));
}

}  // namespace hone
