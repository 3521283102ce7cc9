/* Runs a module on inputs of all ones, and prints the first element of each output. It takes only
 * f32 tensors, and gives every symbolic dimension the size 1. */
#include <hone/runtime.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hone_status status) {
  if (status == HONE_OK) return;
  fprintf(stderr, "%s\n", hone_last_error());
  exit(status);
}

static DLTensor ones(const hone_tensor_info* info) {
  int64_t* shape = calloc(info->ndim, sizeof *shape);
  size_t count = 1;
  for (int axis = 0; axis < info->ndim; ++axis) {
    shape[axis] = info->shape[axis] < 0 ? 1 : info->shape[axis];
    count *= shape[axis];
  }
  float* data = calloc(count, sizeof *data);
  for (size_t i = 0; i < count; ++i) data[i] = 1;
  return (DLTensor){data, {kDLCPU, 0}, info->ndim, {kDLFloat, 32, 1}, shape, NULL, 0};
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: run_module FILE.hmod\n", stderr);
    return 2;
  }
  hone_module* module;
  const hone_function* model;
  hone_executor* executor;
  check(hone_module_load(argv[1], &module));
  check(hone_module_function(module, "main", &model));
  check(hone_executor_create(hone_module_threads(module), &executor));

  DLTensor* inputs = calloc(model->input_count, sizeof *inputs);
  DLManagedTensor** outputs = calloc(model->output_count, sizeof *outputs);
  for (size_t i = 0; i < model->input_count; ++i) inputs[i] = ones(model->inputs[i]);
  check(hone_run(executor, model, inputs, model->input_count, outputs, model->output_count));

  for (size_t i = 0; i < model->output_count; ++i) {
    const float* elements = outputs[i]->dl_tensor.data;
    printf("%s: %s starts with %g\n", model->outputs[i]->name, model->outputs[i]->type, *elements);
    outputs[i]->deleter(outputs[i]);
  }
  for (size_t i = 0; i < model->input_count; ++i) {
    free(inputs[i].data);
    free(inputs[i].shape);
  }
  free(inputs);
  free(outputs);
  hone_executor_free(executor);
  hone_module_free(module);
  return 0;
}
