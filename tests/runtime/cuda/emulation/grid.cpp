#include "grid.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <vector>

namespace emulation {
namespace {

constexpr unsigned kWarp = 32;
constexpr std::size_t kStackSize = 64 << 10U;

Triple unflatten(unsigned index, Triple size) {
  return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

unsigned count_of(Triple size) { return size.x * size.y * size.z; }

/// Where a stack goes on. swapcontext would make a system call at each of the millions of switches.
using Continuation = std::array<void*, 5>;

[[noreturn, gnu::noinline]] void jump_to(Continuation& to) { __builtin_longjmp(to.data(), 1); }

[[gnu::noinline]] void switch_stacks(Continuation& from, Continuation& to) {
  if (__builtin_setjmp(from.data()) == 0) jump_to(to);
}

struct Stack {
  std::vector<char> memory = std::vector<char>(kStackSize);
  Continuation start{};
};

struct Thread {
  enum class State : std::uint8_t { ready, at_barrier, at_shuffle, finished };

  Continuation next{};
  State state = State::ready;
  unsigned long long offered = 0;
  unsigned long long received = 0;
  unsigned lane_mask = 0;
};
using State = Thread::State;

class Block {
 public:
  Block(Kernel kernel, const Machine& machine, void* const* parameters)
      : kernel_(kernel),
        machine_(machine),
        parameters_(parameters),
        threads_(count_of(machine.block)) {
    running = this;
    machine_.wait_for_block = [] { running->pause(State::at_barrier); };
    machine_.exchange_in_warp = [](unsigned long long mine, unsigned lane_mask) {
      Thread& thread = running->threads_[running->current_];
      thread.offered = mine;
      thread.lane_mask = lane_mask;
      running->pause(State::at_shuffle);
      return thread.received;
    };
  }

  /// Each warp runs as far ahead as it can, and every other block takes them backwards, so that a
  /// missing barrier shows.
  bool run(unsigned index) {
    machine_.block_index = unflatten(index, machine_.grid);
    if (run_unless_it_waits()) return !stray_wait_;
    for (unsigned thread = 1; thread < threads_.size(); ++thread) prepare(thread);
    const auto warps = static_cast<unsigned>((threads_.size() + kWarp - 1) / kWarp);
    do {
      for (unsigned turn = 0; turn < warps; ++turn)
        run_warp(index % 2 == 0 ? turn : warps - 1 - turn);
    } while (release(threads_, State::at_barrier));
    return std::ranges::count(threads_, State::finished, &Thread::state) == std::ssize(threads_);
  }

 private:
  /// If the first thread never waits, no other may, and they need no stacks.
  bool run_unless_it_waits() {
    prepare(0);
    resume(0);
    if (threads_[0].state != State::finished) return false;
    on_own_stack_ = false;
    for (current_ = 1; current_ < threads_.size(); ++current_) {
      machine_.thread_index = unflatten(current_, machine_.block);
      kernel_(machine_, parameters_);
    }
    return true;
  }

  void run_warp(unsigned warp) {
    const unsigned first = warp * kWarp;
    const std::span lanes =
        std::span(threads_).subspan(first, std::min<std::size_t>(kWarp, threads_.size() - first));
    for (;;) {
      for (unsigned lane = 0; lane < lanes.size(); ++lane) {
        if (lanes[lane].state == State::ready) resume(first + lane);
      }
      if (lanes.size() != kWarp || !release(lanes, State::at_shuffle)) return;
      for (unsigned lane = 0; lane < kWarp; ++lane) {
        lanes[lane].received = lanes[(lane ^ lanes[lane].lane_mask) % kWarp].offered;
      }
    }
  }

  static bool release(std::span<Thread> threads, State waiting) {
    if (std::ranges::count(threads, waiting, &Thread::state) != std::ssize(threads)) return false;
    for (Thread& thread : threads) thread.state = State::ready;
    return true;
  }

  void prepare(unsigned index) {
    if (stacks.size() <= index) add_stack();
    threads_[index].state = State::ready;
    threads_[index].next = stacks[index].start;
  }

  static void add_stack() {
    ucontext_t context{};
    getcontext(&context);
    context.uc_stack = {
        .ss_sp = stacks.emplace_back().memory.data(), .ss_flags = 0, .ss_size = kStackSize};
    makecontext(&context, run_on_own_stack, 0);
    if (__builtin_setjmp(running->scheduler_.data()) == 0) setcontext(&context);
  }

  /// It never returns, so every later thread on this stack can start from its frame.
  static void run_on_own_stack() {
    if (__builtin_setjmp(stacks.back().start.data()) != 0) {
      running->kernel_(running->machine_, running->parameters_);
      running->threads_[running->current_].state = State::finished;
    }
    jump_to(running->scheduler_);
  }

  void resume(unsigned index) {
    current_ = index;
    on_own_stack_ = true;
    machine_.thread_index = unflatten(index, machine_.block);
    switch_stacks(scheduler_, threads_[index].next);
  }

  void pause(State waiting) {
    if (!on_own_stack_) {
      stray_wait_ = true;
      return;
    }
    threads_[current_].state = waiting;
    switch_stacks(threads_[current_].next, scheduler_);
  }

  static inline Block* running = nullptr;
  static inline std::vector<Stack> stacks;

  Kernel kernel_;
  Machine machine_;
  void* const* parameters_;
  std::vector<Thread> threads_;
  Continuation scheduler_{};
  unsigned current_ = 0;
  bool on_own_stack_ = false;
  bool stray_wait_ = false;
};

}  // namespace

std::string run_grid(Kernel kernel, Triple grid, Triple block, void* const* parameters) {
  Block runner(kernel, {.grid = grid, .block = block, .block_index = {}, .thread_index = {}},
               parameters);
  for (unsigned index = 0; index < count_of(grid); ++index) {
    if (!runner.run(index)) return "the threads of a block did not all reach a barrier or shuffle";
  }
  return {};
}

}  // namespace emulation
