/* What cuda.core and Numba ask of the driver, and crossbuf does not. */
#include "driver.h"

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    ENTER_CONTEXT;
    if (least) *least = 0;
    if (greatest) *greatest = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
    ENTER_CONTEXT;
    NOT_NULL(available && total);
    *available = *total = DEVICE_MEMORY_SIZE;
    return CUDA_SUCCESS;
}

/* Priorities are clamped to the range, which has one value. */
CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority) {
    return cuStreamCreate(handle, flags);
}

/* Unlike a real library, this one is a module of the context that was current when it was loaded. */
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *library_options,
                           void **library_values, unsigned library_count) {
    return cuModuleLoadData((CUmodule *)library, image);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    return cuModuleGetFunction((CUfunction *)kernel, (CUmodule)library, name);
}

CUresult cuLibraryUnload(CUlibrary library) { return cuModuleUnload((CUmodule)library); }

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
    if (config->numAttrs) return (int)violation(NOT_SUPPORTED, "the stand-in has no launch attributes");
    return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                          config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream,
                          arguments, extra);
}

/* cuda.core starts only if these exist. */
static CUresult unmodelled(void) {
    ENTER;
    return (int)violation(NOT_SUPPORTED, "the stand-in has this function in name only");
}

#define NAMED(name) \
    __attribute__((visibility("default"), alias("unmodelled"))) CUresult only_##name(void) __asm__(#name);

NAMED(cuCtxFromGreenCtx) NAMED(cuDevResourceGenerateDesc) NAMED(cuDeviceGetMemPool)
NAMED(cuGraphChildGraphNodeGetGraph) NAMED(cuGraphExecUpdate)
NAMED(cuGraphInstantiateWithParams) NAMED(cuGraphNodeFindInClone) NAMED(cuGraphNodeSetParams)
NAMED(cuGraphReleaseUserObject) NAMED(cuGraphRetainUserObject) NAMED(cuGreenCtxCreate)
NAMED(cuGreenCtxDestroy) NAMED(cuGreenCtxStreamCreate) NAMED(cuIpcOpenEventHandle) NAMED(cuLaunchHostFunc)
NAMED(cuLibraryLoadFromFile) NAMED(cuLinkDestroy) NAMED(cuMemAllocAsync) NAMED(cuMemAllocFromPoolAsync) NAMED(cuMemFreeAsync)
NAMED(cuMemPoolCreate) NAMED(cuMemPoolDestroy) NAMED(cuMemPoolImportFromShareableHandle)
NAMED(cuMemPoolImportPointer) NAMED(cuMemPoolSetAccess) NAMED(cuMipmappedArrayCreate) NAMED(cuTexObjectCreate)
NAMED(cuTexObjectDestroy) NAMED(cuUserObjectCreate) NAMED(cuUserObjectRelease)
