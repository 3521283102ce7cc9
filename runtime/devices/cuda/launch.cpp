#include "runtime/devices/cuda/launch.h"

namespace hone::gpu::cuda {
namespace {

EncodedTensorMap encode(const TensorMap& map) {
  static const Cuda12Calls calls;
  const TensorMapType type = map.element_bytes == 1   ? map_of_u8
                             : map.element_bytes == 2 ? map_of_u16
                                                      : map_of_u32;
  const uint32_t row_bytes = map.box[0] * map.element_bytes;
  const TensorMapSwizzle swizzle = row_bytes == 32   ? swizzle_32
                                   : row_bytes == 64 ? swizzle_64
                                                     : swizzle_128;
  const std::vector<uint32_t> steps(map.box.size(), 1);
  EncodedTensorMap encoded{};
  calls.cuTensorMapEncodeTiled(
      &encoded, type, map.box.size(), reinterpret_cast<void*>(map.start.pointer()),
      map.extents.data(), map.strides.data(), map.box.data(), steps.data(),
      /*interleave*/ 0, swizzle, promote_128_bytes_to_l2, /*fill with zeros*/ 0);
  return encoded;
}

}  // namespace

PackedLaunch::PackedLaunch(const Launch& launch) {
  if (launch.foreign) {
    for (const auto& [buffer, bytes, bits] : launch.foreign->arguments)
      values_.push_back(
          buffer == ForeignCall::Argument::scalar ? bits : launch.buffers.at(buffer).pointer());
  } else {
    for (const Address buffer : launch.buffers) values_.push_back(buffer.pointer());
    values_.insert(values_.end(), launch.sizes.begin(), launch.sizes.end());
  }
  for (const TensorMap& map : launch.tensor_maps) maps_.push_back(encode(map));
  for (uint64_t& value : values_) parameters_.push_back(&value);
  for (EncodedTensorMap& map : maps_) parameters_.push_back(&map);
  node_ = {.function = launch.function.get(),
           .grid = {static_cast<unsigned>(launch.blocks), 1, 1},
           .block = {static_cast<unsigned>(launch.threads), 1, 1},
           .shared_bytes = static_cast<unsigned>(launch.shared_bytes),
           .parameters = parameters_.data()};
  for (size_t axis = 0; launch.foreign && axis < launch.foreign->grid.size(); ++axis) {
    node_.grid[axis] = static_cast<unsigned>(launch.foreign->grid[axis]);
    node_.block[axis] = static_cast<unsigned>(launch.foreign->block[axis]);
  }
  if (launch.shared_bytes > 0)
    driver().cuFuncSetAttribute(node_.function, max_dynamic_shared_size_bytes, launch.shared_bytes);
}

void PackedLaunch::enqueue(Handle stream) const {
  driver().cuLaunchKernel(node_.function, node_.grid[0], node_.grid[1], node_.grid[2],
                          node_.block[0], node_.block[1], node_.block[2], node_.shared_bytes,
                          stream, node_.parameters, nullptr);
}

}  // namespace hone::gpu::cuda
