/* Keeps objects of its own under jitkeep's limit. Build it with:
 *
 *   cc main.c $(pkg-config --cflags --libs jitkeep)
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <jitkeep/jitkeep_c.h>

static void check(jitkeep_status status) {
  if (status == JITKEEP_OK) return;
  (void)fputs(jitkeep_last_error(), stderr);
  abort();
}

static int build_squares(void* context, jitkeep_value* value) {
  const size_t count = *(const size_t*)context;
  size_t* const squares = calloc(count, sizeof *squares);
  if (squares == NULL) return 1;
  for (size_t i = 0; i < count; ++i) squares[i] = i * i;
  value->object = squares;
  value->bytes = count * sizeof *squares;
  return 0;
}

static void destroy(void* context, void* object) {
  (void)context;
  free(object);
}

int main(void) {
  check(jitkeep_configure("JITKEEP_MEMORY_LIMIT", "4MiB"));
  const jitkeep_cache_options options = {
      .struct_size = sizeof options, .name = "squares", .destroy = destroy};
  jitkeep_cache* cache = NULL;
  check(jitkeep_cache_create(&options, &cache));

  for (size_t count = 100000; count < 100020; ++count) {
    jitkeep_pin* pin = NULL;
    check(jitkeep_cache_get_or_build(cache, &count, sizeof count, build_squares, &count, &pin));
    const size_t* const squares = jitkeep_pin_object(pin);
    if (count == 100000) printf("12 squared is %zu\n", squares[12]);
    jitkeep_pin_release(pin);
  }

  uint64_t entries = 0;
  check(jitkeep_stat("entries", &entries));
  printf("%" PRIu64 " of 20 tables fit\n", entries);
  jitkeep_cache_release(cache);
  return 0;
}
