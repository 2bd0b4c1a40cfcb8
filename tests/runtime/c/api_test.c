/* The C API, from C. The argument names a case. */
#define _GNU_SOURCE /* NOLINT: for nftw and mkdtemp. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jitkeep/jitkeep_c.h>

/* NOLINTBEGIN(concurrency-mt-unsafe): only this thread uses the environment, or exits. */
#define CHECK(condition) check((condition), #condition, __LINE__)
#define CHECK_OK(call) CHECK((call) == JITKEEP_OK)
#define CHECK_FAILS(call, status, words) \
  CHECK((call) == (status) && strstr(jitkeep_last_error(), (words)) != NULL)

static const int skipped_status = 77;

static void check(int holds, const char* condition, int line) {
  if (holds) return;
  printf("line %d: %s\nthe last error: %s\n", line, condition, jitkeep_last_error());
  exit(1);
}

static uint64_t stat_named(const char* name) {
  uint64_t value = 0;
  CHECK_OK(jitkeep_stat(name, &value));
  return value;
}

static int made = 0;
static int destroyed = 0;

static int build(void* context, jitkeep_value* value) {
  int* const number = malloc(sizeof *number);
  if (number == NULL) return 1;
  *number = *(const int*)context;
  *value = (jitkeep_value){number, 100000};
  ++made;
  return 0;
}

static int refuse(void* context, jitkeep_value* value) {
  (void)context, (void)value;
  return 42;
}

static void destroy(void* context, void* object) {
  (void)context;
  free(object);
  __atomic_add_fetch(&destroyed, 1, __ATOMIC_SEQ_CST);
}

static int serialize(void* context, const void* object, jitkeep_sink* sink) {
  (void)context;
  return jitkeep_sink_write(sink, object, sizeof(int)) != JITKEEP_OK;
}

static int deserialize(void* context, const void* bytes, size_t size, jitkeep_value* value) {
  (void)context;
  int number = 0;
  if (size != sizeof number) return 1;
  for (size_t i = 0; i < size; ++i) ((char*)&number)[i] = ((const char*)bytes)[i];
  return build(&number, value);
}

static int deserialize_another_type(void* context, const void* bytes, size_t size,
                                    jitkeep_value* value) {
  (void)context;
  (void)bytes;
  int number = -(int)size;
  return build(&number, value);
}

static int build_negative(void* context, jitkeep_value* value) {
  int number = -*(const int*)context;
  return build(&number, value);
}

static jitkeep_cache* make_cache(int is_stored) {
  const jitkeep_cache_options options = {.struct_size = sizeof options,
                                         .name = "numbers",
                                         .destroy = destroy,
                                         .serialize = is_stored ? serialize : NULL,
                                         .deserialize = is_stored ? deserialize : NULL};
  jitkeep_cache* cache = NULL;
  CHECK_OK(jitkeep_cache_create(&options, &cache));
  return cache;
}

static jitkeep_pin* get(const jitkeep_cache* cache, int key) {
  jitkeep_pin* pin = NULL;
  CHECK_OK(jitkeep_cache_get_or_build(cache, &key, sizeof key, build, &key, &pin));
  CHECK(*(const int*)jitkeep_pin_object(pin) == key);
  return pin;
}

static void builds_once(void) {
  CHECK_OK(jitkeep_configure("JITKEEP_MEMORY_LIMIT", "1MiB"));
  jitkeep_cache* const cache = make_cache(0);
  jitkeep_pin* const first = get(cache, 0);
  jitkeep_pin_release(get(cache, 0));
  CHECK(made == 1);

  for (int key = 1; key < 100; ++key) jitkeep_pin_release(get(cache, key));
  CHECK(stat_named("memory_bytes") <= stat_named("memory_limit"));
  CHECK(stat_named("evictions") >= 89);
  CHECK_OK(jitkeep_clear());
  CHECK(*(const int*)jitkeep_pin_object(first) == 0);
  jitkeep_pin_release(first);
  CHECK_OK(jitkeep_clear());
  CHECK(destroyed == made);
  jitkeep_cache_release(cache);
}

static void loads_what_it_stored(void) {
  jitkeep_cache* const cache = make_cache(1);
  jitkeep_pin_release(get(cache, 7));
  CHECK_OK(jitkeep_cache_clear(cache));
  jitkeep_pin_release(get(cache, 7));
  CHECK(stat_named("compiles") == 1 && stat_named("disk_hits") == 1);
  const char* text = NULL;
  CHECK_OK(jitkeep_explain(&text));
  CHECK(strstr(text, "numbers") != NULL);
  jitkeep_cache_release(cache);

  /* A stranger's cache of the same name, whose struct is from before `scope`. */
  const jitkeep_cache_options options = {.struct_size = offsetof(jitkeep_cache_options, scope),
                                         .name = "numbers",
                                         .destroy = destroy,
                                         .serialize = serialize,
                                         .deserialize = deserialize_another_type,
                                         .scope = "not read"};
  jitkeep_cache* strangers = NULL;
  CHECK_OK(jitkeep_cache_create(&options, &strangers));
  jitkeep_pin_release(get(strangers, 7));
  CHECK(stat_named("compiles") == 2);
  jitkeep_cache_release(strangers);

  /* One with the same serialiser, as from a common library, but with its own builder. */
  strangers = make_cache(1);
  int key = 7;
  jitkeep_pin* pin = NULL;
  CHECK_OK(jitkeep_cache_get_or_build(strangers, &key, sizeof key, build_negative, &key, &pin));
  CHECK(*(const int*)jitkeep_pin_object(pin) == -7);
  jitkeep_pin_release(pin);
  jitkeep_cache_release(strangers);
}

static void reports_failures(void) {
  uint64_t value = 0;
  CHECK_FAILS(jitkeep_stat("compile", &value), JITKEEP_INVALID_ARGUMENT, "compile");
  CHECK_FAILS(jitkeep_stat(NULL, &value), JITKEEP_INVALID_ARGUMENT, "NULL");
  CHECK_FAILS(jitkeep_configure("JITKEEP_MEMORY_LIMIT", "lots"), JITKEEP_BAD_CONFIG, "lots");
  CHECK_FAILS(jitkeep_configure("JITKEEP_POLCY", "lru"), JITKEEP_BAD_CONFIG, "JITKEEP_POLICY");

  jitkeep_cache* cache = NULL;
  const jitkeep_cache_options unsized = {.name = "numbers"};
  CHECK_FAILS(jitkeep_cache_create(&unsized, &cache), JITKEEP_INVALID_ARGUMENT, "struct_size");

  cache = make_cache(0);
  jitkeep_pin* const kept = get(cache, 1);
  jitkeep_pin* pin = kept;
  CHECK_FAILS(jitkeep_cache_get_or_build(cache, "k", 1, refuse, NULL, &pin), JITKEEP_BUILDER_FAILED,
              "42");
  CHECK(pin == NULL);
  jitkeep_pin_release(pin);
  jitkeep_pin_release(kept);
  jitkeep_cache_release(cache);

  jitkeep_mlir_module* module = NULL;
  CHECK_OK(jitkeep_mlir_create("broken.mlir", "func.fun", &module));
  CHECK_FAILS(jitkeep_mlir_call(module, NULL, NULL, 0, NULL), JITKEEP_COMPILE_FAILED,
              "broken.mlir");
  jitkeep_mlir_release(module);
}

static void runs_mlir(void) {
  jitkeep_mlir_module* module = NULL;
  CHECK_OK(jitkeep_mlir_create(NULL,
                               "func.func @twice(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
                               "  %y = arith.addf %x, %x : tensor<?xf32>\n"
                               "  return %y : tensor<?xf32>\n}",
                               &module));
  float values[] = {1, 2, 3};
  const int64_t shape[] = {3};
  jitkeep_array x = {.dtype = JITKEEP_F32, .rank = 1, .shape = shape, .data = values};
  jitkeep_results* results = NULL;
  CHECK_OK(jitkeep_mlir_call(module, "twice", &x, 1, &results));
  CHECK(jitkeep_results_count(results) == 1 && jitkeep_results_at(results, 1) == NULL);
  const jitkeep_array* const y = jitkeep_results_at(results, 0);
  CHECK(y->dtype == JITKEEP_F32 && y->rank == 1 && y->shape[0] == 3);
  CHECK(((const float*)y->data)[2] == 6);
  jitkeep_results_release(results);

  x.dtype = JITKEEP_I32;
  CHECK_FAILS(jitkeep_mlir_call(module, NULL, &x, 1, &results), JITKEEP_WRONG_DTYPE, "f32");
  x.dtype = 99;
  CHECK_FAILS(jitkeep_mlir_call(module, NULL, &x, 1, &results), JITKEEP_WRONG_DTYPE, "99");
  jitkeep_mlir_release(module);
}

static void compiles_cuda(void) {
  const jitkeep_cuda_source source = {
      .struct_size = sizeof source,
      .code = "#include \"n.h\"\ntemplate <class T> __global__ void fill(T* x) { *x = N + M; }",
      .options = (const char* const[]){"-DM=2", NULL},
      .headers = (const char* const[]){"n.h", "#define N 1", NULL},
      .name_expressions = (const char* const[]){"fill<int>", NULL}};
  jitkeep_cuda_program* program = NULL;
  CHECK_OK(jitkeep_cuda_create(&source, &program));
  jitkeep_cuda_binary* binary = NULL;
  const jitkeep_status status = jitkeep_cuda_compile(program, "sm_90", &binary);
  if (status != JITKEEP_OK && strstr(jitkeep_last_error(), "JITKEEP_CUDA_DIR") != NULL) {
    puts("Skipped: there is no CUDA toolkit");
    jitkeep_cuda_release(program);
    exit(skipped_status);
  }
  CHECK_OK(status);
  size_t size = 0;
  CHECK(memcmp(jitkeep_cuda_binary_code(binary, &size), "\177ELF", 4) == 0 && size > 1000);
  CHECK(strcmp(jitkeep_cuda_binary_symbol(binary, "fill<int>"), "_Z4fillIiEvPT_") == 0);
  jitkeep_cuda_binary_release(binary);

  jitkeep_pin* pin = NULL;
  CHECK_OK(jitkeep_cuda_pin(program, "fill<int>", NULL, &pin));
  CHECK(jitkeep_pin_object(pin) != NULL && stat_named("module_loads") == 1);
  jitkeep_pin_release(pin);

  const jitkeep_cuda_launch launch = {
      .struct_size = sizeof launch, .grid = {1, 1, 1}, .block = {1, 1, 1}};
  const int32_t narrow = 0;
  CHECK_FAILS(jitkeep_cuda_run(program, "fill<int>", &launch, (const void*[]){&narrow},
                               (const size_t[]){sizeof narrow}, 1),
              JITKEEP_INVALID_ARGUMENT, "8 bytes, not 4; the parameter is `T* x`");
  jitkeep_cuda_release(program);

  const jitkeep_cuda_source other = {.struct_size = sizeof other, .code = "__global__ void k() {}"};
  CHECK_OK(jitkeep_cuda_link((const jitkeep_cuda_source* const[]){&source, &other, NULL}, NULL,
                             NULL, &program));
  CHECK_OK(jitkeep_cuda_run(program, "k", &launch, NULL, NULL, 0));
  jitkeep_cuda_release(program);
}

static void count_call(void* calls) { __atomic_add_fetch((int*)calls, 1, __ATOMIC_SEQ_CST); }

static void tracks_values(void) {
  int notified = 0;
  jitkeep_tracker* tracker = NULL;
  CHECK_OK(jitkeep_configure("JITKEEP_POLICY", "lru"));
  CHECK_OK(jitkeep_configure("JITKEEP_MEMORY_LIMIT", "350kB"));
  CHECK_OK(jitkeep_tracker_create("plans", count_call, &notified, &tracker));
  jitkeep_tracked value = {sizeof value, 0, 0, 100000, 5000000};
  for (value.key = 1; value.key <= 4; ++value.key) {
    value.number = 10 * value.key;
    CHECK_OK(jitkeep_tracker_touch(tracker, 1));
    CHECK_OK(jitkeep_tracker_add(tracker, &value));
  }
  CHECK(stat_named("compiles") == 4 && stat_named("compile_ns") == 20000000);

  uint64_t number = 0;
  CHECK(jitkeep_tracker_take_evicted(tracker, &number) == 1 && number == 20 && notified == 1);
  CHECK(jitkeep_tracker_take_evicted(tracker, &number) == 0);
  value.key = 4, value.number = 41;
  CHECK_OK(jitkeep_tracker_add(tracker, &value));
  CHECK(jitkeep_tracker_take_evicted(tracker, &number) == 1 && number == 40);
  CHECK_OK(jitkeep_tracker_remove(tracker, 3));
  CHECK(jitkeep_tracker_take_evicted(tracker, &number) == 1 && number == 30);
  value.key = 5, value.number = 50, value.bytes = 1000000;
  CHECK_OK(jitkeep_tracker_add(tracker, &value));
  CHECK(jitkeep_tracker_take_evicted(tracker, &number) == 1 && number == 50);
  CHECK_FAILS(jitkeep_tracker_add(tracker, NULL), JITKEEP_INVALID_ARGUMENT, "`value` is NULL");

  jitkeep_tracker_release(tracker);
  CHECK(notified == 4 && stat_named("entries") == 0);
}

static char directory[] = "/tmp/jitkeep-c-XXXXXX";

static int remove_one(const char* path, const struct stat* status, int kind, struct FTW* walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

static void remove_directory(void) { nftw(directory, remove_one, 8, FTW_DEPTH | FTW_PHYS); }

int main(int count, char** words) {
  static const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {{"BuildsOnceAndDestroysEveryValue", builds_once},
               {"LoadsWhatItStored", loads_what_it_stored},
               {"ReportsEachFailureByItsStatus", reports_failures},
               {"TracksValuesThatTheCallerKeeps", tracks_values},
               {"RunsMlir", runs_mlir},
               {"CompilesCudaAndChecksLaunches", compiles_cuda}};
  CHECK(count == 2 && mkdtemp(directory) != NULL && atexit(remove_directory) == 0);
  setenv("JITKEEP_DIR", directory, 1);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    if (strcmp(words[1], cases[i].name) != 0) continue;
    cases[i].run();
    return 0;
  }
  return 2;
}
/* NOLINTEND(concurrency-mt-unsafe) */
