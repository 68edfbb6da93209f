// Runs a grid: one block at a time, its threads as fibers that switch at each barrier.
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <vector>

namespace stand_in {

#ifdef __x86_64__
// `swapcontext` makes a system call, which is a hundred times slower than this.
extern "C" __attribute__((visibility("hidden"))) void stand_in_switch(void** from, void* to);
asm(R"(
.pushsection .text
stand_in_switch:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret
.popsection
)");

struct Place {
  void* stack;
  void start(char* base, size_t bytes, void (*body)()) {
    void** top = reinterpret_cast<void**>(base + bytes);
    top[-2] = reinterpret_cast<void*>(body);
    stack = top - 8;
  }
  void leave_for(Place& next) { stand_in_switch(&stack, next.stack); }
};
#else
struct Place {
  ucontext_t context;
  void start(char* base, size_t bytes, void (*body)()) {
    getcontext(&context);
    context.uc_stack = {base, 0, bytes};
    makecontext(&context, body, 0);
  }
  void leave_for(Place& next) { swapcontext(&context, &next.context); }
};
#endif

constexpr size_t STACK_BYTES = 1 << 20;

struct Fiber {
  Fenced stack{STACK_BYTES};
  Place place;
};

struct Grid {
  std::string name;
  const Entry* entry;
  Index blocks, threads;
  size_t shared_bytes;
  int warp;
  // A missing barrier shows in only one order of threads.
  bool backwards;
};

class Scheduler {
 public:
  // Returns what went wrong, or nothing.
  std::string run(const Grid& launched, void** values) {
    static std::once_flag installed;
    std::call_once(installed, catch_faults);
    grid = &launched, arguments = values;
    Fenced shared(grid->shared_bytes);
    thread = {{}, {}, grid->threads, grid->blocks, grid->warp, shared.start, barrier};
    size_t count = volume(grid->blocks);
    const char* volatile fault = nullptr;
    active = this;
    if (sigsetjmp(escape, 0)) fault = "an access out of bounds";
    for (size_t block = 0; block < count && !fault; block++) {
      thread.block = unravel(block, grid->blocks);
      shared.poison();
      if (!run_block()) fault = "a barrier that some threads never reach";
    }
    active = nullptr;
    if (!fault) return "";
    return std::string(fault) + " in `" + grid->name + "`, block " + std::to_string(thread.block.x) +
           ", thread " + std::to_string(thread.thread.x);
  }

 private:
  static size_t volume(Index shape) { return size_t(shape.x) * shape.y * shape.z; }

  Index unravel(size_t turn, Index shape) const {
    size_t index = grid->backwards ? volume(shape) - 1 - turn : turn;
    return {unsigned(index % shape.x), unsigned(index / shape.x % shape.y),
            unsigned(index / shape.x / shape.y)};
  }

  // Either every thread stops at each barrier, or none does. Threads that never stop share a stack.
  bool run_block() {
    size_t count = volume(grid->threads);
    for (bool first = true;; first = false) {
      size_t waiting = 0;
      for (size_t turn = 0; turn < count; turn++) {
        size_t index = first ? waiting : turn;
        if (index == fibers.size()) fibers.push_back(std::make_unique<Fiber>());
        fiber = fibers[index].get();
        // Staggered, so that the tops of the stacks do not all fall on one line of the cache.
        if (first) fiber->place.start(fiber->stack.start, STACK_BYTES - index % 16 * 192, body);
        thread.thread = unravel(turn, grid->threads);
        home.leave_for(fiber->place);
        waiting += at_barrier;
      }
      if (waiting < count) return waiting == 0;
    }
  }

  static void body() {
    active->grid->entry->run(&active->thread, active->arguments);
    active->yield(false);
  }

  static void barrier() { active->yield(true); }

  void yield(bool waits) {
    at_barrier = waits;
    fiber->place.leave_for(home);
  }

  static void catch_faults() {
    static struct sigaction previous;
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    action.sa_sigaction = [](int, siginfo_t*, void*) {
      if (active) siglongjmp(active->escape, 1);
      // Not a kernel's fault: the instruction runs again, under the handler that was there.
      sigaction(SIGSEGV, &previous, nullptr);
    };
    sigaction(SIGSEGV, &action, &previous);
  }

  static inline __thread Scheduler* active;
  const Grid* grid;
  void** arguments;
  Thread thread;
  std::vector<std::unique_ptr<Fiber>> fibers;
  Fiber* fiber;
  Place home;
  bool at_barrier;
  sigjmp_buf escape;
};

// Schedulers keep their stacks, and pass from one host thread to the next.
static std::string run_grid(const Grid& grid, void** arguments) {
  static std::mutex lock;
  static auto& idle = *new std::vector<Scheduler*>;
  std::unique_lock guard(lock);
  if (idle.empty()) idle.push_back(new Scheduler);
  Scheduler* scheduler = idle.back();
  idle.pop_back();
  guard.unlock();
  std::string fault = scheduler->run(grid, arguments);
  guard.lock();
  idle.push_back(scheduler);
  return fault;
}

}  // namespace stand_in
