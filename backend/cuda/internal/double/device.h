// Just enough of CUDA C++ for a host compiler to build the kernels. It includes nothing, to be quick.

// Shared memory is all that the module's .bss holds, so that the double can poison it for each block.
#define NOT_SHARED __attribute__((section(".data")))
struct Index { unsigned x; };
NOT_SHARED static Index threadIdx, blockIdx;
NOT_SHARED static void (*__syncthreads)();
NOT_SHARED static char *dynamic_shared;
#define shared_memory dynamic_shared

#define __device__ __attribute__((visibility("hidden")))
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __global__
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)

#define UNARY(name) extern "C" double name(double); extern "C" float name##f(float);
#define BINARY(name) extern "C" double name(double, double); extern "C" float name##f(float, float);
UNARY(fabs) UNARY(sqrt) UNARY(floor) UNARY(exp) UNARY(log) UNARY(log2) UNARY(sin) UNARY(cos) UNARY(tanh)
BINARY(pow) BINARY(atan2)

// The hardware's approximations are off by as much as NVIDIA allows, so that tolerances face them.
#define __log2f(x) (log2f(x) + 0x1p-22f)
#define __sinf(x) (sinf(x) + 0x1.8p-22f)
#define __cosf(x) (cosf(x) - 0x1.cp-22f)
#define __uint_as_float(bits) __builtin_bit_cast(float, unsigned(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, value)

static void sincospi(double x, double *sine, double *cosine) {
  *sine = sin(x * 3.141592653589793);
  *cosine = cos(x * 3.141592653589793);
}

// The driver's double sets the indices before it runs or resumes a thread.
extern "C" void double_attach(void (*barrier)(), unsigned **thread, unsigned **block) {
  __syncthreads = barrier;
  *thread = &threadIdx.x;
  *block = &blockIdx.x;
}

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

extern "C" void double_begin_block(char *shared) {
  dynamic_shared = shared;
  __builtin_memset(__bss_start, 0xff, _end - __bss_start);
}

// double_start unpacks a launch's parameters, each by the type that the kernel declares.
template <typename... Parameters>
static void double_start(void (*kernel)(Parameters...), void **values) {
  struct Call {
    Call(void (*kernel)(Parameters...), Parameters... arguments) { kernel(arguments...); }
  };
  Call{kernel, *(Parameters *)*values++...};  // braces fix the order
}

#define DOUBLE_ENTRY(kernel) \
  extern "C" void double_entry_##kernel(void **values) { double_start(kernel, values); }
