// Adds n numbers to *total. Each thread takes ITEMS of them, and each block adds once.
__global__ void reduce(float* total, const float* x, int n) {
  __shared__ float of_warps[THREADS / 32];
  float sum = 0;
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const int i = (blockIdx.x * ITEMS + item) * THREADS + threadIdx.x;
    if (i < n) sum += x[i];
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < THREADS / 32; ++warp) sum += of_warps[warp];
  atomicAdd(total, sum);
}
