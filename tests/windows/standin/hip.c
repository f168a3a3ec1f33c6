/* HIP 6.2 over the CUDA stand-in, with which it shares its stream and most structures. No header of
 * HIP 6 is at hand, so the structures that differ are declared here. */
#include <cuda.h>
#include <stdio.h>

#include "gpu.h"

/* HIP has no contexts to make current. */
#define AS_CUDA(call) { cuCtxPushCurrent(NULL); int code = call; cuCtxPopCurrent(NULL); return code; }

typedef struct { char name[256], uuid[16], luid[8]; unsigned node_mask; size_t memory; } Properties;
typedef struct { size_t x, y, z, level; int type; char *host; CUdeviceptr device; CUarray array; size_t pitch, height; } End;
typedef struct { End from, to; size_t width, height, depth; } Copy;
typedef struct { uint64_t offset; int bits[4], kind; size_t width, height, depth; unsigned flags, levels; } Levels;
enum { ARRAY = 10, UNSIGNED = 1 };

int hook_hipRuntimeGetVersion(int *version) { return *version = 60241134, 0; }
const char *hook_hipGetErrorName(int code) { return "a HIP error"; }
int hook_hipGetLastError(void) { return 0; }
int hook_hipGetDeviceCount(int *count) { return *count = 1, 0; }
int hook_hipGetDevice(int *device) { return *device = 0; }
int hook_hipDeviceGetAttribute(int *value) { return *value = 0; }
int hook_hipDeviceGetUuid(char *uuid) { return memcpy(uuid, "0123456789abcdef", 16), 0; }
int hook_hipDeviceGetPCIBusId(char *text, int size) { return snprintf(text, size, "0000:03:00.0"), 0; }
int hook_hipGLGetDevices(void) { return CUDA_ERROR_NO_DEVICE; }

int hook_hipGetDevicePropertiesR0600(Properties *out) {
    *out = (Properties){"HIP stand-in", .memory = 1 << 30};
    return memcpy(out->luid, gpu_luid, 8), 0;
}

int hook_hipDeviceSynchronize(void) AS_CUDA(cuCtxSynchronize())
int hook_hipStreamQuery(CUstream on) AS_CUDA(cuStreamQuery(on))
int hook_hipStreamSynchronize(CUstream on) AS_CUDA(cuStreamSynchronize(on))
int hook_hipMalloc(CUdeviceptr *out, size_t size) AS_CUDA(cuMemAlloc(out, size))
int hook_hipHostMalloc(void **out, size_t size) AS_CUDA(cuMemHostAlloc(out, size, 0))
int hook_hipFree(CUdeviceptr address) AS_CUDA(cuMemFree(address))
int hook_hipHostFree(void *address) AS_CUDA(cuMemFreeHost(address))
int hook_hipMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size) AS_CUDA(cuMemsetD8Async(to, value, size, NULL))
int hook_hipMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size) AS_CUDA(cuMemcpyDtoDAsync(to, from, size, NULL))
int hook_hipArray3DCreate(CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *desc) AS_CUDA(cuArray3DCreate(out, desc))
int hook_hipArrayDestroy(CUarray array) AS_CUDA(cuArrayDestroy(array))

#define END(side, end) \
    .side##XInBytes = end.x, .side##Y = end.y, .side##Z = end.z, .side##Host = end.host, .side##Device = end.device, \
    .side##Array = end.array, .side##Pitch = end.pitch, .side##Height = end.height, \
    .side##MemoryType = end.type == ARRAY ? CU_MEMORYTYPE_ARRAY : end.type

int hook_hipDrvMemcpy3DAsync(const Copy *copy) {
    REQUIRE(copy->from.type != CU_MEMORYTYPE_ARRAY && copy->to.type != CU_MEMORYTYPE_ARRAY, 1);
    CUDA_MEMCPY3D same = {END(src, copy->from), END(dst, copy->to), .WidthInBytes = copy->width, .Height = copy->height, .Depth = copy->depth};
    AS_CUDA(cuMemcpy3DAsync(&same, NULL))
}

int hook_hipImportExternalMemory(CUexternalMemory *out, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *desc) AS_CUDA(cuImportExternalMemory(out, desc))
int hook_hipDestroyExternalMemory(CUexternalMemory memory) AS_CUDA(cuDestroyExternalMemory(memory))
int hook_hipExternalMemoryGetMappedBuffer(CUdeviceptr *out, CUexternalMemory memory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *desc)
    AS_CUDA(cuExternalMemoryGetMappedBuffer(out, memory, desc))

int hook_hipExternalMemoryGetMappedMipmappedArray(CUmipmappedArray *out, CUexternalMemory memory, const Levels *desc) {
    REQUIRE(desc->kind == UNSIGNED && desc->bits[0] == 8 && desc->bits[3] == 8, 1);
    /* HIP has no flag for render targets. An import starts with its payload. */
    unsigned flags = (*(Payload **)memory)->render_target ? CUDA_ARRAY3D_COLOR_ATTACHMENT : 0;
    CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC same = {
        desc->offset, {desc->width, desc->height, desc->depth, CU_AD_FORMAT_UNSIGNED_INT8, 4, flags}, desc->levels};
    AS_CUDA(cuExternalMemoryGetMappedMipmappedArray(out, memory, &same))
}

/* A level is a new array, which its caller destroys. */
int hook_hipMipmappedArrayGetLevel(CUarray *out, CUmipmappedArray levels) { return live_objects++, cuMipmappedArrayGetLevel(out, levels, 0); }
int hook_hipMipmappedArrayDestroy(CUmipmappedArray levels) AS_CUDA(cuMipmappedArrayDestroy(levels))

int hook_hipImportExternalSemaphore(CUexternalSemaphore *out, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *desc) {
    REQUIRE(desc->type <= CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE, 1);
    AS_CUDA(cuImportExternalSemaphore(out, desc))
}
int hook_hipDestroyExternalSemaphore(CUexternalSemaphore semaphore) AS_CUDA(cuDestroyExternalSemaphore(semaphore))
int hook_hipSignalExternalSemaphoresAsync(const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *params)
    AS_CUDA(cuSignalExternalSemaphoresAsync(semaphores, params, 1, NULL))
int hook_hipWaitExternalSemaphoresAsync(const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *params)
    AS_CUDA(cuWaitExternalSemaphoresAsync(semaphores, params, 1, NULL))
