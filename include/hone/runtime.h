/* Loads Hone modules and runs them on DLPack tensors. Link libhone-runtime.
 *
 * Later releases keep this interface, in source and in binary. They may add functions, and fields
 * at the end of the hone_ structures, which only the library allocates.
 */
#ifndef HONE_RUNTIME_H
#define HONE_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add statuses. Any but `HONE_OK` is a failure. */
typedef enum hone_status {
  HONE_OK = 0,
  HONE_FAILED = 1,   /* Not the caller's fault, such as running out of memory. */
  HONE_BAD_INPUT = 2 /* A file, a tensor or another argument is at fault. */
} hone_status;

/* Why the calling thread's last failed call failed. Its next failure replaces the text. */
const char* hone_last_error(void);

/* Such as "0.1.0". */
const char* hone_version(void);

/* Loads a plug-in for the whole process: for modules, and for tuning and compiling too. */
hone_status hone_plugin_load(const char* path);

/* Compiled functions and their weights. It never changes, so threads may share it. */
typedef struct hone_module hone_module;

/* Maps the file. Its weights are not copied, except to put a decoder's on huge pages. A module is
 * machine code: load only what you trust. */
hone_status hone_module_load(const char* path, hone_module** module);
/* Copies the bytes. */
hone_status hone_module_from_bytes(const void* bytes, size_t size, hone_module** module);
/* The same, on a device such as "cuda:1". Null or "" means the first of the module's kind. */
hone_status hone_module_load_on(const char* path, const char* device, hone_module** module);
hone_status hone_module_from_bytes_on(const void* bytes, size_t size, const char* device,
                                      hone_module** module);
/* No call of its functions may be running, though their work may be on a stream. Null is allowed.
 */
void hone_module_free(hone_module* module);

/* Where its weights are, and its kernels run. */
DLDevice hone_module_device(const hone_module* module);

/* The threads that it was compiled for, or this machine's cores if they are fewer. It gives right
 * results on any number. */
int hone_module_threads(const hone_module* module);

/* An input or an output. */
typedef struct hone_tensor_info {
  const char* name;
  const char* type; /* For people: "f32[batch, 768]". */
  DLDataType dtype; /* A boolean is one byte, with DLPack's code 6. */
  int ndim;
  const int64_t* shape;          /* -1 where the extent is known only when it runs. */
  const char* const* dimensions; /* For each axis, the name of its symbolic dimension, or "". */
  /* What an optional input is when a call leaves it out; null for any other. Those come last. */
  const DLTensor* default_value;
} hone_tensor_info;

typedef struct hone_function {
  const char* name;
  size_t input_count;
  const hone_tensor_info* const* inputs;
  size_t output_count;
  const hone_tensor_info* const* outputs;
} hone_function;

/* A model is the function "main". The description lives as long as the module. */
hone_status hone_module_function(const hone_module* module, const char* name,
                                 const hone_function** function);

/* The threads and working memory that running takes. One serves any module, and one call at a time:
 * make one for each calling thread. It stays usable after a failed call. */
typedef struct hone_executor hone_executor;

/* Kernels run on the calling thread and `threads` - 1 workers. */
hone_status hone_executor_create(int threads, hone_executor** executor);
/* Waits for the work that it put on streams. Null is allowed. A forked process may free an executor
 * that it inherits, but not use it. */
void hone_executor_free(hone_executor* executor);

/* Tensors are in host memory, dense, row-major and aligned to their elements. They come in the
 * function's order, and are never converted. They are copied only to and from a GPU. A call
 * may leave out optional inputs from the end. */

/* Sets each of `outputs` to a new tensor, or on failure to null. The caller frees each by calling
 * its `deleter`; it may outlive the executor and the module. */
hone_status hone_run(hone_executor* executor, const hone_function* function, const DLTensor* inputs,
                     size_t input_count, DLManagedTensor** outputs, size_t output_count);

/* Writes into the caller's tensors, which have the results' shapes and overlap no other. */
hone_status hone_run_into(hone_executor* executor, const hone_function* function,
                          const DLTensor* inputs, size_t input_count, const DLTensor* outputs,
                          size_t output_count);

/* Calls on a stream, for a module that was compiled for CUDA.
 *
 * `stream` is a `CUstream` or `cudaStream_t` of the module's GPU; null is the legacy default
 * stream. The work follows what is on that stream, and the executor's earlier calls on any stream.
 * The call returns without waiting for it, unless the host needs a value that it computes.
 *
 * A tensor may be on the module's GPU, where it must last until the work has finished. It is used
 * in place if it starts at a multiple of 16 bytes, and else through a copy on the GPU. A tensor may
 * also be in host memory, and has then been read or written on return.
 *
 * An index that is out of range fails `hone_executor_wait`, or the executor's first call after the
 * kernel has run.
 *
 * The stream may be capturing, unless the call needs host memory or a value on the host. The graph
 * is valid until the executor is freed. */

/* As `hone_run`, but the outputs are on the GPU. One may be freed while work that uses it is still
 * on `stream`. */
hone_status hone_run_on_stream(hone_executor* executor, const hone_function* function,
                               const DLTensor* inputs, size_t input_count,
                               DLManagedTensor** outputs, size_t output_count, void* stream);

hone_status hone_run_into_on_stream(hone_executor* executor, const hone_function* function,
                                    const DLTensor* inputs, size_t input_count,
                                    const DLTensor* outputs, size_t output_count, void* stream);

/* Makes another stream wait for an output of `hone_run_on_stream`, which may then be freed while
 * work on that stream uses it too. For the output of a captured call it does nothing. */
hone_status hone_output_use_on_stream(const DLManagedTensor* output, void* stream);

/* Waits for the executor's calls on streams, and fails if an index was out of range in one. */
hone_status hone_executor_wait(hone_executor* executor);

/* Keeps an object, such as an input, for the calls on streams so far. `release(object)` is called
 * once: by whichever function of the executor first finds them finished, or at once on failure.
 * After a captured call, that is `hone_executor_free`. It may not use the executor. */
hone_status hone_executor_keep(hone_executor* executor, void* object, void (*release)(void*));

/* Carries a function's state, such as a decoder's cache, from each call to the next on the module's
 * device. A call that fails leaves the state as it was. Any executor may make a call, but only one
 * at a time. */
typedef struct hone_session hone_session;

/* An input that the session gives, and the output that is its next value. With a null `output`, the
 * input keeps the value that it is set to. */
typedef struct hone_state_pair {
  const char* input;
  const char* output;
} hone_state_pair;

/* With no pairs, each `past_key_values.X` goes with `present.X`, and any other `pastX` with
 * `presentX`. A decoder is also given its `attention_mask` and `position_ids`. A call that would
 * take the length past `capacity` fails. The session may outlive the module. */
hone_status hone_session_create(const hone_function* function, int64_t capacity,
                                const hone_state_pair* pairs, size_t pair_count,
                                hone_session** session);
/* Null is allowed. */
void hone_session_free(hone_session* session);

/* The inputs and outputs that are left to the caller. It lives as long as the session, and is only
 * a description: `hone_run` refuses it. */
const hone_function* hone_session_function(const hone_session* session);

/* As `hone_run` and `hone_run_into`, with those inputs and outputs. */
hone_status hone_session_run(hone_executor* executor, hone_session* session, const DLTensor* inputs,
                             size_t input_count, DLManagedTensor** outputs, size_t output_count);
hone_status hone_session_run_into(hone_executor* executor, hone_session* session,
                                  const DLTensor* inputs, size_t input_count,
                                  const DLTensor* outputs, size_t output_count);

/* Only updates the state, and skips the work that this does not need, such as a prompt's logits. */
hone_status hone_session_feed(hone_executor* executor, hone_session* session,
                              const DLTensor* inputs, size_t input_count);

/* The tokens that a decoder has seen, or else the extent of the first state that grows. */
int64_t hone_session_length(const hone_session* session);
/* Goes back to an earlier length. All that calls change must be caches that grow in place. */
hone_status hone_session_truncate(hone_session* session, int64_t length);
/* Forgets all state, and all that was set. */
hone_status hone_session_reset(hone_session* session);

/* Copies a value to or from an input that the session gives. A decoder's mask and positions, once
 * set, keep that value. The caller frees the result of `get` by calling its `deleter`. */
hone_status hone_session_set(hone_session* session, const char* input, const DLTensor* value);
hone_status hone_session_get(const hone_session* session, const char* input,
                             DLManagedTensor** value);

/* A call of the program's own function, from `host`, `host_fill` or `debug` in a .hone file. Its
 * tensors are valid only during the call. */
typedef struct hone_host_call {
  size_t argument_count;
  const DLTensor* arguments;
  size_t result_count; /* Of the results for `host_fill` to write into; otherwise 0. */
  const DLTensor* results;
} hone_host_call;

/* Any status but HONE_OK fails the module's call. It may not use the executor that called it. */
typedef hone_status (*hone_host_function)(void* context, hone_host_call* call);

hone_status hone_executor_register(hone_executor* executor, const char* name,
                                   hone_host_function function, void* context);

/* Gives a copy of the tensor as the next result of a call from `host`. */
hone_status hone_host_return(hone_host_call* call, const DLTensor* result);

#ifdef __cplusplus
}
#endif

#endif
