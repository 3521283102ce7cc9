#include "runtime/state/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/vm/machine.h"

namespace hone {
namespace {

using state::find_named;

size_t number_of(const std::vector<TensorSignature>& tensors, const std::string& name,
                 std::string_view role) {
  const std::optional<size_t> found = find_named(tensors, name);
  if (!found) throw InputError("the function has no {} \"{}\" to carry state in", role, name);
  return *found;
}

}  // namespace

/// Sends each result to the state, or to the caller if it wants any.
class Session::Router final : public vm::Outputs {
 public:
  Router(Session& session, vm::Launcher& launcher, vm::Outputs* callers)
      : session_(session), launcher_(launcher), callers_(callers) {}

  bool lend(size_t output, vm::Value& value) override {
    const auto [is_held, number] = session_.routes_[output];
    if (is_held) return session_.held_[number].tensor.lend_next(value);
    return callers_ != nullptr && callers_->lend(number, value);
  }

  void deliver(size_t output, const vm::Value& value, const std::string& name) override {
    const auto [is_held, number] = session_.routes_[output];
    if (!is_held) {
      if (callers_ != nullptr) callers_->deliver(number, value, name);
      return;
    }
    Held& held = session_.held_[number];
    // Optimum's decoders give an empty tensor for the encoder's keys once they have a past.
    if (session_.is_decoder_ && value.byte_count() == 0) return held.tensor.keep();
    held.tensor.stage(value, launcher_);
    if (&held == session_.first_growing())
      vm::require_within_capacity(value.shape[*held.tensor.axis()], session_.capacity_);
  }

 private:
  Session& session_;
  vm::Launcher& launcher_;
  vm::Outputs* callers_;
};

Session::Session(Module module, int64_t capacity, std::vector<StatePair> pairs,
                 std::string_view function)
    : module_(std::move(module)),
      whole_(&module_.function(function)),
      code_(&module_.loaded().find_function(function)),
      capacity_(capacity),
      is_decoder_(state::is_decoder(*whole_)),
      signature_{.name = whole_->name},
      values_(whole_->inputs.size()) {
  if (capacity < 1 || capacity > INT32_MAX)
    throw InputError("a session's capacity must be from 1 to {}, not {}", INT32_MAX, capacity);
  if (pairs.empty()) pairs = state::usual_pairs(*whole_);
  if (pairs.empty()) {
    throw InputError(
        "the function has no state by the usual names, past_key_values.* and present.*; name each "
        "pair of an input and an output");
  }
  grows_in_place_ = !code_->caches.empty();
  for (const vm::Cache& cache : code_->caches) {
    grows_in_place_ &= std::ranges::any_of(pairs, [&](const StatePair& pair) {
      return pair.input == whole_->inputs[cache.parameter].name &&
             pair.output == whole_->outputs[cache.result].name;
    });
  }
  for (const StatePair& pair : pairs) hold(pair);

  for (size_t i = 0; i < whole_->inputs.size(); ++i) {
    const TensorSignature& input = whole_->inputs[i];
    if (std::ranges::count(held_, i, &Held::input) > 0) continue;
    if (auto supplied = is_decoder_ ? state::SuppliedInput::of(input) : std::nullopt) {
      held_.push_back({i, {}, {module_.device(), input, {}, 0}, std::move(supplied)});
    } else {
      given_.push_back(i);
      signature_.inputs.push_back(input);
    }
  }
  for (size_t i = 0; i < whole_->outputs.size(); ++i) {
    const size_t held = std::ranges::find(held_, std::optional(i), &Held::output) - held_.begin();
    const bool is_held = held < held_.size();
    routes_.push_back({is_held, is_held ? held : signature_.outputs.size()});
    if (!is_held) signature_.outputs.push_back(whole_->outputs[i]);
  }
}

void Session::hold(const StatePair& pair) {
  const size_t input = number_of(whole_->inputs, pair.input, "input");
  const TensorSignature& taken = whole_->inputs[input];
  std::optional<size_t> output;
  if (!pair.output.empty()) {
    output = number_of(whole_->outputs, pair.output, "output");
    const TensorSignature& given = whole_->outputs[*output];
    if (given.dtype != taken.dtype || given.shape.size() != taken.shape.size()) {
      throw InputError("the output \"{}\" is {}, so it cannot become the input \"{}\", which is {}",
                       given.name, given.type_text, taken.name, taken.type_text);
    }
  }
  for (const Held& other : held_) {
    if (other.input == input || (output && other.output == output))
      throw InputError("\"{}\" is in two pairs", other.input == input ? pair.input : pair.output);
  }
  if (is_decoder_ && taken.name == state::token_input)
    throw InputError("a decoder's \"{}\" cannot be state", taken.name);
  const auto cache = std::ranges::find(code_->caches, input, &vm::Cache::parameter);
  const bool is_cache = grows_in_place_ && cache != code_->caches.end();
  const std::optional<size_t> axis = is_cache ? cache->axis : growing_axis(input, output);
  held_.push_back({input, output, {module_.device(), taken, axis, is_cache ? capacity_ : 0}});
}

/// The last symbolic axis along which the output's extent is none that the inputs have. A mask does
/// not count, since it is as long as the cache will be.
std::optional<size_t> Session::growing_axis(size_t input, std::optional<size_t> output) const {
  const TensorSignature& taken = whole_->inputs[input];
  // With all sizes equal, an extent that only broadcasts them is that size too.
  constexpr int64_t any_size = 1009;
  const std::vector<int64_t> equal_sizes(code_->sizes.variables.size(), any_size);
  for (size_t axis = taken.shape.size(); output && axis-- > 0;) {
    if (taken.shape[axis] != TensorSignature::symbolic) continue;
    const std::string& next = whole_->outputs[*output].dimensions[axis];
    const auto has_it = [&](const TensorSignature& other) {
      return other.name != state::mask_input && std::ranges::count(other.dimensions, next) > 0;
    };
    const vm::SizeId extent = code_->results[*output].type.shape[axis];
    if (next.empty() ? code_->sizes.evaluate(extent, equal_sizes) != any_size
                     : std::ranges::none_of(whole_->inputs, has_it)) {
      return axis;
    }
  }
  return std::nullopt;
}

size_t Session::find_held(std::string_view input) const {
  for (size_t i = 0; i < held_.size(); ++i) {
    if (whole_->inputs[held_[i].input].name == input) return i;
  }
  throw InputError("the session holds no input \"{}\"", input);
}

const Session::Held* Session::first_growing() const {
  const auto grows = [](const Held& held) { return held.tensor.axis().has_value(); };
  const auto found = std::ranges::find_if(held_, grows);
  return found == held_.end() ? nullptr : &*found;
}

Tensor Session::first_value(const Held& held, std::span<const Tensor> inputs) const {
  const TensorSignature& input = whole_->inputs[held.input];
  if (input.default_value) return *input.default_value;
  if (!held.output) throw InputError("set the session's \"{}\" before the first call", input.name);
  Dimensions known;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<std::string>& names = signature_.inputs[i].dimensions;
    for (size_t axis = 0; axis < std::min(names.size(), inputs[i].shape().size()); ++axis) {
      if (!names[axis].empty()) known.emplace(names[axis], inputs[i].shape()[axis]);
    }
  }
  std::vector<int64_t> shape = input.shape;
  if (held.tensor.axis()) shape[*held.tensor.axis()] = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != TensorSignature::symbolic) continue;
    auto size = known.find(input.dimensions[axis]);
    if (size == known.end()) size = known.find(whole_->outputs[*held.output].dimensions[axis]);
    if (size == known.end()) {
      throw InputError("no input gives the shape of the state \"{}\", which is {}; set it first",
                       input.name, input.type_text);
    }
    shape[axis] = size->second;
  }
  return {input.dtype, std::move(shape)};
}

const Tensor* Session::checked_tokens(std::span<const Tensor> inputs) const {
  if (inputs.size() != given_.size())
    throw InputError("the session takes {} inputs, not {}", given_.size(), inputs.size());
  if (!is_decoder_) return nullptr;
  const size_t number = find_named(signature_.inputs, state::token_input).value();
  const Tensor& tokens = inputs[number];
  const TensorSignature& wanted = signature_.inputs[number];
  if (tokens.shape().size() != 2 || tokens.dtype() != wanted.dtype) {
    throw InputError("the input \"{}\" must be {}, but it is {}[{}]", wanted.name, wanted.type_text,
                     to_string(tokens.dtype()), fmt::join(tokens.shape(), ", "));
  }
  vm::require_within_capacity(length_ + tokens.shape()[1], capacity_);
  return &tokens;
}

void Session::call(Executor& executor, std::span<const Tensor> inputs, vm::Outputs* outputs) {
  executor.machine().require_idle();
  const Tensor* tokens = checked_tokens(inputs);
  for (size_t i = 0; i < inputs.size(); ++i) values_[given_[i]].borrow(inputs[i]);
  for (Held& held : held_) {
    vm::Value& value = values_[held.input];
    if (held.supplied && !held.tensor.is_set()) {
      held.supplied->lend(value, tokens->shape()[0], length_, tokens->shape()[1]);
      continue;
    }
    if (!held.tensor.is_set()) held.tensor.start_from(first_value(held, inputs));
    held.tensor.lend(value);
  }

  vm::Launcher& launcher = executor.launcher_of(module_);
  Router router(*this, launcher, outputs);
  executor.machine().run({module_.loaded(), *code_, launcher, router,
                          grows_in_place_ ? capacity_ : 0, outputs == nullptr && has_only_caches()},
                         std::span<const vm::Value>(values_));
  launcher.end_call();

  for (Held& held : held_) {
    if (held.output) held.tensor.commit();
  }
  if (tokens != nullptr) {
    length_ += tokens->shape()[1];
  } else if (const Held* growing = first_growing()) {
    length_ = growing->tensor.length();
  }
}

std::vector<Tensor> Session::run(Executor& executor, std::span<const Tensor> inputs) {
  vm::HostOutputs outputs(executor.launcher_of(module_), signature_.outputs.size());
  call(executor, inputs, &outputs);
  return outputs.take();
}

void Session::run_into(Executor& executor, std::span<const Tensor> inputs,
                       std::span<const Tensor> outputs) {
  if (outputs.size() != signature_.outputs.size())
    throw InputError("the session gives {} outputs, not {}", signature_.outputs.size(),
                     outputs.size());
  vm::HostOutputs given(executor.launcher_of(module_), outputs);
  call(executor, inputs, &given);
}

void Session::feed(Executor& executor, std::span<const Tensor> inputs) {
  const Tensor* tokens = checked_tokens(inputs);
  const auto was_set = [](const Held& held) { return held.supplied && held.tensor.is_set(); };
  if (tokens == nullptr || tokens->shape()[1] <= state::piece_tokens || inputs.size() > 1 ||
      !has_only_caches() || std::ranges::any_of(held_, was_set)) {
    return call(executor, inputs, nullptr);
  }
  const int64_t before = length_;
  const int64_t count = tokens->shape()[1];
  std::vector<bool> had_value(held_.size());
  for (size_t i = 0; i < held_.size(); ++i) had_value[i] = held_[i].tensor.is_set();
  try {
    for (int64_t begin = 0; begin < count; begin += state::piece_tokens) {
      const Tensor piece = state::token_columns(
          *tokens, begin, std::min(count, begin + state::piece_tokens), tokens->dtype());
      call(executor, {&piece, 1}, nullptr);
    }
  } catch (...) {
    const int64_t added = std::exchange(length_, before) - before;
    for (size_t i = 0; i < held_.size(); ++i) {
      state::Carried& tensor = held_[i].tensor;
      if (!had_value[i]) {
        tensor.clear();
      } else if (held_[i].output) {
        tensor.truncate(tensor.length() - added);
      }
    }
    throw;
  }
}

void Session::reset() {
  for (Held& held : held_) held.tensor.clear();
  length_ = 0;
}

bool Session::has_only_caches() const {
  return grows_in_place_ && std::ranges::all_of(held_, [](const Held& held) {
           return !held.output || held.tensor.is_cache();
         });
}

void Session::truncate(int64_t length) {
  if (length < 0 || length > length_)
    throw InputError("cannot truncate a session of length {} to {}", length_, length);
  if (length == length_) return;
  const auto differs = [&](const Held& held) {
    return held.output && held.tensor.length() != length_;
  };
  if (!has_only_caches() || std::ranges::any_of(held_, differs))
    throw InputError("only caches that grow in place together can be truncated; reset the session");
  for (Held& held : held_) {
    if (!held.output) continue;
    held.tensor.truncate(length);
    if (length == 0 && !whole_->inputs[held.input].default_value) held.tensor.clear();
  }
  length_ = length;
}

void Session::set(std::string_view input, const Tensor& value) {
  Held& held = held_[find_held(input)];
  held.tensor.assign(value);
  if (&held == first_growing()) length_ = held.tensor.length();
}

Tensor Session::get(std::string_view input) const {
  const Held& held = held_[find_held(input)];
  if (!held.tensor.is_set()) throw InputError("the session's \"{}\" has no value yet", input);
  return held.tensor.copy();
}

}  // namespace hone
