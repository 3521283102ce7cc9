// One step of heat diffusion on an n by n grid. TILE and ROWS come from stencil.toml.
void stencil(float* restrict out, const float* restrict in, int n, float rate) {
  for (int top = 1; top < n - 1; top += ROWS) {
    for (int left = 1; left < n - 1; left += TILE) {
      const int bottom = top + ROWS < n - 1 ? top + ROWS : n - 1;
      const int right = left + TILE < n - 1 ? left + TILE : n - 1;
      for (long y = top; y < bottom; ++y) {
        const float* row = in + y * n;
        for (int x = left; x < right; ++x) {
          const float around = row[x - 1] + row[x + 1] + row[x - n] + row[x + n];
          out[y * n + x] = row[x] + rate * (around - 4 * row[x]);
        }
      }
    }
  }
}
