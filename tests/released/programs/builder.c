/* One value of a builder in C. */
#include <stdio.h>
#include <string.h>

#include <jitkeep/jitkeep_c.h>

static int number = 0;
static const char* origin = "loaded";

static int build(void* context, jitkeep_value* value) {
  (void)context;
  number = 49;
  origin = "built";
  *value = (jitkeep_value){&number, sizeof number};
  return 0;
}

static int serialize(void* context, const void* object, jitkeep_sink* sink) {
  (void)context;
  return jitkeep_sink_write(sink, object, sizeof number) != JITKEEP_OK;
}

static int deserialize(void* context, const void* bytes, size_t size, jitkeep_value* value) {
  (void)context;
  if (size != sizeof number) return 1;
  memcpy(&number, bytes, size);
  *value = (jitkeep_value){&number, sizeof number};
  return 0;
}

int main(void) {
  const jitkeep_cache_options options = {.struct_size = sizeof options,
                                         .name = "squares",
                                         .version = "1",
                                         .serialize = serialize,
                                         .deserialize = deserialize};
  const int key = 7;
  jitkeep_cache* cache = NULL;
  jitkeep_pin* pin = NULL;
  if (jitkeep_cache_create(&options, &cache) != JITKEEP_OK ||
      jitkeep_cache_get_or_build(cache, &key, sizeof key, build, NULL, &pin) != JITKEEP_OK) {
    fprintf(stderr, "%s\n", jitkeep_last_error());
    return 1;
  }
  puts(origin);
  jitkeep_pin_release(pin);
  jitkeep_cache_release(cache);
  return number != 49;
}
