/* A device and its back end, from outside Hone. docs/plugins.md has the guide.
 *
 * A plug-in is a shared library that defines `hone_plugin_entry`, and links nothing of Hone's. Its
 * functions may be called from several threads at once. Those that return text return null for
 * success, or else a message that lasts until the thread's next call.
 */
#ifndef HONE_PLUGIN_H
#define HONE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It goes up with any change to this file's structures or their meaning. */
#define HONE_PLUGIN_VERSION 1

typedef struct hone_expression {
  /* "constant", "axis", "load", "cast", or an operation such as "add", "less" or "select". */
  const char* op;
  const char* type; /* Such as "i8" or "f32". */
  /* The value of an integer constant. For an axis, its number among the stage's, of which the
   * reduced ones come last. For a load, the number of its tensor; its operands are the indices. */
  int64_t integer;
  double real; /* The value of a float constant. */
  size_t operand_count;
  const struct hone_expression* const* operands; /* Equal expressions have one address. */
} hone_expression;

/* An input of a kernel, or a stage. It is dense and row-major. */
typedef struct hone_plugin_tensor {
  const char* name;
  const char* type;
  const char* kind; /* "input", "map", "sum", "prod", "min", "max", or else "other". */
  int is_constant;  /* Hone can compute it when compiling. */
  int is_output;
  size_t rank;
  size_t reduced_rank;
  const int64_t* extents;       /* Of its own axes, and then of those that it reduces. */
  const hone_expression* value; /* Null for "input" and "other". */
} hone_plugin_tensor;

/* A kernel of fixed sizes, on one model of the device. It lasts for the call. */
typedef struct hone_plugin_kernel {
  const char* model;
  size_t tensor_count;
  const hone_plugin_tensor* tensors; /* A stage comes after all that it loads. */
} hone_plugin_kernel;

/* What `offer` fills in. A setting is a value for each choice, in the order of these calls. */
typedef struct hone_choices {
  /* `name` is an identifier. The tuner takes neighbouring options to be alike. */
  void (*add)(struct hone_choices* choices, const char* name, size_t count, const int64_t* options);
} hone_choices;

/* What `compile` fills in. Hone copies all that it is given. */
typedef struct hone_artefact {
  /* Defines another tensor from the kernel's, as a stage in Hone's language. */
  void (*add_stage)(struct hone_artefact* artefact, const char* text);
  /* Adds a tensor to the buffers of `run`. The device must write each of the kernel's outputs. Any
   * other stage is computed for it: when compiling if it is constant, and else on the CPU. */
  void (*add_buffer)(struct hone_artefact* artefact, const char* tensor);
  /* What the module stores, and `run` is given. */
  void (*set_code)(struct hone_artefact* artefact, const void* bytes, size_t size);
  /* The code as text, for `hone show`. */
  void (*set_listing)(struct hone_artefact* artefact, const char* text);
} hone_artefact;

/* It is in the host's memory, and aligned to its elements. */
typedef struct hone_buffer {
  void* data;
  size_t size;
} hone_buffer;

typedef struct hone_plugin {
  uint32_t version; /* HONE_PLUGIN_VERSION. It comes first in every version. */
  const char* name; /* What --target and --device call it. Hone's own devices come first. */
  /* Whether `run` needs more of the system than memory and threads. Trials are then not confined.
   */
  int has_driver;

  /* Sets `model` to lasting text that describes this machine's device. Results and modules belong
   * to that text, so change it when the same setting would give other code. */
  const char* (*describe)(const char** model);

  /* Returns whether the device can run the kernel. If so, it has added its choices. */
  int (*offer)(const hone_plugin_kernel* kernel, hone_choices* choices);
  /* The seconds that a setting should take, or a negative number if it does not fit the device. The
   * first option of every choice must fit. */
  double (*estimate)(const hone_plugin_kernel* kernel, const int64_t* setting);
  const char* (*compile)(const hone_plugin_kernel* kernel, const int64_t* setting,
                         hone_artefact* artefact);

  /* Runs the code and waits for it. It may set `seconds` to the time by the device's own clock,
   * which then stands for the time of this call. */
  const char* (*run)(const void* code, size_t size, const hone_buffer* buffers, size_t buffer_count,
                     double* seconds);
} hone_plugin;

__attribute__((visibility("default"))) const hone_plugin* hone_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
