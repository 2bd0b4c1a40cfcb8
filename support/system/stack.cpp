#include "support/system/stack.h"

#include <pthread.h>

#include <algorithm>
#include <bit>

namespace jitkeep {
namespace {

struct Stack {
  void* lowest = nullptr;
  std::size_t size = 0;
};

Stack stack_of_this_thread() {
  Stack stack;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return stack;
  pthread_attr_getstack(&attributes, &stack.lowest, &stack.size);
  pthread_attr_destroy(&attributes);
  return stack;
}

}  // namespace

bool is_stack_nearly_full(ByteCount reserve) {
  thread_local const Stack stack = stack_of_this_thread();
  const std::uintptr_t left = std::bit_cast<std::uintptr_t>(__builtin_frame_address(0)) -
                              std::bit_cast<std::uintptr_t>(stack.lowest);
  return left < std::min(reserve.value, stack.size / 4);
}

}  // namespace jitkeep
