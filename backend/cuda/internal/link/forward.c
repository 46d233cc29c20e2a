// The static libcuda.a that a GPU build links instead of the driver, so that the binary also starts
// where there is no driver. Each function that the backend calls finds the driver's at its first use.
#include <cuda.h>
#include <dlfcn.h>

// gorgonia.org/cu calls this as the process starts, and exits if it fails. The backend starts the
// driver itself, and only when asked for a GPU.
CUresult cuInit(unsigned int flags) {
  (void)flags;
  return CUDA_SUCCESS;
}

static void *find(const char *name) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver ? dlsym(driver, name) : NULL;
}

// The extra expansion turns cuMemAlloc into the header's cuMemAlloc_v2.
#define QUOTE(name) #name
#define FORWARD(name, parameters, arguments)                                      \
  CUresult name parameters {                                                      \
    static __typeof__(name) *_Atomic target;                                      \
    if (!target) target = find(QUOTE(name));                                      \
    return target ? target arguments : CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND; \
  }

FORWARD(cuDriverGetVersion, (int *version), (version))
FORWARD(cuDeviceGetCount, (int *count), (count))
FORWARD(cuDeviceGet, (CUdevice *device, int ordinal), (device, ordinal))
FORWARD(cuDeviceGetName, (char *name, int size, CUdevice device), (name, size, device))
FORWARD(cuDeviceTotalMem, (size_t *bytes, CUdevice device), (bytes, device))
FORWARD(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device), (value, which, device))
FORWARD(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), (context, device))
FORWARD(cuDevicePrimaryCtxRelease, (CUdevice device), (device))
FORWARD(cuCtxSetCurrent, (CUcontext context), (context))
FORWARD(cuModuleLoadData, (CUmodule *module, const void *image), (module, image))
FORWARD(cuModuleUnload, (CUmodule module), (module))
FORWARD(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name), (function, module, name))
FORWARD(cuMemAlloc, (CUdeviceptr *memory, size_t bytes), (memory, bytes))
FORWARD(cuMemFree, (CUdeviceptr memory), (memory))
FORWARD(cuMemcpyHtoD, (CUdeviceptr to, const void *from, size_t bytes), (to, from, bytes))
FORWARD(cuStreamCreate, (CUstream *stream, unsigned flags), (stream, flags))
FORWARD(cuStreamDestroy, (CUstream stream), (stream))
FORWARD(cuStreamSynchronize, (CUstream stream), (stream))
FORWARD(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream), (to, from, bytes, stream))
FORWARD(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t bytes, CUstream stream), (to, from, bytes, stream))
FORWARD(cuLaunchKernel,
        (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
         unsigned shared, CUstream stream, void **arguments, void **extra),
        (function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra))

// The rest of what gorgonia.org/cu names is never called, and only has to link.
// scripts/with-cuda lists those functions in unused.h. They are weak, as a few are cu's own.
#define UNUSED(name)                                                       \
  CUresult unused_##name(void) __asm__(QUOTE(name)) __attribute__((weak)); \
  CUresult unused_##name(void) { return CUDA_ERROR_NOT_SUPPORTED; }
#include "unused.h"
