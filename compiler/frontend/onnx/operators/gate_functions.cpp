#include "compiler/frontend/onnx/operators/gate_functions.h"

#include <algorithm>
#include <cctype>
#include <deque>

#include "compiler/ops/formulas.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// Each function takes the next of a list only if it needs one.
class Coefficients {
 public:
  Coefficients(NodeImport& n, const std::string& name) {
    if (n.has(name)) std::ranges::copy(n.reals(name), std::back_inserter(left_));
  }

  double next(double usual) {
    if (left_.empty()) return usual;
    const double value = left_.front();
    left_.pop_front();
    return value;
  }

 private:
  std::deque<double> left_;
};

GateFunction function_called(std::string name, Coefficients& alphas, Coefficients& betas) {
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name == "sigmoid") return sigmoid;
  if (name == "tanh") return [](const Expr& x) { return tanh(x); };
  if (name == "relu") return relu;
  if (name == "softplus") return softplus;
  if (name == "softsign") return [](const Expr& x) { return x / (abs(x) + 1.0); };
  if (name == "elu") return [a = alphas.next(1)](const Expr& x) { return elu(x, a); };
  if (name == "leakyrelu")
    return [a = alphas.next(0.01)](const Expr& x) { return leaky_relu(x, like(x, a)); };
  if (name == "thresholdedrelu")
    return
        [a = alphas.next(1)](const Expr& x) { return select(less(like(x, a), x), x, like(x, 0)); };
  if (name == "affine")
    return [a = alphas.next(1), b = betas.next(0)](const Expr& x) { return x * a + b; };
  if (name == "scaledtanh")
    return [a = alphas.next(1), b = betas.next(1)](const Expr& x) { return tanh(x * b) * a; };
  if (name == "hardsigmoid")
    return [a = alphas.next(0.2), b = betas.next(0.5)](const Expr& x) {
      return hard_sigmoid(x, a, b);
    };
  throw InputError("the activation '{}' is not supported", name);
}

}  // namespace

std::vector<GateFunction> gate_functions(NodeImport& n, const std::vector<std::string>& usual,
                                         int64_t directions) {
  const size_t count = usual.size() * directions;
  const std::vector<std::string> names = n.texts("activations");
  if (!names.empty() && names.size() < count)
    throw InputError("the attribute 'activations' must have {} entries", count);
  Coefficients alphas(n, "activation_alpha");
  Coefficients betas(n, "activation_beta");
  std::vector<GateFunction> functions;
  for (size_t i = 0; i < count; ++i)
    functions.push_back(
        function_called(names.empty() ? usual[i % usual.size()] : names[i], alphas, betas));
  return functions;
}

}  // namespace hone::onnx
