#include "compiler/ops/window.h"

#include <algorithm>

#include "compiler/kernel/simplify.h"
#include "runtime/base/error.h"

namespace hone::ops {

Layout Layout::parse(std::string_view letters, size_t rank) {
  const Layout layout{letters.find_first_of("NO"), letters.find_first_of("CI")};
  if (letters.size() != rank || layout.batch >= rank || layout.channel >= rank) {
    throw InputError(R"("{}" is no layout of rank {}; write one like "NCHW" or "HWIO")", letters,
                     rank);
  }
  return layout;
}

Index Layout::arrange(const ImageIndex& index) const {
  Index result;
  auto next = index.spatial.begin();
  for (size_t d = 0; d < index.spatial.size() + 2; ++d) {
    if (d == batch || d == channel) {
      result = joined(result, d == batch ? index.batch : index.channel);
    } else {
      result.push_back(*next++);
    }
  }
  return result;
}

ImageIndex Layout::split(const Index& index, size_t channel_axes) const {
  ImageIndex result;
  auto next = index.begin();
  for (size_t d = 0; next != index.end(); ++d) {
    if (d == channel) {
      for (size_t n = 0; n < channel_axes; ++n) result.channel.push_back(*next++);
    } else {
      (d == batch ? result.batch : result.spatial).push_back(*next++);
    }
  }
  return result;
}

Expr Slide::span() const { return simplify((size - 1) * dilation + 1); }

Expr Slide::room(const Expr& extent) const { return simplify(extent + before + after - span()); }

Expr Slide::positions(const Expr& extent, bool round_up) const {
  // In this form, windows of all sizes give the same expression.
  if (is_same) return simplify((extent + stride - 1) / stride);
  if (!round_up) return simplify(room(extent) / stride + 1);
  const Expr last = (room(extent) + stride - 1) / stride;
  // Only then can a window start too late; the general form names the extent twice.
  const bool may_start_in_padding = simplify(less(span(), after + stride)).as_integer() != 0;
  return simplify((may_start_in_padding ? minimum(last, (extent + before - 1) / stride) : last) +
                  1);
}

Window make_window(const Shape& sizes, const std::vector<int64_t>& strides,
                   const std::vector<int64_t>& dilations, const std::vector<int64_t>& pads) {
  const auto check = [](const char* what, const std::vector<int64_t>& list, size_t count,
                        int64_t least) {
    if (!list.empty() && list.size() != count) {
      throw InputError("{} {} are given, but {} are needed", list.size(), what, count);
    }
    for (const int64_t value : list) {
      if (value < least || value > INT32_MAX) throw InputError("{} cannot be {}", what, value);
    }
  };
  const size_t rank = sizes.size();
  for (const Expr& size : sizes) check("window sizes", {size.as_integer().value_or(1)}, 1, 1);
  check("strides", strides, rank, 1);
  check("dilations", dilations, rank, 1);
  check("pads", pads, 2 * rank, 0);
  Window window;
  for (size_t d = 0; d < rank; ++d) {
    window.push_back({sizes[d], strides.empty() ? 1 : strides[d],
                      dilations.empty() ? 1 : dilations[d], pads.empty() ? 0 : pads[d],
                      pads.empty() ? 0 : pads[rank + d]});
  }
  return window;
}

Shape taps_of(const Window& window) {
  Shape sizes;
  for (const Slide& slide : window) sizes.emplace_back(slide.size);
  return sizes;
}

Index tap_position(const Window& window, const Index& output, const Index& tap) {
  Index position;
  for (size_t d = 0; d < window.size(); ++d) {
    position.push_back(output[d] * window[d].stride + tap[d] * window[d].dilation);
  }
  return position;
}

Operand padded(KernelBuilder& k, const Operand& x, const Index& before, const Index& after,
               const Expr& fill) {
  const auto is_zero = [](const Expr& pad) { return simplify(pad) == 0; };
  if (std::ranges::all_of(joined(before, after), is_zero)) return x;
  Shape shape;
  for (size_t d = 0; d < x.rank(); ++d) shape.push_back(before[d] + x.shape()[d] + after[d]);
  return k.map("padded", shape, [&](const Index& i) {
    Expr inside = integer_constant(DType::boolean, 1);
    Index source;
    for (size_t d = 0; d < x.rank(); ++d) {
      source.push_back(i[d] - before[d]);
      if (!is_zero(before[d])) inside = inside & less_equal(before[d], i[d]);
      if (!is_zero(after[d])) inside = inside & less(i[d], before[d] + x.shape()[d]);
    }
    return select(inside, x(source), fill);
  });
}

Operand padded(KernelBuilder& k, const Operand& x, const Layout& layout, const Window& window,
               const Expr& fill) {
  ImageIndex before{{0}, Index(x.rank() - window.size() - 1, 0), {}};
  ImageIndex after = before;
  for (const Slide& slide : window) {
    before.spatial.push_back(slide.before);
    after.spatial.push_back(slide.after);
  }
  return padded(k, x, layout.arrange(before), layout.arrange(after), fill);
}

}  // namespace hone::ops
