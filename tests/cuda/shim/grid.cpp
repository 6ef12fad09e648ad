// Runs a grid on one thread. The threads of a block are fibers, which take turns at each barrier.
//
// Blocks and threads run last to first in every other launch, so that code which leans on their order fails.

#include <ucontext.h>

#include <memory>

#include "shim.h"

struct Index {
    unsigned x;
};
Index threadIdx, blockIdx, gridDim;

namespace {

constexpr size_t MOST_THREADS = 1024, STACK_BYTES = 64 << 10;

// `swapcontext` makes a system call, so it only starts a fiber. The compiler's own jumps do the rest.
struct Fiber {
    void* resume[5];
    std::unique_ptr<char[]> stack;
} fibers[MOST_THREADS], *current;
void* scheduler[5];
const std::function<void()>* body;
unsigned waiting;
bool any_now, any_before;

[[gnu::noinline]] void jump(void** target) { __builtin_longjmp(target, 1); }

[[gnu::noinline]] void pass(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

void live() {
    for (;;) {
        (*body)();
        pass(current->resume, scheduler);
    }
}

[[gnu::noinline]] void start(Fiber& fiber) {
    ucontext_t context;
    fiber.stack.reset(new char[STACK_BYTES]);
    getcontext(&context);
    context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_flags = 0, .ss_size = STACK_BYTES};
    makecontext(&context, live, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// Runs a thread to its next barrier, or to its end.
void advance(unsigned thread) {
    threadIdx.x = thread;
    current = &fibers[thread];
    current->stack ? pass(scheduler, current->resume) : start(*current);
}

}  // namespace

extern "C" int __syncthreads_or(int predicate) {
    any_now |= predicate != 0;
    waiting++;
    pass(current->resume, scheduler);
    return any_before;
}

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& thread) {
    static bool backward;
    backward = !backward;
    body = &thread;
    gridDim.x = blocks;
    for (unsigned block = 0; block < blocks; block++) {
        blockIdx.x = backward ? blocks - 1 - block : block;
        do {
            waiting = 0;
            any_before = any_now;
            any_now = false;
            for (unsigned i = 0; i < threads; i++) advance(backward ? threads - 1 - i : i);
            if (waiting != 0 && waiting != threads) fault("only some threads of a block reached a barrier");
        } while (waiting != 0);
    }
}
