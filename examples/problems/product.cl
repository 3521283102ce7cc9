// c = a * b, for n by n matrices. A block takes TILE by TILE results, and a thread ROWS of a column.
__kernel void product(__global float* c, __global const float* a, __global const float* b, int n) {
  __local float left[TILE][TILE];
  __local float right[TILE][TILE];
  const int x = get_local_id(0);
  const int y = get_local_id(1) * ROWS;
  const int column = get_group_id(0) * TILE + x;
  const int row = get_group_id(1) * TILE + y;
  float sums[ROWS] = {0};
  for (int step = 0; step < n; step += TILE) {
    for (int i = 0; i < ROWS; ++i) {
      left[y + i][x] = a[(row + i) * n + step + x];
      right[y + i][x] = b[(step + y + i) * n + column];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; ++k) {
      for (int i = 0; i < ROWS; ++i) sums[i] += left[y + i][k] * right[k][x];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int i = 0; i < ROWS; ++i) c[(row + i) * n + column] = sums[i];
}
