#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/ops/codes.h"
#include "compiler/ops/emitter.h"

namespace hone::onnx {

/// What is known of values that are stored as codes, by the values' names.
struct Encodings {
  struct Source {
    ops::EncodedTensor tensor;
    bool is_transposed = false;
  };

  /// The bytes of 4-bit tensors, which stand for those tensors.
  std::map<std::string, ops::Codes> packed;

  /// Floats that were decoded. A reader that takes the source in their place leaves them unused.
  std::map<std::string, Source> sources;
};

/// A sequence is no value at run time. Its name stands for the tensors that it holds.
struct Sequence {
  /// Equal stretches of a tensor's axis, of which the last may be short.
  struct Pieces {
    Value whole;
    size_t axis = 0;
    Expr length = 1;
    bool keeps_axis = false;
  };

  /// It starts with one of these two, if any.
  std::optional<Pieces> pieces;
  std::optional<size_t> carried;  ///< All that earlier turns gave a loop's input of this number.
  std::vector<Value> items;

  /// If the turns of a loop may give tensors that differ along one axis: all, joined along it.
  struct Joined {
    Value whole;
    size_t axis = 0;
  };
  std::optional<Joined> joined;
};

/// One node on its way to becoming kernels. Its accessors throw `InputError` for an input or
/// attribute that is missing or of the wrong kind, and note what was read. Whatever is left unread
/// is refused by name, so nothing in a model is ever ignored by accident.
class NodeImport {
 public:
  /// What a node shares with the others.
  struct Surroundings {
    ops::Emitter& graph;
    Encodings& encodings;
    std::map<std::string, Expr>& answers;  ///< For `once`.
    std::map<std::string, Sequence>& sequences;
    /// Takes the graph's inputs, and for a loop's body the number of the turn.
    std::function<std::vector<Value>(const Graph&, const std::vector<Value>&,
                                     const std::optional<Value>&)>
        import_graph;
    std::function<Value(std::optional<int64_t> seed)> random_key;
    std::function<void(const std::string& size, int64_t value)> fix_size;
  };

  /// `node` has no `AttributeReference` left.
  NodeImport(const Node& node, int64_t opset, std::vector<std::optional<Value>> inputs,
             Surroundings surroundings);

  ops::Emitter& graph() const { return around_.graph; }
  Encodings& encodings() const { return around_.encodings; }
  int64_t opset() const { return opset_; }

  /// The operator in snake case, for naming kernels.
  std::string kernel_name() const;

  bool has_input(size_t n) const { return n < inputs_.size() && inputs_[n]; }
  const Value& input(size_t n = 0);
  std::optional<Value> optional_input(size_t n);
  std::vector<Value> inputs();  ///< All that are given, and at least the first.
  const TensorType& type(size_t n = 0) { return input(n).type; }
  std::optional<TensorType> optional_type(size_t n);
  const Shape& shape(size_t n = 0) { return type(n).shape; }
  size_t rank() { return shape().size(); }

  /// An input that must have the given shape. `what` names it in the error.
  Value shaped_input(size_t n, std::string_view what, const Shape& shape);

  /// Only `codes` reads an input of 4-bit integers. It also takes 8-bit ones, of a fixed shape.
  bool is_packed(size_t n) const;
  ops::Codes codes(size_t n);

  /// Only these read a sequence. The last is for an input that may also be a tensor.
  bool is_sequence(const Value& value) const { return around_.sequences.contains(value.name); }
  const Sequence& sequence(const Value& value) const;
  const Value& any_input(size_t n);
  size_t input_count() const { return inputs_.size(); }

  /// The value that stands for it.
  Value define(Sequence sequence);

  /// A `u64` scalar that differs from node to node, from turn to turn of the loops around it, and
  /// with the model's seed. The attribute "seed" takes the place of the node and of that seed.
  Value random_key();

  /// An input's only element, and all of its elements as `i64`. See `Emitter::elements`.
  Expr scalar(size_t n);
  std::vector<Expr> list(size_t n);

  /// A list that was the attribute `name` until it became input `n` in opset `since`.
  std::optional<std::vector<Expr>> list(const std::string& name, size_t n, int64_t since);

  size_t output_count() const { return node_.outputs.size(); }
  bool wants_output(size_t n) const { return n < output_count() && !node_.outputs[n].empty(); }

  bool has(const std::string& name) const { return node_.attributes.contains(name); }
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {});
  bool flag(const std::string& name, bool fallback = false);
  double real(const std::string& name, std::optional<double> fallback = {});
  std::string text(const std::string& name, std::optional<std::string> fallback = {});
  std::vector<int64_t> integers(const std::string& name);  ///< Empty if there is none.
  std::vector<double> reals(const std::string& name);
  std::vector<std::string> texts(const std::string& name);  ///< Empty if there is none.
  Tensor tensor(const std::string& name);
  DType dtype(const std::string& name, std::optional<DType> fallback = {});

  /// The attribute "axis" of the first input.
  size_t axis(std::optional<int64_t> fallback = {});

  /// What a text attribute stands for. The first of `options` is the default.
  template <typename T>
  T choice(const std::string& name, std::initializer_list<std::pair<const char*, T>> options) {
    const std::string given = text(name, options.begin()->first);
    for (const auto& [spelling, meaning] : options) {
      if (given == spelling) return meaning;
    }
    refuse_value(name, given);
  }

  /// Accepts an attribute that cannot change the result.
  void ignore(const std::string& name) { attributes_read_.insert(name); }

  /// Refuses an integer attribute unless it has its default.
  void require_default(const std::string& name, int64_t value);

  /// Emits the nodes of a graph attribute, and gives its outputs.
  std::vector<Value> subgraph(const std::string& name, const std::vector<Value>& inputs = {},
                              const std::optional<Value>& turn = {});

  /// Calls `kernel` on as many of the given inputs as it takes.
  std::vector<Value> run(Kernel kernel);

  /// Tells the importer that no call succeeds unless `extent` is `value`. If the extent is a
  /// dimension of the model's inputs, and the value is a number, the dimension becomes that number.
  void fix_extent(const Expr& extent, const Expr& value);

  /// What `answer` gave for the first node of this graph that asked `question`.
  Expr once(const std::string& question, const std::function<Expr()>& answer);

  void refuse_unread() const;

 private:
  template <typename T>
  T attribute(const std::string& name, const char* kind, std::optional<T> fallback = {});

  [[noreturn]] static void refuse_value(const std::string& name, const std::string& value);

  const Node& node_;
  int64_t opset_;
  std::vector<std::optional<Value>> inputs_;
  Surroundings around_;
  std::set<size_t> inputs_read_;
  std::set<std::string> attributes_read_;
};

}  // namespace hone::onnx
