#include "tests/compiler/backends/gpu/random_attention.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "compiler/kernel/text.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using Random = std::mt19937_64;

template <typename T = std::string>
T one_of(Random& random, const std::vector<T>& options) {
  return options[random() % options.size()];
}

/// From the product `acc[h, i, j]`.
std::string random_score(Random& random, int64_t depth) {
  const double root = std::sqrt(static_cast<double>(depth));
  std::string score = one_of(
      random, {fmt::format("acc[h, i, j] * {:.4f}", 1 / root),
               fmt::format("acc[h, i, j] / {:.4f}", root), "tanh(acc[h, i, j] * 0.05) * 3.0"});
  score =
      fmt::format(fmt::runtime(one_of(random, {"{}", "{}", "{} + bias[i, j]", "{} + bias[h % 2, j]",
                                               "select(seen[i, j], {}, -inf)"})),
                  score);
  return fmt::format(
      fmt::runtime(one_of(
          random, {"{}", "{}", "select(j <= i, {}, -inf)", "select(j <= i + n - m, {}, -inf)",
                   "select(i - 20 <= j & j < i + 3, {}, -inf)", "select(i < j - 7, -inf, {})",
                   "select(20 * h <= j & 2 * j <= 90 + 20 * h - i & (i + j) % 3 != 0, {}, -inf)"})),
      score);
}

}  // namespace

KernelCase random_attention(DType dtype, Random& random) {
  const bool is_large = random() % 8 == 0;
  const auto depth = one_of<int64_t>(random, is_large ? std::vector<int64_t>{80, 96, 128}
                                                      : std::vector<int64_t>{5, 8, 16, 32, 40, 64});
  const auto columns = one_of<int64_t>(random, is_large ? std::vector<int64_t>{80, 128, 136}
                                                        : std::vector<int64_t>{3, 16, 24, 40, 64});
  const std::string keys = one_of(random, {"h / 2", "h"});
  const bool keys_are_transposed = random() % 4 == 0;
  const bool values_are_transposed = random() % 6 == 0;
  const bool spares_hidden_rows = random() % 2 == 0;
  const std::string type(to_string(dtype));
  const std::string weight =
      one_of(random, {"e[h, i, j] * scale[h, i]", "e[h, i, j] / total[h, i]"});
  const std::string text = fmt::format(
      R"(kernel k(q: {t}[m, 2, {d}], k: {t}[2, {k_shape}], v: {t}[2, {v_shape}],
                  bias: f32[m + 2, n], seen: bool[m, n]) -> (y: {t}[m, 2, {c}]) {{
        acc[h < 2, i < m, j < n] = sum(f32(q[i, h, r]) * f32(k[{keys}, {k_at}]) for r < {d})
        s[h < 2, i < m, j < n] = {score}
        peak[h < 2, i < m] = max({compared} for r < n)
        e[h < 2, i < m, j < n] = exp(s[h, i, j] - peak[h, i])
        sums[h < 2, i < m] = sum(e[h, i, r] for r < n)
        total[h < 2, i < m] = {total}
        scale[h < 2, i < m] = 1.0 / total[h, i]
        p[h < 2, i < m, j < n] = {t}({weight})
        w[h < 2, i < m, j < n] = {factor}
        o[h < 2, i < m, c < {c}] = sum(f32(w[h, i, r]) * f32(v[{keys}, {v_at}]) for r < n)
        y[i, h, c] = {t}(o[h, i, c] {epilogue}) }})",
      fmt::arg("t", type), fmt::arg("d", depth), fmt::arg("c", columns), fmt::arg("keys", keys),
      fmt::arg("k_shape",
               fmt::format(fmt::runtime(keys_are_transposed ? "{}, n" : "n, {}"), depth)),
      fmt::arg("k_at", keys_are_transposed ? "r, j" : "j, r"),
      fmt::arg("v_shape",
               fmt::format(fmt::runtime(values_are_transposed ? "{}, n" : "n, {}"), columns)),
      fmt::arg("v_at", values_are_transposed ? "c, r" : "r, c"),
      fmt::arg("score", random_score(random, depth)),
      fmt::arg("compared", spares_hidden_rows ? "max(s[h, i, r], min_value(f32))" : "s[h, i, r]"),
      fmt::arg("total", spares_hidden_rows ? "max(sums[h, i], 1.0)" : "sums[h, i]"),
      fmt::arg("weight", weight),
      fmt::arg("factor", one_of(random, {"p[h, i, j]", "p[h, i, j]",
                                         "select(p[h, i, j] != p[h, i, j], 0.0, p[h, i, j])"})),
      fmt::arg("epilogue", one_of(random, {"", "+ f32(q[i, h, 0])"})));
  KernelCase drawn{parse_kernel(text)};
  Bindings fixed;
  const std::vector<int64_t> lengths =
      is_large ? std::vector<int64_t>{2, 19, 32} : std::vector<int64_t>{2, 13, 32, 47, 64, 72};
  for (const char* size : {"m", "n"}) {
    if (random() % 3 != 0) {
      fixed.emplace(size, one_of(random, lengths));
    } else {
      drawn.sizes.emplace(size,
                          one_of<int64_t>(random, {0, 1, lengths.back(), lengths.back() + 1}));
    }
  }
  drawn.kernel = bind_sizes(drawn.kernel, fixed);
  return drawn;
}

std::vector<Tensor> attention_inputs(const KernelCase& drawn, bool is_odd, Random& random) {
  const std::vector<Tensor> inputs = random_inputs(drawn.kernel, drawn.sizes, random);
  const Tensor& bias = inputs[3];
  const Tensor& seen = inputs[4];
  const int64_t keys = bias.shape()[1];
  const auto hidden = one_of<double>(random, {-INFINITY, std::numeric_limits<float>::lowest()});
  for (int64_t i = 0; i < bias.element_count(); ++i) {
    if (i < keys || random() % 4 == 0) bias.set_float(i, hidden);
    if (i < seen.element_count()) seen.set_integer(i, i >= keys && random() % 4 != 0 ? 1 : 0);
  }
  const Tensor& odd = inputs[one_of<size_t>(random, {0, 1, 2, 2, 3})];
  for (int count = 0; is_odd && count < 2 && odd.element_count() > 0; ++count) {
    odd.set_float(static_cast<int64_t>(random() % odd.element_count()),
                  one_of<double>(random, {INFINITY, -INFINITY, NAN}));
  }
  return inputs;
}

}  // namespace hone
