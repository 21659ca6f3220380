// Runs edgewise's plans inside an application, on the CPU or through OpenCL. docs/embedding.md has the
// options.
//
// No function prints, aborts or throws. One that fails gives a status, and edgewise_last_error() then says
// why.
#ifndef EDGEWISE_H
#define EDGEWISE_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The same as the program's exit statuses.
typedef enum {
  EDGEWISE_OK = 0,
  EDGEWISE_INVALID = 2,      // a wrong argument, or a damaged plan
  EDGEWISE_UNSUPPORTED = 3,  // a valid plan that needs something that this library lacks
  EDGEWISE_DEVICE = 4        // too little memory, or a failure of OpenCL
} edgewise_status;

// It grows with each release that adds to this header.
#define EDGEWISE_API_VERSION 1

const char* edgewise_version(void);

// Of the last failure on this thread. It lasts until the next one.
const char* edgewise_last_error(void);

// A compiled model. Threads may share it, and its contexts on the CPU with equal threads share its weights.
typedef struct edgewise_plan edgewise_plan;

// The file is mapped. While it is in use, replace it by renaming another over it, and never in place.
edgewise_status edgewise_plan_open(const char* path, edgewise_plan** plan);
// The bytes are copied.
edgewise_status edgewise_plan_from_memory(const void* data, size_t bytes, edgewise_plan** plan);

// The models that `edgewise package` put into a library. Its own header declares it.
typedef struct edgewise_package edgewise_package;

// A model's name. Null past the last one.
const char* edgewise_package_model(const edgewise_package* package, size_t index);
// `folder` holds the package's .ewp files, which are mapped. It may be null where the weights are embedded.
edgewise_status edgewise_plan_from_package(const edgewise_package* package, const char* model,
                                           const char* folder, edgewise_plan** plan);

// Its contexts may live on. Null is allowed.
void edgewise_plan_free(edgewise_plan* plan);

// An input or an output: dense, and row-major. It lasts as long as its plan.
typedef struct {
  const char* name;
  const char* dtype;  // as NumPy names it: "float32", "uint8"
  size_t rank;
  const int64_t* shape;
  size_t bytes;
} edgewise_port;

// Null past the last one.
const edgewise_port* edgewise_plan_input(const edgewise_plan* plan, size_t index);
const edgewise_port* edgewise_plan_output(const edgewise_plan* plan, size_t index);

// A plan that is ready to run. It runs for one thread at a time, so give each thread its own.
typedef struct edgewise_context edgewise_context;

// `options` is null, or a list that ends in null: {"backend=opencl", "cache=/data/my-app/edgewise", NULL}.
edgewise_status edgewise_context_create(const edgewise_plan* plan, const char* const* options,
                                        edgewise_context** context);
// It waits for a run that another thread has under way. No call may begin afterwards. Null is allowed.
void edgewise_context_free(edgewise_context* context);

// One line for a log, on what runs it and how it was loaded. It lasts as long as the context.
const char* edgewise_context_describe(const edgewise_context* context);

// The caller's buffers, of any alignment.
typedef struct {
  const void* data;
  size_t bytes;
} edgewise_input;

typedef struct {
  void* data;
  size_t bytes;
} edgewise_output;

// Takes a buffer for each port, of exactly its size. While another thread is running the context, it gives
// EDGEWISE_INVALID and touches no buffer.
edgewise_status edgewise_context_run(edgewise_context* context, const edgewise_input* inputs,
                                     size_t input_count, const edgewise_output* outputs, size_t output_count);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
