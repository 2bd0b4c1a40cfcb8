/* jitkeep from C, and from any language that can call C. docs/c.md has examples.
 *
 * All of it works in the default runtime, which the environment configures. Any thread may call any
 * function, but a handle must not be used once it is released. Releasing NULL does nothing. A
 * function that fails sets its output handle to NULL. No exception leaves any of them.
 *
 * A struct with `struct_size` may gain fields at its end: zero it, and set that to its sizeof.
 */
#ifndef JITKEEP_C_H
#define JITKEEP_C_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#include <jitkeep/export.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum jitkeep_status {
  JITKEEP_OK = 0,
  JITKEEP_INVALID_ARGUMENT = 1,
  JITKEEP_SHAPE_MISMATCH = 2,
  JITKEEP_WRONG_DTYPE = 3,
  JITKEEP_BAD_CONFIG = 4,
  JITKEEP_COMPILE_FAILED = 5,
  JITKEEP_COMPILE_FORBIDDEN = 6, /* By JITKEEP_ON_COMPILE=error. */
  JITKEEP_TIMEOUT = 7,
  JITKEEP_SYSTEM = 8,
  JITKEEP_NO_GPU = 9,
  JITKEEP_GPU_FAILED = 10,
  JITKEEP_GPU_OUT_OF_MEMORY = 11,
  JITKEEP_OUT_OF_MEMORY = 12,
  JITKEEP_BUILDER_FAILED = 13,
  JITKEEP_OTHER = 14
} jitkeep_status;

/* The message of this thread's latest failure. It lasts until its next one. */
JITKEEP_API const char* jitkeep_last_error(void);

JITKEEP_API const char* jitkeep_version(void);

/* ---- Limits and statistics ---- */

/* Changes a limit, the policy or JITKEEP_ON_COMPILE: ("JITKEEP_MEMORY_LIMIT", "64MiB"). */
JITKEEP_API jitkeep_status jitkeep_configure(const char* variable, const char* value);

/* A field of stats.h, such as "compiles" or "memory_bytes"; or "compile_ns" for `compile_time`. */
JITKEEP_API jitkeep_status jitkeep_stat(const char* name, uint64_t* value);

/* What `cachectl explain` prints. It lasts until this thread asks again. */
JITKEEP_API jitkeep_status jitkeep_explain(const char** text);

/* Empties the memory tier, and returns its memory to the system. */
JITKEEP_API jitkeep_status jitkeep_clear(void);

/* ---- Your own builder ---- */

typedef struct jitkeep_cache jitkeep_cache;
typedef struct jitkeep_pin jitkeep_pin;
typedef struct jitkeep_sink jitkeep_sink;

typedef struct jitkeep_value {
  void* object;
  size_t bytes; /* All the memory that it keeps. */
} jitkeep_value;

/* Callbacks that give an int give 0 for success. None may unwind or jump out. */
typedef struct jitkeep_cache_options {
  size_t struct_size;
  const char* name;
  const char* version; /* Whatever else values depend on. May be NULL. */
  void* context;       /* For these three. It must outlive every value. */
  /* May be NULL. It may run on any thread, one of jitkeep's too, and must not call jitkeep. */
  void (*destroy)(void* context, void* object);
  /* Give both or neither. With them, values are stored and shared. */
  int (*serialize)(void* context, const void* object, jitkeep_sink* sink);
  int (*deserialize)(void* context, const void* bytes, size_t size, jitkeep_value* value);
  /* Caches with one scope, name and version share their values, in any program. With NULL, stored
   * values serve only these callbacks of this build of the program. Callbacks that are made at run
   * time, as by ctypes or Julia, need a scope. */
  const char* scope;
} jitkeep_cache_options;

typedef int (*jitkeep_builder)(void* context, jitkeep_value* value);

JITKEEP_API jitkeep_status jitkeep_cache_create(const jitkeep_cache_options* options,
                                                jitkeep_cache** cache);

/* Calls the builder unless a tier has the value. Threads that want one key wait for one builder. */
JITKEEP_API jitkeep_status jitkeep_cache_get_or_build(const jitkeep_cache* cache, const void* key,
                                                      size_t key_size, jitkeep_builder build,
                                                      void* context, jitkeep_pin** pin);

JITKEEP_API jitkeep_status jitkeep_cache_clear(const jitkeep_cache* cache);

/* Its values stay until they are evicted. */
JITKEEP_API void jitkeep_cache_release(jitkeep_cache* cache);

/* For `serialize`: appends the bytes. */
JITKEEP_API jitkeep_status jitkeep_sink_write(jitkeep_sink* sink, const void* bytes, size_t size);

/* A cached object, or a CUfunction. It stays valid until the pin is released. */
JITKEEP_API void* jitkeep_pin_object(const jitkeep_pin* pin);
JITKEEP_API void jitkeep_pin_release(jitkeep_pin* pin);

/* ---- Values that you keep ---- */

/* For a language whose code must not run inside jitkeep, as it has tasks or a garbage collector. It
 * builds and holds its values itself. jitkeep counts them against the limit, and says which to
 * drop. */
typedef struct jitkeep_tracker jitkeep_tracker;

typedef struct jitkeep_tracked {
  size_t struct_size;
  uint64_t key;      /* A hash. It is how a policy knows a value that has come back. */
  uint64_t number;   /* Yours, for jitkeep_tracker_take_evicted. */
  size_t bytes;      /* All the memory that it keeps. */
  uint64_t build_ns; /* What building it took. */
} jitkeep_tracked;

/* `notify` may be NULL. It is called after each eviction, on any thread, and must not call jitkeep.
 */
JITKEEP_API jitkeep_status jitkeep_tracker_create(const char* name, void (*notify)(void* context),
                                                  void* context, jitkeep_tracker** tracker);

/* An earlier value with that key is evicted. So is this one, if it cannot fit. */
JITKEEP_API jitkeep_status jitkeep_tracker_add(jitkeep_tracker* tracker,
                                               const jitkeep_tracked* value);

/* Counts a hit. */
JITKEEP_API jitkeep_status jitkeep_tracker_touch(jitkeep_tracker* tracker, uint64_t key);

JITKEEP_API jitkeep_status jitkeep_tracker_remove(jitkeep_tracker* tracker, uint64_t key);

/* Gives the number of a value that was evicted or removed, each once. Returns 0 if there is none.
 */
JITKEEP_API int jitkeep_tracker_take_evicted(jitkeep_tracker* tracker, uint64_t* number);

/* Removes its values. `notify` is not called once it has returned. */
JITKEEP_API void jitkeep_tracker_release(jitkeep_tracker* tracker);

/* ---- MLIR from source, on the CPU ---- */

typedef struct jitkeep_mlir_module jitkeep_mlir_module;
typedef struct jitkeep_results jitkeep_results;

enum { JITKEEP_BOOL, JITKEEP_I32, JITKEEP_I64, JITKEEP_F32, JITKEEP_F64 };

/* Row-major elements. A number is an array of rank 0. */
typedef struct jitkeep_array {
  int32_t dtype;
  int32_t writable; /* Not 0 for a memref that the function may write to. */
  size_t rank;
  const int64_t* shape;
  void* data;
} jitkeep_array;

/* It is compiled when it is first called. The name is for messages, and may be NULL. */
JITKEEP_API jitkeep_status jitkeep_mlir_create(const char* name, const char* code,
                                               jitkeep_mlir_module** module);

/* With a NULL function: the only public one, or else main. `results` may be NULL. */
JITKEEP_API jitkeep_status jitkeep_mlir_call(const jitkeep_mlir_module* module,
                                             const char* function, const jitkeep_array* arguments,
                                             size_t count, jitkeep_results** results);

JITKEEP_API void jitkeep_mlir_release(jitkeep_mlir_module* module);

JITKEEP_API size_t jitkeep_results_count(const jitkeep_results* results);

/* NULL if there is no such result. It lasts until they are released. */
JITKEEP_API const jitkeep_array* jitkeep_results_at(const jitkeep_results* results, size_t index);

JITKEEP_API void jitkeep_results_release(jitkeep_results* results);

/* ---- CUDA C++ from source ---- */

typedef struct jitkeep_cuda_program jitkeep_cuda_program;
typedef struct jitkeep_cuda_binary jitkeep_cuda_binary;

/* Each list ends with NULL, or is NULL. */
typedef struct jitkeep_cuda_source {
  size_t struct_size;
  const char* name; /* For messages and __FILE__. May be NULL. */
  const char* code;
  const char* const* options; /* NVRTC's, such as "-DTILE=32". */
  const char* const* include_paths;
  const char* const* headers; /* A name, its content, a name, its content, ... */
  const char* const* name_expressions;
} jitkeep_cuda_source;

typedef struct jitkeep_cuda_launch {
  size_t struct_size;
  uint32_t grid[3]; /* 1 on an axis that is not used. */
  uint32_t block[3];
  size_t shared_bytes;
  void* stream; /* A CUstream. */
} jitkeep_cuda_launch;

JITKEEP_API jitkeep_status jitkeep_cuda_create(const jitkeep_cuda_source* source,
                                               jitkeep_cuda_program** program);

/* One program of several sources. `libraries` are files, and `options` are nvJitLink's. Each of
 * the three lists ends with NULL, and the last two may be NULL. */
JITKEEP_API jitkeep_status jitkeep_cuda_link(const jitkeep_cuda_source* const* sources,
                                             const char* const* libraries,
                                             const char* const* options,
                                             jitkeep_cuda_program** program);

/* With an architecture, such as "sm_90", it needs no GPU. `binary` may be NULL. */
JITKEEP_API jitkeep_status jitkeep_cuda_compile(const jitkeep_cuda_program* program,
                                                const char* architecture,
                                                jitkeep_cuda_binary** binary);

/* `arguments` points to each value, as for cuLaunchKernel. Bytes have no type, so only their
 * number and sizes are checked, and that a bool is 0 or 1. */
JITKEEP_API jitkeep_status jitkeep_cuda_run(const jitkeep_cuda_program* program, const char* kernel,
                                            const jitkeep_cuda_launch* launch,
                                            const void* const* arguments, const size_t* sizes,
                                            size_t count);

/* Loads the kernel into the current context, for launches of your own on that stream. */
JITKEEP_API jitkeep_status jitkeep_cuda_pin(const jitkeep_cuda_program* program, const char* kernel,
                                            void* stream, jitkeep_pin** pin);

JITKEEP_API void jitkeep_cuda_release(jitkeep_cuda_program* program);

/* A cubin, or PTX. `size` may be NULL. */
JITKEEP_API const void* jitkeep_cuda_binary_code(const jitkeep_cuda_binary* binary, size_t* size);

/* The symbol of a name expression, or NULL. */
JITKEEP_API const char* jitkeep_cuda_binary_symbol(const jitkeep_cuda_binary* binary,
                                                   const char* name_expression);

JITKEEP_API void jitkeep_cuda_binary_release(jitkeep_cuda_binary* binary);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
