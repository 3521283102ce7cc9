#include "compiler/backends/gpu/lower/buffers.h"

#include <algorithm>
#include <map>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/gpu_launch.h"
#include "compiler/loops/math/arithmetic.h"

namespace hone::gpu {
namespace {

/// Elements whose indices differ by constants, under one guard.
struct Cluster {
  Polynomial base;
  Expr guard;
  std::map<int64_t, std::vector<size_t>> by_offset;  ///< Which elements lie there.
};

/// Neighbours that one instruction reads or writes.
struct Transfer {
  Expr index;
  Expr guard;
  std::vector<std::vector<size_t>> lanes;
};

std::vector<Cluster> clusters_of(std::span<const Element> elements) {
  std::vector<Cluster> clusters;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (elements[i].guard == boolean(false)) continue;
    const Polynomial index(elements[i].index);
    const Polynomial base = index.without_constant();
    auto found = std::ranges::find_if(clusters, [&](const Cluster& cluster) {
      return cluster.guard == elements[i].guard && cluster.base == base;
    });
    if (found == clusters.end()) found = clusters.insert(found, {base, elements[i].guard});
    found->by_offset[index.constant()].push_back(i);
  }
  return clusters;
}

int64_t lanes_at(const Cluster& cluster, int64_t offset, int64_t most_lanes) {
  for (int64_t lanes = most_lanes;; lanes /= 2) {
    bool fits = offset % lanes == 0;
    for (const Polynomial::Term& term : cluster.base.terms())
      fits = fits && term.coefficient % lanes == 0;
    for (int64_t lane = 0; lane < lanes; ++lane)
      fits = fits && cluster.by_offset.contains(offset + lane);
    if (fits) return lanes;
  }
}

std::vector<Transfer> transfers_of(LoopBuilder& builder, std::span<const Element> elements,
                                   DType dtype, int64_t most_lanes) {
  const int64_t widest = std::min<int64_t>(most_lanes, widest_vector_bytes / byte_size(dtype));
  std::vector<Transfer> transfers;
  for (const Cluster& cluster : clusters_of(elements)) {
    const Expr base = builder.bind_sum_and_quotients(cluster.base);
    for (auto next = cluster.by_offset.begin(); next != cluster.by_offset.end();) {
      const int64_t offset = next->first;
      transfers.push_back({offset == 0 ? base : base + offset, cluster.guard});
      for (int64_t lanes = lanes_at(cluster, offset, widest); lanes > 0; --lanes)
        transfers.back().lanes.push_back(next++->second);
    }
  }
  return transfers;
}

Expr vector_of(LoopBuilder& builder, std::span<const Expr> lanes) {
  if (lanes.size() == 1) return lanes[0];
  if (lanes.size() == 2)
    return builder.bind(shuffle_lanes(broadcast(lanes[0], 2), broadcast(lanes[1], 2), {0, 2}));
  const Expr low = vector_of(builder, lanes.first(2));
  return builder.bind(shuffle_lanes(low, vector_of(builder, lanes.last(2)), {0, 1, 2, 3}));
}

}  // namespace

DType buffer_type(DType dtype) { return dtype == DType::boolean ? DType::u8 : storage_type(dtype); }

std::vector<Expr> read_elements(LoopBuilder& builder, const std::string& buffer, DType dtype,
                                std::span<const Element> elements, int64_t most_lanes) {
  const Arithmetic math(builder);
  const Expr zero = integer_constant(register_type(dtype), 0);
  std::vector<Expr> values(elements.size(), zero);
  for (const auto& [index, guard, lanes] : transfers_of(builder, elements, dtype, most_lanes)) {
    // Every buffer has a first vector. Reading that instead keeps a loop's body free of branches,
    // so that all of its loads can be in flight at once.
    const bool is_guarded = guard != boolean(true);
    const int count = static_cast<int>(lanes.size());
    const Expr vector = builder.snapshot(
        read(buffer, buffer_type(dtype), count, is_guarded ? select(guard, index, 0) : index));
    for (int lane = 0; lane < count; ++lane) {
      Expr value = count == 1 ? vector : builder.bind(shuffle_lanes(vector, vector, {lane}));
      value =
          dtype == DType::boolean ? math.convert(dtype, value) : math.from_storage(dtype, value);
      if (is_guarded) value = math.choose(guard, value, zero);
      for (const size_t element : lanes[lane]) values[element] = value;
    }
  }
  return values;
}

void write_elements(LoopBuilder& builder, const std::string& buffer, DType dtype,
                    std::span<const Element> elements, std::span<const Expr> values,
                    int64_t most_lanes) {
  const Arithmetic math(builder);
  const std::vector<Transfer> transfers = transfers_of(builder, elements, dtype, most_lanes);
  const auto write = [&](const Transfer& transfer) {
    std::vector<Expr> lanes;
    for (const std::vector<size_t>& lane : transfer.lanes) {
      const Expr& value = values[lane.back()];
      lanes.push_back(dtype == DType::boolean ? math.convert(DType::u8, value)
                                              : math.to_storage(dtype, value));
    }
    builder.add({Write{buffer, transfer.index, vector_of(builder, lanes)}});
  };
  for (auto next = transfers.begin(); next != transfers.end();) {
    const Expr& guard = next->guard;
    const auto end = std::find_if(next, transfers.end(), [&](auto& t) { return t.guard != guard; });
    builder.branch(guard, [&] { std::for_each(next, end, write); });
    next = end;
  }
}

}  // namespace hone::gpu
