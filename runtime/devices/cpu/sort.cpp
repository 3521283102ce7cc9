#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <memory>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/devices/cpu/routines.h"
#include "runtime/devices/cpu/wide_vectors.h"

// Elements become integer keys, of which the least comes first. The loops over keys have no
// branches, and the build has this file's loops vectorised.
namespace hone {
namespace {

/// How elements that are stored as `Bits` turn into keys.
template <typename Bits>
class KeyFormat {
 public:
  using Key = std::conditional_t<sizeof(Bits) == 8, int64_t, int32_t>;

  KeyFormat(DType dtype, bool descending) : flip_(descending ? -1 : 0) {
    if (is_float(dtype)) {
      const Tensor sample(dtype, {});
      sample.set_float(0, std::numeric_limits<double>::infinity());
      std::memcpy(&infinity_, sample.bytes().data(), sizeof(Bits));
      negate_ = -1;
    } else if (!is_signed(dtype)) {
      flip_ ^= std::numeric_limits<Bits>::min();
    }
  }

  Key operator()(Bits element) const {
    const Key size = element & std::numeric_limits<Bits>::max();
    const Key sign = element < 0 ? negate_ : 0;
    const Key is_nan = size > infinity_ ? -1 : 0;
    const Key number = ((element & (size | ~negate_)) ^ sign) - sign;
    return ((number & ~is_nan) | (is_nan & std::numeric_limits<Key>::max())) ^ flip_;
  }

 private:
  Key flip_;
  Key negate_ = 0;  ///< All ones for floats, which are a sign and a size.
  Bits infinity_ = std::numeric_limits<Bits>::max();
};

/// Finds the places of one line's least keys. It allocates only when it is made, and of that memory
/// touches little unless most of the line is kept.
template <typename Bits>
class Selector {
 public:
  using Key = typename KeyFormat<Bits>::Key;

  Selector(size_t extent, size_t kept)
      : kept_(kept),
        groups_((kept * 3 / 2 + block - 1) / block * block),
        keys_(std::make_unique_for_overwrite<Key[]>(extent + 1)),
        numbers_(std::make_unique_for_overwrite<size_t[]>(3 * extent + 1)),
        order_(&numbers_[0]),
        spare_(&numbers_[extent]),
        positions_(&numbers_[2 * extent]) {}

  /// In the order of their keys, and of their places among equals.
  std::span<const size_t> select(std::span<const Bits> line, KeyFormat<Bits> key_of) {
    if (line.size() < 2 * groups_) {
      std::ranges::transform(line, keys_.get(), key_of);
      return sort({keys_.get(), line.size()}).first(kept_);
    }
    const size_t count = collect(line, key_of, bound_for(line, key_of));
    const std::span<size_t> order = sort({keys_.get(), count}).first(kept_);
    for (size_t& position : order) position = positions_[position];
    return order;
  }

 private:
  static constexpr size_t block = 16;

  /// A key that at least `kept_` keys do not exceed, and seldom many more: the keys are dealt into
  /// groups, and that many groups have a best key no greater.
  Key bound_for(std::span<const Bits> line, KeyFormat<Bits> key_of) {
    const size_t groups = groups_;
    Key* __restrict bests = keys_.get();
    std::fill_n(bests, groups, std::numeric_limits<Key>::max());
    for (size_t start = 0; start + groups <= line.size(); start += groups) {
      for (size_t group = 0; group < groups; group += block) {
#pragma GCC unroll 1  // Unrolled first, it would stay scalar.
        for (size_t i = 0; i < block; ++i)
          bests[group + i] = std::min(bests[group + i], key_of(line[start + group + i]));
      }
    }
    return keys_[sort({keys_.get(), groups})[kept_ - 1]];
  }

  /// Notes the keys up to `bound` and their places, and says how many there are.
  size_t collect(std::span<const Bits> line, KeyFormat<Bits> key_of, Key bound) {
    size_t count = 0;
    size_t ties = 0;
    const auto take = [&](Key key, size_t position) {
      keys_[count] = key;
      positions_[count] = position;
      count += key <= bound ? 1 : 0;
      ties += key == bound ? 1 : 0;
    };
    size_t start = 0;
    for (bool needs_ties = true; start + block <= line.size(); start += block) {
      std::array<Key, block> keys;
      Key least = std::numeric_limits<Key>::max();
#pragma GCC unroll 1
      for (size_t i = 0; i < block; ++i) {
        keys[i] = key_of(line[start + i]);
        least = std::min(least, keys[i]);
      }
      if (least > bound) continue;
      for (size_t i = 0; i < block; ++i) take(keys[i], start + i);
      if (!needs_ties || ties < kept_) continue;
      if (bound == std::numeric_limits<Key>::min()) return count;
      --bound;
      needs_ties = false;
    }
    for (; start < line.size(); ++start) take(key_of(line[start]), start);
    return count;
  }

  /// The numbers of `keys` in a stable order.
  std::span<size_t> sort(std::span<const Key> keys) {
    constexpr size_t few = 64;
    keys.size() <= few ? sort_by_counting(keys) : sort_by_digits(keys);
    return {order_, keys.size()};
  }

  /// A key's position is the number of those that go before it.
  void sort_by_counting(std::span<const Key> keys) {
    const auto count = static_cast<int>(keys.size());
    for (int i = 0; i < count; ++i) {
      int before = 0;
      for (int j = 0; j < count; ++j)
        before += int{keys[j] < keys[i]} | (int{keys[j] == keys[i]} & int{j < i});
      order_[before] = i;
    }
  }

  /// A byte at a time, from the lowest.
  void sort_by_digits(std::span<const Key> keys) {
    const auto digit = [&](size_t number, size_t byte) {
      return static_cast<uint8_t>((keys[number] ^ std::numeric_limits<Key>::min()) >> (8 * byte));
    };
    std::array<std::array<size_t, 256>, sizeof(Key)> counts{};
    for (size_t i = 0; i < keys.size(); ++i) {
      order_[i] = i;
      for (size_t byte = 0; byte < sizeof(Key); ++byte) ++counts[byte][digit(i, byte)];
    }
    for (size_t byte = 0; byte < sizeof(Key); ++byte) {
      std::array<size_t, 256>& next = counts[byte];
      if (next[digit(0, byte)] == keys.size()) continue;
      std::exclusive_scan(next.begin(), next.end(), next.begin(), size_t{0});
      for (const size_t number : std::span(order_, keys.size()))
        spare_[next[digit(number, byte)]++] = number;
      std::swap(order_, spare_);
    }
  }

  size_t kept_;
  size_t groups_;
  std::unique_ptr<Key[]> keys_;
  std::unique_ptr<size_t[]> numbers_;  ///< Holds the next three.
  size_t* order_;
  size_t* spare_;
  size_t* positions_;
};

/// The few least keys of many lines at once, with a line in each lane.
template <typename Key>
struct Leaders {
  static constexpr int64_t lanes = 32;
  static constexpr int64_t most_ranks = 16;
  using Row = std::array<Key, lanes>;

  /// Puts the keys of each line's next `position` behind those that are no greater.
  void insert(Row next, Key position, int64_t kept) {
    Row from;
    from.fill(position);
    // From where a key goes in, every later one moves down.
    Row moves{};
    for (int64_t rank = 0; rank < std::min<int64_t>(position, kept); ++rank) {
#pragma GCC unroll 1
      for (int64_t lane = 0; lane < lanes; ++lane) {
        moves[lane] |= next[lane] < keys[rank][lane] ? -1 : 0;
        swap_where(moves[lane], next[lane], keys[rank][lane]);
        swap_where(moves[lane], from[lane], positions[rank][lane]);
      }
    }
    if (position >= kept) return;
    keys[position] = next;
    positions[position] = from;
  }

  static void swap_where(Key mask, Key& a, Key& b) {
    const Key difference = (a ^ b) & mask;
    a ^= difference;
    b ^= difference;
  }

  std::array<Row, most_ranks> keys;
  std::array<Row, most_ranks> positions;
};

/// Sorts every line of a tensor, several lines to a task.
template <typename Bits>
class Sorter {
 public:
  Sorter(const Tensor& input, size_t axis, bool descending, const Tensor& values,
         const Tensor& positions)
      : format_(input.dtype(), descending),
        input_(reinterpret_cast<const Bits*>(input.bytes().data())),
        values_(reinterpret_cast<Bits*>(values.bytes().data())),
        positions_(positions.elements<int64_t>()),
        extent_(input.shape()[axis]),
        kept_(values.shape()[axis]),
        lines_(input.element_count() / extent_) {
    for (size_t inner = axis + 1; inner < input.shape().size(); ++inner)
      stride_ *= input.shape()[inner];
    // A line on its own must lie in a row, and has costs that only a long one repays.
    constexpr int64_t few_steps = 512;
    is_across_lines_ = kept_ <= Lanes::most_ranks && lines_ >= Lanes::lanes / 2 &&
                       (stride_ > 1 ? extent_ <= INT32_MAX : extent_ * kept_ <= few_steps);
    const int64_t unit = is_across_lines_ ? Lanes::lanes : 1;
    lines_per_task_ = std::max<int64_t>(elements_per_task / extent_ / unit, 1) * unit;
  }

  void run(ThreadPool& pool) {
    const int64_t tasks = (lines_ + lines_per_task_ - 1) / lines_per_task_;
    for (int thread = 0; !is_across_lines_ && thread < (tasks == 1 ? 1 : pool.threads());
         ++thread) {
      workspaces_.push_back(
          {Selector<Bits>(extent_, kept_), std::vector<Bits>(stride_ > 1 ? extent_ : 0)});
    }
    if (tasks == 1) return run_task(this, 0, 0);
    pool.run(tasks, run_task, this);
  }

 private:
  using Key = typename KeyFormat<Bits>::Key;
  using Lanes = Leaders<Key>;

  static constexpr int64_t elements_per_task = 8192;

  struct Workspace {
    Selector<Bits> selector;
    std::vector<Bits> line;  ///< A copy, where the line's elements lie apart.
  };

  static void run_task(void* context, int64_t task, int thread) {
    auto& self = *static_cast<Sorter*>(context);
    const int64_t end = std::min((task + 1) * self.lines_per_task_, self.lines_);
    with_wide_vectors([&] {
      for (int64_t line = task * self.lines_per_task_; line < end;) {
        if (self.is_across_lines_) {
          self.sort_lines(line, std::min(end - line, Lanes::lanes));
          line += Lanes::lanes;
        } else {
          self.sort_line(line++, self.workspaces_[thread]);
        }
      }
    });
  }

  /// Where a line begins, in a tensor whose lines have `length` elements.
  int64_t start_of(int64_t line, int64_t length) const {
    return stride_ == 1 ? line * length : line / stride_ * length * stride_ + line % stride_;
  }

  void sort_line(int64_t number, Workspace& space) const {
    const Bits* line = input_ + start_of(number, extent_);
    if (stride_ > 1) {
      for (int64_t i = 0; i < extent_; ++i) space.line[i] = line[i * stride_];
      line = space.line.data();
    }
    int64_t to = start_of(number, kept_);
    for (const size_t position : space.selector.select({line, line + extent_}, format_)) {
      positions_[to] = static_cast<int64_t>(position);
      values_[to] = line[position];
      to += stride_;
    }
  }

  void sort_lines(int64_t first, int64_t count) const {
    std::array<const Bits*, Lanes::lanes> lines;
    for (int64_t lane = 0; lane < Lanes::lanes; ++lane)
      lines[lane] = input_ + start_of(first + std::min(lane, count - 1), extent_);
    Lanes leaders;
    for (int64_t position = 0; position < extent_; ++position) {
      std::array<Bits, Lanes::lanes> elements;
      for (int64_t lane = 0; lane < Lanes::lanes; ++lane)
        elements[lane] = lines[lane][position * stride_];
      typename Lanes::Row keys;
#pragma GCC unroll 1
      for (int64_t lane = 0; lane < Lanes::lanes; ++lane) keys[lane] = format_(elements[lane]);
      leaders.insert(keys, static_cast<Key>(position), kept_);
    }
    for (int64_t lane = 0; lane < count; ++lane) {
      int64_t to = start_of(first + lane, kept_);
      for (int64_t rank = 0; rank < kept_; ++rank, to += stride_) {
        positions_[to] = leaders.positions[rank][lane];
        values_[to] = lines[lane][positions_[to] * stride_];
      }
    }
  }

  KeyFormat<Bits> format_;
  const Bits* input_;
  Bits* values_;
  std::span<int64_t> positions_;
  int64_t extent_;
  int64_t kept_;
  int64_t lines_;
  int64_t stride_ = 1;
  bool is_across_lines_;
  int64_t lines_per_task_;
  std::vector<Workspace> workspaces_;
};

}  // namespace

void sort_along(const Tensor& input, size_t axis, bool descending, const Tensor& values,
                const Tensor& positions, ThreadPool& pool) {
  const int64_t extent = input.shape()[axis];
  const int64_t kept = values.shape()[axis];
  if (kept > extent) throw InputError("cannot take the first {} of {} elements", kept, extent);
  if (values.element_count() == 0) return;
  switch (byte_size(input.dtype())) {
    case 1:
      return Sorter<int8_t>(input, axis, descending, values, positions).run(pool);
    case 2:
      return Sorter<int16_t>(input, axis, descending, values, positions).run(pool);
    case 4:
      return Sorter<int32_t>(input, axis, descending, values, positions).run(pool);
    default:
      return Sorter<int64_t>(input, axis, descending, values, positions).run(pool);
  }
}

}  // namespace hone
