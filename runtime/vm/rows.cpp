#include "runtime/vm/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/base/error.h"

namespace hone::vm {

void take_row(Launcher& launcher, const Value& whole, int64_t index, Value& row) {
  if (whole.shape.empty() || index < 0 || index >= whole.shape[0]) {
    throw InputError("a loop has more turns than a tensor of the shape [{}] has rows",
                     fmt::join(whole.shape, ", "));
  }
  row.dtype = whole.dtype;
  row.shape.assign(whole.shape.begin() + 1, whole.shape.end());
  const int64_t bytes = row.byte_count();
  row.block = launcher.allocate(bytes);
  launcher.copy({&whole, index * bytes}, {&row}, bytes);
}

void add_row(Launcher& launcher, const Value& row, Value& rows, const std::string& name) {
  HONE_CHECK(rows.dtype == row.dtype && rows.shape.size() == row.shape.size() + 1);
  const int64_t count = rows.shape[0];
  const std::span<int64_t> row_shape = std::span(rows.shape).subspan(1);
  if (count == 0) std::ranges::copy(row.shape, row_shape.begin());
  if (!std::ranges::equal(row.shape, row_shape)) {
    throw InputError("the turns of a loop give \"{}\" rows of the shapes [{}] and [{}]", name,
                     fmt::join(row_shape, ", "), fmt::join(row.shape, ", "));
  }
  const int64_t bytes = row.byte_count();
  // Its block has room for the next power of two.
  if (count == 0 || std::has_single_bit(static_cast<uint64_t>(count))) {
    Value larger{.block = launcher.allocate(std::max<int64_t>(2 * count, 1) * bytes)};
    launcher.copy({&rows}, {&larger}, count * bytes);
    rows.block = std::move(larger.block);
  }
  launcher.copy({&row}, {&rows, count * bytes}, bytes);
  ++rows.shape[0];
}

}  // namespace hone::vm
