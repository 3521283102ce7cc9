#include "runners/trial/harness.h"

#include <sys/time.h>

#include <algorithm>

#include "runners/trial/fenced_array.h"
#include "runners/trial/inputs.h"
#include "runtime/base/error.h"
#include "runtime/devices/traits.h"

namespace hone {
namespace {

/// A GPU's driver compiles code as it is loaded, and some finish in its first call.
constexpr Seconds driver_allowance{30};

constexpr std::byte first_mark{0xa5};

/// Raises SIGALRM unless it is destroyed in time.
class Watchdog {
 public:
  explicit Watchdog(Seconds limit) {
    set(std::max<int64_t>(1, std::chrono::duration_cast<std::chrono::microseconds>(limit).count()));
  }
  ~Watchdog() { set(0); }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

 private:
  static void set(int64_t microseconds) {
    const itimerval timer{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
  }
};

}  // namespace

Harness::Harness(const TrialTask& task, Executor& executor, ColdMemory* cold_memory)
    : task_(task), executor_(&executor), cold_memory_(cold_memory) {
  for (const TrialTensor& input : task.inputs) {
    const FencedTensor& fenced = inputs_.emplace_back(input.dtype, input.shape);
    fill_uniform(fenced.tensor(), input.low, input.high, task.seed * 1009 + inputs_.size());
    if (input.is_sorted) sort_integers(fenced.tensor());
  }
  for (const TrialTensor& output : task.outputs) {
    results_.push_back(outputs_.emplace_back(output.dtype, output.shape).tensor());
  }
  device_ = open_device_with_memory(task.target);
  if (device_ == nullptr) return;
  for (const FencedTensor& input : inputs_)
    gpu_inputs_.push_back(fenced_copy(*device_, input.tensor()));
  for (const Tensor& result : results_) gpu_results_.push_back(fenced_copy(*device_, result));
}

std::optional<size_t> Harness::find_input(const std::string& name) const {
  for (size_t i = 0; i < task_.inputs.size(); ++i) {
    if (task_.inputs[i].name == name) return i;
  }
  return std::nullopt;
}

LoadedCode Harness::load(std::string_view module, Seconds call_limit) {
  // Packing is untuned, and touches fresh pages.
  const Watchdog watchdog(10 * call_limit + (device_ != nullptr ? driver_allowance : Seconds()));
  LoadedCode code{.module = Module::from_bytes(module), .call_limit = call_limit};
  std::vector<Tensor> packed;
  if (code.module.has_function("prepare")) {
    const FunctionSignature& prepare = code.module.function("prepare");
    std::vector<Tensor> constants;
    for (const TensorSignature& input : prepare.inputs) {
      // The schedule may have merged axes.
      constants.push_back(inputs_[find_input(input.name).value()].tensor().reshaped(input.shape));
    }
    for (const TensorSignature& output : prepare.outputs) {
      packed.push_back(code.prepared.emplace_back(output.dtype, output.shape).tensor());
    }
    guard_ends(code, true);
    executor_->run_into(code.module, "prepare", constants, packed);
  }
  for (const TensorSignature& parameter : code.module.function("main").inputs) {
    if (const std::optional<size_t> input = find_input(parameter.name)) {
      code.arguments.push_back(inputs_[*input].tensor());
      code.inputs.push_back(*input);
      code.is_constant.push_back(task_.inputs[*input].is_constant);
      if (device_ != nullptr) code.gpu_arguments.push_back(gpu_inputs_[*input]);
    }
  }
  code.arguments.insert(code.arguments.end(), packed.begin(), packed.end());
  code.is_constant.resize(code.arguments.size(), true);
  for (size_t i = 0; device_ != nullptr && i < packed.size(); ++i)
    code.gpu_arguments.push_back(fenced_copy(*device_, packed[i]));
  return code;
}

void Harness::guard_ends(const LoadedCode& code, bool faults) const {
  for (const std::vector<FencedTensor>* tensors : {&inputs_, &outputs_, &code.prepared}) {
    for (const FencedTensor& tensor : *tensors) tensor.guard_end(faults);
  }
}

void Harness::call(const LoadedCode& code, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> arguments = code.arguments;
  std::vector<gpu::Array> gpu_arguments = code.gpu_arguments;
  for (size_t i = 0; i < code.inputs.size(); ++i) {
    const Tensor& input = inputs[code.inputs[i]];
    // Nudging a narrow weight or scale would excuse too much.
    const bool is_fixed = code.is_constant[i] && byte_size(input.dtype()) < 4;
    if (is_fixed || input.bytes().data() == arguments[i].bytes().data()) continue;
    arguments[i] = input;
    if (code.module.device() != nullptr) gpu_arguments[i] = fenced_copy(*device_, input);
  }
  if (code.module.device() == nullptr) {
    const Watchdog watchdog(code.call_limit);
    guard_ends(code, true);
    executor_->run_into(code.module, "main", arguments, results_);
    guard_ends(code, false);
    return;
  }
  const Watchdog watchdog(code.call_limit +
                          (device_->compiles_lazily() ? driver_allowance : Seconds()));
  for (size_t i = 0; i < results_.size(); ++i) gpu_results_[i].upload(results_[i]);
  executor_->enqueue(code.module, "main", gpu_arguments, gpu_results_);
  executor_->wait();
  for (size_t i = 0; i < results_.size(); ++i) gpu_results_[i].download(results_[i]);
}

void Harness::mark_unwritten(std::byte in_integers) const {
  for (const Tensor& result : results_)
    std::ranges::fill(result.bytes(), is_float(result.dtype()) ? unwritten_float : in_integers);
}

Computation Harness::plain_computation(std::byte unwritten) {
  return [this, unwritten](const std::vector<Tensor>& inputs) {
    if (task_.is_foreign) mark_unwritten(unwritten);
    call(plain_.value(), inputs);
    std::vector<Tensor> outputs;
    for (const Tensor& result : results_) outputs.push_back(copy_of(result));
    return outputs;
  };
}

void Harness::add_case(std::string description, std::vector<Tensor> inputs, std::byte unwritten) {
  const double tolerance = task_.tolerance.value_or(tolerance_of(task_.precision));
  cases_.push_back({std::move(description),
                    {std::move(inputs), plain_computation(unwritten), tolerance},
                    unwritten});
}

void Harness::take_given_inputs() {
  for (const TensorSignature& parameter : plain_.value().module.function("main").inputs) {
    if (!parameter.default_value) continue;
    const size_t input = find_input(parameter.name).value();
    const Tensor& tensor = inputs_[input].tensor();
    HONE_CHECK(tensor.bytes().size() == parameter.default_value->bytes().size());
    std::ranges::copy(parameter.default_value->bytes(), tensor.bytes().begin());
    if (device_ != nullptr) gpu_inputs_[input].upload(tensor);
  }
}

std::optional<std::string> Harness::take_reference(LoadedCode plain) {
  plain_ = std::move(plain);
  take_given_inputs();
  std::vector<Tensor> inputs;
  for (const FencedTensor& input : inputs_) {
    input.make_read_only();
    inputs.push_back(input.tensor());
  }
  add_case("", std::move(inputs), first_mark);
  std::optional<std::string> fault = find_broken_fence(*plain_);
  if (!fault &&
      std::ranges::any_of(cases_[0].expectation.references(), &Reference::is_mostly_non_finite)) {
    fault = "its results on random inputs are mostly not finite, so nothing can be checked";
    if (task_.is_foreign)
      *fault +=
          "; give the inputs a `range`, or an output that is added to or mostly not written the "
          "role \"inout\"";
  }
  if (fault) {
    cases_.clear();
    return fault;
  }
  task_.is_foreign ? add_second_draw() : add_odd_cases();
  return std::nullopt;
}

/// It shows up code that remembers a result, and an integer that was right by not being written.
void Harness::add_second_draw() {
  std::vector<Tensor> inputs = cases_.front().expectation.inputs();
  for (const TensorSignature& parameter : plain_.value().module.function("main").inputs) {
    if (parameter.default_value) continue;
    const size_t i = find_input(parameter.name).value();
    const TrialTensor& input = task_.inputs[i];
    inputs[i] = Tensor(input.dtype, input.shape);
    fill_uniform(inputs[i], input.low, input.high, task_.seed * 1013 + inputs.size() + 1 + i);
  }
  add_case(", in a later call", std::move(inputs), ~first_mark);
}

void Harness::add_odd_cases() {
  for (const Oddity oddity : all_oddities) {
    std::vector<Tensor> inputs = cases_.front().expectation.inputs();
    bool differs = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (task_.inputs[i].is_constant || !is_data(inputs[i])) continue;
      inputs[i] = with_oddity(inputs[i], oddity, task_.seed * 1013 + i);
      differs = true;
    }
    if (!differs) return;
    try {
      add_case(fmt::format(", on inputs with {}", to_string(oddity)), inputs);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the kernel indexes with them.
    }
  }
}

std::optional<std::string> Harness::check(const LoadedCode& code) {
  HONE_CHECK(has_reference());
  // An input that is coarser than a user's results moves too far to tell a mistake from rounding.
  const auto is_coarse = [&](const TrialTensor& input) {
    return is_float(input.dtype) && tolerance_of(input.dtype) > tolerance_of(task_.precision);
  };
  const bool nudges =
      !task_.tolerance && !(task_.is_foreign && std::ranges::any_of(task_.inputs, is_coarse));
  for (auto& [description, expectation, unwritten] : cases_) {
    if (task_.is_foreign) {
      mark_unwritten(unwritten);
    } else {
      for (size_t i = 0; i < results_.size(); ++i) expectation.references()[i].poison(results_[i]);
    }
    executor_->poison_scratch(true);
    call(code, expectation.inputs());
    executor_->poison_scratch(false);
    if (std::optional<std::string> broken = find_broken_fence(code)) return broken;
    const auto mismatches = expectation.find_mismatches(
        results_, nudges ? plain_computation(unwritten) : Computation());
    for (size_t i = 0; i < mismatches.size(); ++i) {
      if (const auto& mismatch = mismatches[i])
        return task_.outputs[i].name + *mismatch + description;
    }
  }
  return std::nullopt;
}

std::optional<std::string> Harness::find_broken_fence(const LoadedCode& code) const {
  const bool is_on_gpu = code.module.device() != nullptr;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (is_on_gpu ? !fences_stand(gpu_results_[i]) : !outputs_[i].fences_stand())
      return "wrote outside " + task_.outputs[i].name;
  }
  for (const FencedTensor& packed : code.prepared) {
    if (!packed.fences_stand()) return "wrote outside a packed constant";
  }
  for (const gpu::Array& argument : code.gpu_arguments) {
    if (!fences_stand(argument)) return "wrote next to an input";
  }
  // On a CPU such a write faults.
  for (size_t i = 0; task_.is_foreign && is_on_gpu && i < inputs_.size(); ++i) {
    const Tensor& input = inputs_[i].tensor();
    const Tensor now(input.dtype(), input.shape());
    gpu_inputs_[i].download(now);
    if (!std::ranges::equal(now.bytes(), input.bytes()))
      return "wrote to its input " + task_.inputs[i].name;
  }
  return std::nullopt;
}

template <typename Argument>
std::vector<std::vector<Argument>> Harness::arguments_for(const LoadedCode& code,
                                                          const std::vector<Argument>& own,
                                                          int calls) {
  std::vector<std::vector<Argument>> arguments(has_cold_constants() ? calls : 1, own);
  for (std::vector<Argument>& list : arguments) {
    for (size_t i = 0; has_cold_constants() && i < list.size(); ++i) {
      const bool is_cache = i < code.inputs.size() && task_.inputs[code.inputs[i]].is_cache;
      if (code.is_constant[i] || is_cache) list[i] = cold_memory_->stand_in_for(list[i]);
    }
  }
  return arguments;
}

double Harness::sample(const LoadedCode& code, int calls) {
  if (device_ != nullptr) {
    if (has_cold_constants()) cold_memory_->rewind_on_gpu();
    const auto arguments = arguments_for(code, code.gpu_arguments, calls);
    const Watchdog watchdog(code.call_limit);
    for (int i = 0; i < calls; ++i)
      executor_->enqueue(code.module, "main", arguments[i % arguments.size()], gpu_results_);
    return std::max(1e-9, Seconds(executor_->wait()).count()) / calls;
  }
  const auto arguments = arguments_for(code, code.arguments, calls);
  const Watchdog watchdog(code.call_limit);
  const std::chrono::nanoseconds start = executor_->clock();
  for (int i = 0; i < calls; ++i) {
    executor_->run_into(code.module, "main", arguments[has_cold_constants() ? i : 0], results_);
  }
  return std::max(1e-9, Seconds(executor_->clock() - start).count()) / calls;
}

size_t Harness::memory_bytes() const {
  size_t total = 0;
  for (size_t i = 0; i < inputs_.size(); ++i)
    total +=
        inputs_[i].memory_bytes() * (task_.inputs[i].is_constant ? 1 : 1 + all_oddities.size());
  for (const FencedTensor& output : outputs_)
    total += (2 + all_oddities.size()) * output.memory_bytes();
  return total;
}

}  // namespace hone
