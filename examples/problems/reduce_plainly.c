// What reduce.cu must agree with. It runs on the CPU beside the GPU.
void reduce(float* total, const float* x, int n) {
  double sum = *total;
  for (int i = 0; i < n; ++i) sum += x[i];
  *total = (float)sum;
}
