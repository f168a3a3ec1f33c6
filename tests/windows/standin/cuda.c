/* CUDA: one device and one stream, which copy and import. It has one kernel and no OpenGL interop. */
#include <cuda.h>
#include <stdio.h>

#include "gpu.h"

#define INVALID CUDA_ERROR_INVALID_VALUE
#define IN_CONTEXT COUNTED; REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT)

struct CUextMemory_st { Payload *payload; int mappings; };
struct CUextSemaphore_st { Payload *payload; Kind kind; int pending; };
struct CUarray_st { char *bytes; size_t pitch, height; CUexternalMemory from; };

static int depth;
static struct { CUdeviceptr address; CUexternalMemory from; } mappings[256];

static Queue *stream(void) {
    static Queue *queue;
    return queue = queue ? queue : new_queue();
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *result) {
    HMODULE self = GetModuleHandleA("nvcuda.dll");
    char second[128];
    snprintf(second, sizeof second, "%s_v2", symbol);
    *function = GetProcAddress(self, second) ? GetProcAddress(self, second) : GetProcAddress(self, symbol);
    if (result) *result = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = 0, ordinal ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { return snprintf(name, size, "CUDA stand-in"), CUDA_SUCCESS; }
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { return memcpy(uuid, gpu_uuid, 16), CUDA_SUCCESS; }
CUresult cuDeviceGetLuid(char *luid, unsigned *mask, CUdevice device) { return memcpy(luid, gpu_luid, 8), *mask = 1, CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *size, CUdevice device) { return *size = 1 << 30, CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute name, CUdevice device) {
    return *value = name == CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED, CUDA_SUCCESS;
}
CUresult cuGLGetDevices(void) { return CUDA_ERROR_OPERATING_SYSTEM; }
CUresult cuGraphicsGLRegisterBuffer(void) { return CUDA_ERROR_OPERATING_SYSTEM; }
CUresult cuGraphicsGLRegisterImage(void) { return CUDA_ERROR_OPERATING_SYSTEM; }

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return *context = (CUcontext)&depth, CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = depth ? (CUcontext)&depth : NULL, CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = 0, depth ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuCtxSetCurrent(CUcontext context) { return depth = context != NULL, CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { return depth++, CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *context) { return depth--, CUDA_SUCCESS; }

CUresult cuStreamQuery(CUstream ignored) { IN_CONTEXT; return drain(stream()) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }
CUresult cuStreamSynchronize(CUstream ignored) { IN_CONTEXT; REQUIRE(drain(stream()), CUDA_ERROR_TIMEOUT); return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { return cuStreamSynchronize(NULL); }

/* ---- Memory ---- */

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) { IN_CONTEXT; return live_objects++, *address = (CUdeviceptr)new_payload(size)->bytes, CUDA_SUCCESS; }
CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags) { return cuMemAlloc((CUdeviceptr *)address, size); }

CUresult cuMemFree(CUdeviceptr address) {
    IN_CONTEXT;
    live_objects--;
    for (int i = 0; i < ARRAYSIZE(mappings); i++)
        if (mappings[i].address == address) return mappings[i].from->mappings--, mappings[i].address = 0, CUDA_SUCCESS;
    return VirtualFree((void *)address, 0, MEM_RELEASE), CUDA_SUCCESS;
}
CUresult cuMemFreeHost(void *address) { return cuMemFree((CUdeviceptr)address); }

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t size, CUstream ignored) {
    IN_CONTEXT;
    return enqueue(stream(), (Job){FILL, (char *)target, .size = size, .value = value}), CUDA_SUCCESS;
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream ignored) {
    IN_CONTEXT;
    return enqueue(stream(), (Job){COPY, (char *)target, (char *)source, size, 1}), CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream on) {
    return cuMemcpyDtoDAsync(target, (CUdeviceptr)source, size, on);
}
CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream on) {
    return cuMemcpyDtoDAsync((CUdeviceptr)target, source, size, on);
}

#define END(side) \
    copy->side##MemoryType == CU_MEMORYTYPE_ARRAY ? *copy->side##Array : (struct CUarray_st){ \
        copy->side##MemoryType == CU_MEMORYTYPE_HOST ? (char *)copy->side##Host : (char *)copy->side##Device, \
        copy->side##Pitch, copy->side##Height}
#define START(end, side) end.bytes + ((copy->side##Z + z) * end.height + copy->side##Y) * end.pitch + copy->side##XInBytes

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *copy, CUstream ignored) {
    IN_CONTEXT;
    struct CUarray_st to = END(dst), from = END(src);
    for (size_t z = 0; z < copy->Depth; z++)
        enqueue(stream(), (Job){COPY, START(to, dst), START(from, src), copy->WidthInBytes, copy->Height, to.pitch, from.pitch});
    return CUDA_SUCCESS;
}

CUresult cuArray3DCreate(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *desc) {
    IN_CONTEXT;
    REQUIRE(desc->Format == CU_AD_FORMAT_UNSIGNED_INT8 && !desc->Depth, INVALID);
    size_t pitch = desc->Width * desc->NumChannels;
    return live_objects++, *array = NEW(struct CUarray_st, malloc(pitch * desc->Height), pitch, desc->Height), CUDA_SUCCESS;
}
CUresult cuArrayDestroy(CUarray array) { IN_CONTEXT; return live_objects--, CUDA_SUCCESS; }

/* ---- The example's kernel. A module is its source, and a SQUARES job does what that says. ---- */

static const char squares[] =
    "extern \"C\" __global__ void squares(float *values) {\n"
    "    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    values[index] = (float)index * index;\n"
    "}";

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    IN_CONTEXT;
    REQUIRE(strstr(image, squares), CUDA_ERROR_INVALID_PTX);
    return *module = (CUmodule)squares, CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    REQUIRE(module == (CUmodule)squares && !strcmp(name, "squares"), CUDA_ERROR_NOT_FOUND);
    return *function = (CUfunction)squares, CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads, unsigned block_y,
                        unsigned block_z, unsigned shared, CUstream ignored, void **arguments, void **extra) {
    IN_CONTEXT;
    REQUIRE(function == (CUfunction)squares && grid_y * grid_z * block_y * block_z == 1 && threads <= 1024, INVALID);
    return enqueue(stream(), (Job){SQUARES, *(char **)arguments[0], .size = blocks * threads}), CUDA_SUCCESS;
}

/* ---- Imports ---- */

CUresult cuImportExternalMemory(CUexternalMemory *memory, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *desc) {
    IN_CONTEXT;
    static const Kind kinds[16] = {
        [CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32] = OPAQUE_NT, [CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT] = OPAQUE_KMT,
        [CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP] = HEAP, [CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE] = RESOURCE};
    Payload *payload = open_payload(desc->handle.win32.handle, kinds[desc->type]);
    REQUIRE(payload && !desc->handle.win32.name, INVALID);
    REQUIRE(desc->size == payload->size && desc->flags == (payload->dedicated ? CUDA_EXTERNAL_MEMORY_DEDICATED : 0), INVALID);
    return live_objects++, *memory = NEW(struct CUextMemory_st, payload), CUDA_SUCCESS;
}

CUresult cuDestroyExternalMemory(CUexternalMemory memory) { IN_CONTEXT; REQUIRE(!memory->mappings, INVALID); return live_objects--, CUDA_SUCCESS; }

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, CUexternalMemory memory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *desc) {
    IN_CONTEXT;
    REQUIRE(!memory->payload->width && !desc->flags && desc->offset + desc->size <= memory->payload->size, INVALID);
    int slot = 0;
    while (mappings[slot].address) slot++;
    *address = mappings[slot].address = (CUdeviceptr)memory->payload->bytes + desc->offset;
    return mappings[slot].from = memory, memory->mappings++, live_objects++, CUDA_SUCCESS;
}

CUresult cuExternalMemoryGetMappedMipmappedArray(CUmipmappedArray *levels, CUexternalMemory memory,
                                                 const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC *desc) {
    IN_CONTEXT;
    Payload *payload = memory->payload;
    CUDA_ARRAY3D_DESCRIPTOR shape = desc->arrayDesc;
    REQUIRE(desc->numLevels == 1 && !shape.Depth && shape.Format == CU_AD_FORMAT_UNSIGNED_INT8, INVALID);
    REQUIRE(!payload->dedicated || (shape.Width == payload->width && shape.Height == payload->height), INVALID);
    REQUIRE(!!(shape.Flags & CUDA_ARRAY3D_COLOR_ATTACHMENT) == payload->render_target, INVALID);
    *levels = (CUmipmappedArray)NEW(struct CUarray_st, payload->bytes + desc->offset, shape.Width * shape.NumChannels, shape.Height, memory);
    return memory->mappings++, live_objects++, CUDA_SUCCESS;
}
CUresult cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray levels, unsigned level) { return *array = (CUarray)levels, CUDA_SUCCESS; }
CUresult cuMipmappedArrayDestroy(CUmipmappedArray levels) { return ((CUarray)levels)->from->mappings--, cuArrayDestroy(NULL); }

CUresult cuImportExternalSemaphore(CUexternalSemaphore *semaphore, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *desc) {
    IN_CONTEXT;
    Kind kind = desc->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE ? FENCE
                : desc->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32 ? TIMELINE
                : desc->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32 ? BINARY
                : desc->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT ? BINARY_KMT : 0;
    Payload *payload = open_payload(desc->handle.win32.handle, kind);
    REQUIRE(payload && !desc->flags, INVALID);
    return live_objects++, *semaphore = NEW(struct CUextSemaphore_st, payload, kind), CUDA_SUCCESS;
}

CUresult cuDestroyExternalSemaphore(CUexternalSemaphore semaphore) {
    IN_CONTEXT;
    REQUIRE(!semaphore->pending, INVALID);
    return live_objects--, CUDA_SUCCESS;
}

static CUresult queue_point(int type, CUexternalSemaphore semaphore, uint64_t value) {
    if (IS_BINARY(semaphore->kind)) value = binary_turn(semaphore->payload, type == SIGNAL);
    return enqueue(stream(), (Job){type, .semaphore = semaphore->payload, .value = value, .pending = &semaphore->pending}), CUDA_SUCCESS;
}

CUresult cuSignalExternalSemaphoresAsync(const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *params,
                                         unsigned count, CUstream ignored) {
    IN_CONTEXT;
    return queue_point(SIGNAL, *semaphores, params->params.fence.value);
}

CUresult cuWaitExternalSemaphoresAsync(const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *params,
                                       unsigned count, CUstream ignored) {
    IN_CONTEXT;
    return queue_point(WAIT, *semaphores, params->params.fence.value);
}
