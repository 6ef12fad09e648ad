// Stands in for libcuda, with two small devices. It is as unhelpful as the documentation allows:
//
// - Work runs only when something waits for it, in a random order among what streams and events permit.
// - Device memory starts as rubbish, ends at an unmapped page, and cannot be touched by the host.
// - A call needs a current context, and must keep the rules of stream capture.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "shim.h"

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_UNJOINED = 904,
    CAPTURE_ISOLATION = 905,
};

struct Work;
using Works = std::vector<std::shared_ptr<Work>>;
struct Work {
    Works after;
    std::function<void()> run;
    bool done = false;
};

struct Graph {
    Works all, ends;
    std::vector<Stream*> streams;
};

struct Stream {
    Works tail, tail_before_capture;
    std::shared_ptr<Graph> capture;
};

struct Event {
    Works tail;
    std::shared_ptr<Graph> capture;
};

namespace {

constexpr size_t DEVICES = 2, MEMORY = 256 << 20, PAGE = 4096, ALIGNMENT = 256;

std::recursive_mutex lock;
std::map<const char*, size_t> allocations;
size_t allocated, captures;
thread_local void* context;
thread_local bool capturing;

#define ENTER                   \
    std::lock_guard held(lock); \
    if (!context) return INVALID_CONTEXT
#define ENTER_OUTSIDE_CAPTURE \
    ENTER;                    \
    if (capturing) return CAPTURE_UNSUPPORTED

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

char* page_of(const char* address) { return (char*)((size_t)address / PAGE * PAGE); }

void protect(int access) {
    for (auto [start, bytes] : allocations) mprotect(page_of(start), start + bytes - page_of(start), access);
}

Stream* resolve(Stream* stream) {
    thread_local Stream per_thread;
    if ((size_t)stream < 2) fault("the legacy stream cannot be captured, and waits for other streams");
    return (size_t)stream == 2 ? &per_thread : stream;
}

void finish(const Works& works) {
    size_t first = rand();
    for (size_t i = 0; i < works.size(); i++) {
        Work& work = *works[(first + i) % works.size()];
        if (work.done) continue;
        finish(work.after);
        work.run();
        work.done = true;
    }
}

size_t count_unmarked(const Works& works) {
    size_t count = 0;
    for (auto& work : works) {
        if (!work->done) work->done = true, count += 1 + count_unmarked(work->after);
    }
    return count;
}

void join_capture(Stream* stream, std::shared_ptr<Graph> graph) {
    stream->tail_before_capture = std::move(stream->tail);
    stream->tail.clear();
    graph->streams.push_back(stream);
    stream->capture = graph;
}

// Bytes that start on a device must end in the same allocation.
bool is_valid(const char* start, size_t bytes) { return is_on_device(start, bytes) || !is_on_device(start, 1); }

}  // namespace

bool is_on_device(const void* address, size_t bytes) {
    std::lock_guard held(lock);
    auto start = (const char*)address;
    auto found = allocations.upper_bound(start);
    return found != allocations.begin() && (--found, start + bytes <= found->first + found->second);
}

bool is_any_capturing() {
    std::lock_guard held(lock);
    return captures > 0;
}

int enqueue(Stream* handle, std::function<void()> run) {
    ENTER;
    Stream* stream = resolve(handle);
    stream->tail = {std::make_shared<Work>(Work{stream->tail, run})};
    if (stream->capture) stream->capture->all.push_back(stream->tail[0]);
    return SUCCESS;
}

extern "C" {

int cuInit(unsigned flags) { return flags ? INVALID_VALUE : SUCCESS; }

int cuDriverGetVersion(int* version) {
    *version = getenv("SHIM_VERSION") ? atoi(getenv("SHIM_VERSION")) : 13000;
    return SUCCESS;
}

int cuDeviceGetCount(int* count) { return *count = DEVICES, SUCCESS; }
int cuDeviceGet(int* device, unsigned number) { return *device = number, number < DEVICES ? SUCCESS : INVALID_DEVICE; }
int cuDeviceGetName(char* name, int length, int) { return snprintf(name, length, "Host shim"), SUCCESS; }
int cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = MEMORY, SUCCESS; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
    constexpr int MAJOR = 75, MINOR = 76;
    *value = attribute == MAJOR ? 9 : 0;
    return attribute == MAJOR || attribute == MINOR ? SUCCESS : INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(size_t* handle, int device) {
    note(device ? "open 1" : "open 0");
    return *handle = device + 1, SUCCESS;
}

int cuCtxSetCurrent(void* handle) { return context = handle, SUCCESS; }

int cuMemGetInfo_v2(size_t* free, size_t* total) {
    ENTER;
    *free = MEMORY - allocated, *total = MEMORY;
    return SUCCESS;
}

int cuMemAlloc_v2(char** address, size_t bytes) {
    ENTER_OUTSIDE_CAPTURE;
    if (bytes == 0) return INVALID_VALUE;
    if (bytes > MEMORY - allocated) return OUT_OF_MEMORY;
    size_t mapped = round_up(bytes, PAGE);
    auto pages = (char*)mmap(nullptr, mapped + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 0xa5, std::min<size_t>(mapped, 4 << 20));
    mprotect(pages, mapped + PAGE, PROT_NONE);
    *address = pages + mapped - round_up(bytes, ALIGNMENT);
    allocations[*address] = bytes;
    allocated += bytes;
    return SUCCESS;
}

int cuMemFree_v2(char* address) {
    ENTER_OUTSIDE_CAPTURE;
    size_t bytes = allocations.at(address);
    munmap(page_of(address), round_up(bytes, PAGE) + PAGE);
    allocations.erase(address);
    allocated -= bytes;
    return SUCCESS;
}

int cuMemHostAlloc(void** address, size_t bytes, unsigned) {
    ENTER_OUTSIDE_CAPTURE;
    *address = aligned_alloc(PAGE, round_up(bytes, PAGE));
    if (!*address) return OUT_OF_MEMORY;
    memset(*address, 0xa5, bytes);
    return SUCCESS;
}

int cuMemFreeHost(void* address) {
    ENTER_OUTSIDE_CAPTURE;
    return free(address), SUCCESS;
}

int cuMemcpyAsync(char* to, const char* from, size_t bytes, Stream* stream) {
    if (!is_valid(to, bytes) || !is_valid(from, bytes)) return INVALID_VALUE;
    return enqueue(stream, [=] { memcpy(to, from, bytes); });
}

int cuMemsetD8Async(char* to, unsigned char byte, size_t bytes, Stream* stream) {
    return is_on_device(to, bytes) ? enqueue(stream, [=] { memset(to, byte, bytes); }) : INVALID_VALUE;
}

int cuStreamCreate(Stream** stream, unsigned) {
    ENTER;
    return *stream = new Stream, SUCCESS;
}

int cuStreamDestroy_v2(Stream* stream) {
    ENTER;
    return delete stream, SUCCESS;
}

int cuStreamSynchronize(Stream* handle) {
    ENTER_OUTSIDE_CAPTURE;
    Stream* stream = resolve(handle);
    protect(PROT_READ | PROT_WRITE);
    finish(stream->tail);
    protect(PROT_NONE);
    stream->tail.clear();
    return SUCCESS;
}

int cuEventCreate(Event** event, unsigned) {
    ENTER;
    return *event = new Event, SUCCESS;
}

int cuEventDestroy_v2(Event* event) {
    ENTER;
    return delete event, SUCCESS;
}

int cuEventRecord(Event* event, Stream* stream) {
    ENTER;
    return *event = {resolve(stream)->tail, resolve(stream)->capture}, SUCCESS;
}

int cuStreamWaitEvent(Stream* handle, Event* event, unsigned) {
    ENTER;
    Stream* stream = resolve(handle);
    if (event->capture && !stream->capture && !event->capture->streams.empty()) join_capture(stream, event->capture);
    if (event->capture != stream->capture) return CAPTURE_ISOLATION;
    stream->tail.insert(stream->tail.end(), event->tail.begin(), event->tail.end());
    return SUCCESS;
}

int cuStreamBeginCapture_v2(Stream* stream, int) {
    ENTER_OUTSIDE_CAPTURE;
    note("capture");
    capturing = true, captures++;
    return join_capture(resolve(stream), std::make_shared<Graph>()), SUCCESS;
}

int cuStreamEndCapture(Stream* origin, Graph** result) {
    // Gives other threads the chance to spoil it.
    usleep(2000);
    ENTER;
    auto graph = resolve(origin)->capture;
    if (!capturing || !graph || graph->streams[0] != origin) return INVALID_VALUE;
    capturing = false, captures--;
    Works ends = origin->tail;
    for (Stream* stream : graph->streams) stream->tail = stream->tail_before_capture, stream->capture = nullptr;
    graph->streams.clear();
    if (count_unmarked(ends) != graph->all.size()) return CAPTURE_UNJOINED;
    return *result = new Graph{graph->all, ends, {}}, SUCCESS;
}

int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, unsigned long long) {
    ENTER_OUTSIDE_CAPTURE;
    return *executable = new Graph(*graph), SUCCESS;
}

int cuGraphDestroy(Graph* graph) { return delete graph, SUCCESS; }
int cuGraphExecDestroy(Graph* graph) { return delete graph, SUCCESS; }

int cuGraphLaunch(Graph* executable, Stream* stream) {
    note("replay");
    return enqueue(stream, [graph = *executable] {
        for (auto& work : graph.all) work->done = false;
        finish(graph.ends);
    });
}

// The stand-in for NVRTC gives a path as its image.
int cuModuleLoadData(void** module, const char* image) {
    ENTER_OUTSIDE_CAPTURE;
    *module = dlopen(image, RTLD_NOW);
    return *module ? SUCCESS : (fprintf(stderr, "%s\n", dlerror()), INVALID_IMAGE);
}

int cuModuleUnload(void* module) {
    ENTER_OUTSIDE_CAPTURE;
    return dlclose(module), SUCCESS;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
    ENTER;
    return (*function = dlsym(module, name)) ? SUCCESS : NOT_FOUND;
}

int cuLaunchKernel(Kernel kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads, unsigned block_y,
                   unsigned block_z, unsigned shared, Stream* stream, void** parameters, void** extra) {
    bool is_flat = grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && !shared && !extra;
    if (!is_flat || blocks == 0 || blocks >> 31 || threads == 0 || threads > 1024) return INVALID_VALUE;
    void *step = *(void**)parameters[0], *memories = *(void**)parameters[2];
    auto number = *(unsigned long long*)parameters[1];
    return enqueue(stream, [=] { run_grid(blocks, threads, [&] { kernel(step, number, memories); }); });
}

}  // extern "C"
