// A test double of libcuda.so.1. It compiles each module's source for the host, and runs a block's
// threads one after another, as fibers. It shows no speed and few resource limits.
//
// It is strict where it can be. Calls need the context, and copies must stay inside an allocation.
// New memory and each block's shared memory are NaN, and end at a guard page. Blocks run in a
// shuffled order, and so do a block's threads from each barrier to the next, so a race changes results.
// A copy to the host arrives only when its stream is waited for. A stream copies only pinned memory.
//
// The environment steers it, and is read at every call:
//   CUDA_DOUBLE_FAIL=cuMemAlloc:2   that call fails with that code
//   CUDA_DOUBLE_VERSION=12020       the driver's CUDA version
//   CUDA_DOUBLE_MAJOR=8             the card's compute capability
//   CUDA_DOUBLE_MULTIPROCESSORS, CUDA_DOUBLE_KILOHERTZ, CUDA_DOUBLE_MEGABYTES   its size, clock and memory
//   CUDA_DOUBLE_SHARED_KILOBYTES    the most shared memory of a block
//   CUDA_DOUBLE_SEED                of the shuffles
//   CUDA_DOUBLE_TRACE=FILE          gets a line for each launch: kernel, blocks, threads, CPU seconds, and ptx or source
//   CUDA_DOUBLE_PTX=PROGRAM         a build of ../ptx, through which modules run their PTX and not their source
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

struct CUmod_st {
  void *library;
  unsigned *thread, *block;
  void (*begin_block)(char *shared);
};

struct CUfunc_st {
  CUmod_st module;
  void (*entry)(void **);
  std::string name;
  unsigned most_shared = 48 << 10;
};

struct CUstream_st {
  std::vector<std::pair<void *, std::string>> downloads;
};

namespace {

constexpr unsigned MAX_THREADS = 1024;
constexpr size_t STACK = 8 << 20, PAGE = 1 << 16, ALIGNMENT = 256, MAX_SHARED = 320 << 10;

std::mutex lock;
std::map<std::string, long> calls;
std::map<CUdeviceptr, size_t> allocations, pinned;
bool started;
int retained;
thread_local CUcontext current;

int setting(const char *name, int otherwise) {
  const char *text = getenv(name);
  return text ? atoi(text) : otherwise;
}

enum Needs { NOTHING, START, CONTEXT };

CUresult admit(const char *function, Needs needs) {
  const std::string call(function, strcspn(function, "_"));  // without _v2
  calls[call]++;
  const char *failure = getenv("CUDA_DOUBLE_FAIL");
  if (failure && strncmp(failure, (call + ":").c_str(), call.size() + 1) == 0) return CUresult(atoi(failure + call.size() + 1));
  if (needs >= START && !started) return CUDA_ERROR_NOT_INITIALIZED;
  if (needs == CONTEXT && !(current && retained)) return CUDA_ERROR_INVALID_CONTEXT;
  return CUDA_SUCCESS;
}

#define ENTER(needs)                       \
  std::lock_guard<std::mutex> guard(lock); \
  if (CUresult refusal = admit(__func__, needs)) return refusal

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

char *map(size_t bytes) {
  return (char *)mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

// guarded maps whole pages, and returns their end, where a guard page starts.
char *guarded(size_t bytes) {
  char *pages = map(bytes + PAGE);
  if (pages == MAP_FAILED) return nullptr;
  mprotect(pages + bytes, PAGE, PROT_NONE);
  return pages + bytes;
}

double thread_seconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

int shared_limit() { return setting("CUDA_DOUBLE_SHARED_KILOBYTES", 227) << 10; }

bool allocated(CUdeviceptr address, size_t bytes, const std::map<CUdeviceptr, size_t> &among = allocations) {
  auto after = among.upper_bound(address);
  return after != among.begin() && address + bytes <= std::prev(after)->first + std::prev(after)->second;
}

// The backend puts a module's source after its image, which is a cubin or PTX.
const char *source_of(const char *image) {
  size_t end = strlen(image);
  if (memcmp(image, ELFMAG, SELFMAG) == 0) {
    auto elf = (const Elf64_Ehdr *)image;
    end = std::max(elf->e_shoff + elf->e_shnum * elf->e_shentsize, elf->e_phoff + elf->e_phnum * elf->e_phentsize);
  }
  while (image[end] == 0) end++;
  return image + end;
}

// Builds are kept beside the double, under the hash of their source.
void *build(std::string source) {
  const std::string marker = "extern \"C\" __global__";
  std::string entries;
  for (size_t at = source.find(marker); at != std::string::npos; at = source.find(marker, at + 1)) {
    const size_t close = source.find("(char *", at), open = source.find_last_of(" \n", close) + 1;
    entries += "DOUBLE_ENTRY(" + source.substr(open, close - open) + ")\n";
  }
  const std::string stem = DOUBLE_FOLDER "/kernel-" + std::to_string(std::hash<std::string>()(source));
  const std::string library = stem + ".so", scratch = stem + "-" + std::to_string(getpid());
  if (access(library.c_str(), R_OK) != 0) {
    std::ofstream(scratch + ".cc") << source << entries;
    const std::string command = DOUBLE_COMPILE " -o " + scratch + ".so " + scratch + ".cc -lm";
    FILE *shell = popen(command.c_str(), "w");  // system would ignore SIGINT while it waits
    if (!shell || pclose(shell) != 0) return nullptr;
    remove((scratch + ".cc").c_str());
    rename((scratch + ".so").c_str(), library.c_str());
  }
  return dlopen(library.c_str(), RTLD_NOW);
}

// Builds of PTX are kept beside their translator. It refuses a cubin.
void *build_ptx(const std::string &translator, const std::string &ptx) {
  const std::string stem = translator + "-" + std::to_string(std::hash<std::string>()(ptx));
  const std::string library = stem + ".so", scratch = stem + "-" + std::to_string(getpid());
  if (access(library.c_str(), R_OK) != 0) {
    std::ofstream(scratch + ".ptx") << ptx;
    FILE *shell = popen((translator + " " + scratch + ".ptx " + scratch + ".so").c_str(), "w");
    if (!shell || pclose(shell) != 0) return nullptr;
    rename((scratch + ".ptx").c_str(), (stem + ".ptx").c_str());
    rename((scratch + ".so").c_str(), library.c_str());
  }
  return dlopen(library.c_str(), RTLD_NOW);
}

// The block that is running. A fiber starts through ucontext, and then switches by the compiler's
// own jumps, which make no system call.
typedef void *Place[5];
struct {
  CUfunction function;
  void **parameters;
  Place scheduler, fibers[MAX_THREADS];
  char *stacks = map(MAX_THREADS * STACK), *shared_end = guarded(MAX_SHARED);
  bool waiting, in_fiber, diverged;
} block;

[[noreturn]] __attribute__((noinline)) void jump(Place &to) { __builtin_longjmp(to, 1); }

void barrier() {
  if (!block.in_fiber) {
    block.diverged = true;
    return;
  }
  block.waiting = true;
  if (!__builtin_setjmp(block.fibers[*block.function->module.thread])) jump(block.scheduler);
}

void run_fiber() {
  block.function->entry(block.parameters);
  jump(block.scheduler);
}

void start_fiber(unsigned thread) {
  static ucontext_t fiber;
  getcontext(&fiber);
  // Stacks that all ended at one offset would fight for the same lines of the cache.
  fiber.uc_stack = {block.stacks + thread * STACK, 0, STACK - thread * 1088};
  makecontext(&fiber, run_fiber, 0);
  setcontext(&fiber);
}

// advance runs a thread to its next barrier or its end, and reports whether it is at a barrier.
__attribute__((noinline)) bool advance(unsigned thread, bool fresh) {
  *block.function->module.thread = thread;
  block.waiting = false;
  block.in_fiber = true;
  if (!__builtin_setjmp(block.scheduler)) {
    if (fresh) start_fiber(thread);
    jump(block.fibers[thread]);
  }
  block.in_fiber = false;
  return block.waiting;
}

std::vector<unsigned> count_to(unsigned end) {
  std::vector<unsigned> numbers(end);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// run_block fails unless every thread passes the same number of barriers.
bool run_block(unsigned threads, unsigned shared_bytes, std::mt19937_64 &random) {
  char *shared = block.shared_end - round_up(shared_bytes, 16);
  memset(shared, 0xff, shared_bytes);
  block.function->module.begin_block(shared);
  block.diverged = false;
  auto order = count_to(threads);
  for (bool fresh = true, waiting = true; waiting && !block.diverged; fresh = false) {
    std::shuffle(order.begin(), order.end(), random);
    waiting = advance(order[0], fresh);
    for (unsigned i = 1; i < threads; i++) {
      if (fresh && !waiting) {  // no barrier, so no need of a fiber
        *block.function->module.thread = order[i];
        block.function->entry(block.parameters);
      } else if (advance(order[i], fresh) != waiting) {
        return false;
      }
    }
  }
  return !block.diverged;
}

}  // namespace

extern "C" {

// For tests: how often a function has been called, and how many allocations are live.
long double_calls(const char *function) {
  std::lock_guard<std::mutex> guard(lock);
  return calls[function];
}

long double_allocations() {
  std::lock_guard<std::mutex> guard(lock);
  return allocations.size() + pinned.size();
}

// NVRTC asks any driver that it finds for this.
CUresult cuGetExportTable(const void **, const CUuuid *) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetErrorName(CUresult code, const char **name) {
  switch (code) {
#define NAME(code) case code: *name = #code; return CUDA_SUCCESS
    NAME(CUDA_ERROR_INVALID_VALUE);
    NAME(CUDA_ERROR_OUT_OF_MEMORY);
    NAME(CUDA_ERROR_NOT_INITIALIZED);
    NAME(CUDA_ERROR_NO_DEVICE);
    NAME(CUDA_ERROR_INVALID_IMAGE);
    NAME(CUDA_ERROR_INVALID_CONTEXT);
    NAME(CUDA_ERROR_NOT_FOUND);
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
    NAME(CUDA_ERROR_LAUNCH_FAILED);
    NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuGetErrorString(CUresult, const char **text) {
  *text = "from the test double";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) {
  ENTER(NOTHING);
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible && !*visible) return CUDA_ERROR_NO_DEVICE;
  started = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  ENTER(NOTHING);
  *version = setting("CUDA_DOUBLE_VERSION", 13000);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  ENTER(START);
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER(START);
  *device = ordinal;
  return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
  ENTER(START);
  snprintf(name, size, "test double, no GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) {
  ENTER(START);
  *bytes = size_t(setting("CUDA_DOUBLE_MEGABYTES", 1024)) << 20;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  ENTER(START);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = setting("CUDA_DOUBLE_MAJOR", 9); break;
    // NVRTC knows no card of 9.5, so the backend asks it for the PTX of 9.0.
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = getenv("CUDA_DOUBLE_PTX") && !getenv("CUDA_DOUBLE_MAJOR") ? 5 : 0; break;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: *value = setting("CUDA_DOUBLE_KILOHERTZ", 100000); break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = setting("CUDA_DOUBLE_MULTIPROCESSORS", 2); break;
    case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: *value = 2; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = shared_limit(); break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  ENTER(START);
  retained++;
  *context = CUcontext(&retained);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  ENTER(START);
  if (retained == 0) return CUDA_ERROR_INVALID_CONTEXT;
  retained--;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER(START);
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  ENTER(CONTEXT);
  if (flags != CU_STREAM_DEFAULT) return CUDA_ERROR_NOT_SUPPORTED;
  *stream = new CUstream_st;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  ENTER(CONTEXT);
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto downloads = std::exchange(stream->downloads, {});  // a failure drops them
  ENTER(CONTEXT);
  for (const auto &[to, data] : downloads) memcpy(to, data.data(), data.size());
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  ENTER(CONTEXT);
  const char *translator = getenv("CUDA_DOUBLE_PTX");
  void *library = translator ? build_ptx(translator, (const char *)image) : build(source_of((const char *)image));
  if (!library) return CUDA_ERROR_INVALID_IMAGE;
  *module = new CUmod_st{library, nullptr, nullptr, (void (*)(char *))dlsym(library, "double_begin_block")};
  auto attach = (void (*)(void (*)(), unsigned **, unsigned **))dlsym(library, "double_attach");
  attach(barrier, &(*module)->thread, &(*module)->block);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  ENTER(CONTEXT);
  dlclose(module->library);
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ENTER(CONTEXT);
  auto entry = (void (*)(void **))dlsym(module->library, (std::string("double_entry_") + name).c_str());
  if (!entry) return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{*module, entry, name};
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ENTER(CONTEXT);
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 || value > shared_limit()) return CUDA_ERROR_INVALID_VALUE;
  function->most_shared = value;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  ENTER(CONTEXT);
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  const size_t usable = round_up(bytes, PAGE);
  char *end = guarded(usable);
  if (!end) return CUDA_ERROR_OUT_OF_MEMORY;
  memset(end - usable, 0xff, usable);
  *address = CUdeviceptr(end - round_up(bytes, ALIGNMENT));
  allocations[*address] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  ENTER(CONTEXT);
  if (!allocations.count(address)) return CUDA_ERROR_INVALID_VALUE;
  const size_t bytes = allocations[address], usable = round_up(bytes, PAGE);
  munmap((char *)address + round_up(bytes, ALIGNMENT) - usable, usable + PAGE);
  allocations.erase(address);
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **memory, size_t bytes) {
  ENTER(CONTEXT);
  if (!(*memory = malloc(bytes))) return CUDA_ERROR_OUT_OF_MEMORY;
  pinned[CUdeviceptr(*memory)] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory) {
  ENTER(CONTEXT);
  if (!pinned.erase(CUdeviceptr(memory))) return CUDA_ERROR_INVALID_VALUE;
  free(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  ENTER(CONTEXT);
  if (!allocated(to, bytes)) return CUDA_ERROR_INVALID_VALUE;
  memcpy((void *)to, from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  ENTER(CONTEXT);
  if (!allocated(to, bytes) || !allocated(CUdeviceptr(from), bytes, pinned) || !stream) return CUDA_ERROR_INVALID_VALUE;
  memcpy((void *)to, from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER(CONTEXT);
  if (!allocated(from, bytes) || !allocated(CUdeviceptr(to), bytes, pinned) || !stream) return CUDA_ERROR_INVALID_VALUE;
  stream->downloads.emplace_back(to, std::string((const char *)from, bytes));
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned gy, unsigned gz, unsigned threads, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra) {
  ENTER(CONTEXT);
  if (blocks == 0 || blocks >> 31 || threads == 0 || threads > MAX_THREADS) return CUDA_ERROR_INVALID_VALUE;
  if (shared > function->most_shared) return CUDA_ERROR_INVALID_VALUE;
  if (gy * gz * by * bz != 1 || !stream || extra) return CUDA_ERROR_NOT_SUPPORTED;
  // Only a build of PTX has this. It takes the launch's size, and holds it to the kernel's bounds.
  auto admit_ptx = (int (*)(unsigned, unsigned))dlsym(function->module.library, ("double_admit_" + function->name).c_str());
  if (admit_ptx && !admit_ptx(blocks, threads)) return CUDA_ERROR_INVALID_VALUE;
  block.function = function;
  block.parameters = parameters;
  const double began = thread_seconds();
  std::mt19937_64 random(setting("CUDA_DOUBLE_SEED", 0));
  auto order = count_to(blocks);
  std::shuffle(order.begin(), order.end(), random);
  for (unsigned number : order) {
    *function->module.block = number;
    if (!run_block(threads, shared, random)) return CUDA_ERROR_LAUNCH_FAILED;
  }
  if (const char *trace = getenv("CUDA_DOUBLE_TRACE")) {
    std::ofstream(trace, std::ios::app) << function->name << ' ' << blocks << ' ' << threads << ' ' << thread_seconds() - began
                                        << (admit_ptx ? " ptx\n" : " source\n");
  }
  return CUDA_SUCCESS;
}

}  // extern "C"
