#pragma once

#include "runtime/target/target.h"

namespace hone::gpu {

/// What the analytic model takes a GPU to be like. Times are in cycles, and amounts are those of
/// one unit. The defaults are round figures for a recent NVIDIA GPU. No measurement has fitted
/// them.
struct GpuPrices {
  double cycles_per_second = 1.5e9;
  double launch = 3000;
  double load_latency = 400;
  double barrier_latency = 40;
  double lone_warp_instruction = 2;  ///< With no other warp to fill in.

  double schedulers = 4;
  double registers = 65536;
  double threads = 1536;
  double blocks = 16;
  double shared_bytes = 96 << 10;

  // In each cycle.
  double l2_bytes = 24;
  double l2_chunk_bytes = 48;  ///< In copies of whole tiles, which many steps ask for at once.
  double memory_bytes = 10;
  double mma_products = 512;  ///< Multiply-adds of `f16`.
  double wgmma_products = 2048;
};

GpuPrices prices_of(const Gpu& gpu);

}  // namespace hone::gpu
