/* Runs a model with no runtime, in its own memory and, with -fopenmp, on OpenMP's threads:
 *
 *     hone compile ../dense_softmax.hone -o dense.a --dim batch=64
 *     cc -fopenmp main.c dense.a -lm
 */
#include <stdio.h>

#include "dense.h"

#define THREADS 2

#ifdef _OPENMP
#include <omp.h>

static void parallel_for(void* pool, dense_task task, void* job, int64_t count) {
  (void)pool;
#pragma omp parallel for num_threads(THREADS)
  for (int64_t index = 0; index < count; ++index) task(job, index, omp_get_thread_num());
}
#endif

static char arena[DENSE_ARENA_BYTES(THREADS)];
static float x[DENSE_INPUT_X_ELEMENTS], w[DENSE_INPUT_W_ELEMENTS], b[DENSE_INPUT_B_ELEMENTS];
static float y[DENSE_OUTPUT_0_ELEMENTS];

int main(void) {
  const int64_t batch = 50;
  dense_options options = {.arena = arena, .threads = THREADS};
#ifdef _OPENMP
  options.parallel_for = parallel_for;
#endif
  x[(batch - 1) * 768] = 1;
  w[0] = 2;
  b[0] = 1;
  if (dense_run(&options, batch, x, w, b, y) != DENSE_OK) return 1;
  printf("The last row starts with %g\n", y[(batch - 1) * 512]);
  return 0;
}
