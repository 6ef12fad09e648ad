// What the stand-ins for NVIDIA's three libraries share.

#include <cstdio>
#include <cstdlib>
#include <functional>

struct Stream;
using Kernel = void (*)(void* step, unsigned long long number, void* memories);

// Queues work, which runs only when something waits for it.
int enqueue(Stream* stream, std::function<void()> run);
// Whether the bytes lie within one allocation on a device.
bool is_on_device(const void* start, size_t bytes);
// Whether any thread is capturing a stream.
bool is_any_capturing();
void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& thread);

// Adds a line to the file that tests count calls in.
inline void note(const char* call) {
    FILE* log = fopen(getenv("SHIM_LOG"), "a");
    fprintf(log, "%s\n", call);
    fclose(log);
}

// For a fault that a GPU would not report, or not at once.
[[noreturn]] inline void fault(const char* what) {
    fprintf(stderr, "CUDA shim: %s\n", what);
    abort();
}
