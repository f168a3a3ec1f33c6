#include "../../streamed/core/copies.h"

#include "driver.h"

#define HOST(pointer) ((Place){IN_HOST, (uintptr_t)(pointer)})
#define DEVICE(pointer) ((Place){IN_DEVICE, pointer})
#define EITHER(pointer) ((Place){IN_EITHER, pointer})
#define BYTES(size) ((Extent){size, 1, 1})

CUresult cuMemsetD8(CUdeviceptr pointer, unsigned char value, size_t size) {
    ENTER_STREAM(NULL);
    return fill(pointer, value, size, stream, false);
}

CUresult cuMemsetD8Async(CUdeviceptr pointer, unsigned char value, size_t size, CUstream handle) {
    ENTER_STREAM(handle);
    return fill(pointer, value, size, stream, true);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER_STREAM(NULL);
    return copy(EITHER(to), EITHER(from), BYTES(size), stream, false);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream handle) {
    ENTER_STREAM(handle);
    return copy(EITHER(to), EITHER(from), BYTES(size), stream, true);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
    ENTER_STREAM(NULL);
    return copy(DEVICE(to), HOST(from), BYTES(size), stream, false);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream handle) {
    ENTER_STREAM(handle);
    return copy(DEVICE(to), HOST(from), BYTES(size), stream, true);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    ENTER_STREAM(NULL);
    return copy(HOST(to), DEVICE(from), BYTES(size), stream, false);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream handle) {
    ENTER_STREAM(handle);
    return copy(HOST(to), DEVICE(from), BYTES(size), stream, true);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER_STREAM(NULL);
    return copy(DEVICE(to), DEVICE(from), BYTES(size), stream, false);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream handle) {
    ENTER_STREAM(handle);
    return copy(DEVICE(to), DEVICE(from), BYTES(size), stream, true);
}

static Status choose(Place *place, CUmemorytype type, const void *host, CUdeviceptr device, CUarray array) {
    switch (type) {
    case CU_MEMORYTYPE_HOST: place->space = IN_HOST, place->address = (uintptr_t)host; return OK;
    case CU_MEMORYTYPE_DEVICE: place->space = IN_DEVICE, place->address = device; return OK;
    case CU_MEMORYTYPE_UNIFIED: place->space = IN_EITHER, place->address = device; return OK;
    case CU_MEMORYTYPE_ARRAY: place->space = IN_ARRAY, place->address = (uintptr_t)array; return OK;
    }
    return violation(INVALID_VALUE, "%d is not a memory type", type);
}

static Status copy_2d(const CUDA_MEMCPY2D *job, Stream *stream, bool asynchronous) {
    NOT_NULL(job);
    Place to = {.x = job->dstXInBytes, .y = job->dstY, .pitch = job->dstPitch};
    Place from = {.x = job->srcXInBytes, .y = job->srcY, .pitch = job->srcPitch};
    TRY(choose(&to, job->dstMemoryType, job->dstHost, job->dstDevice, job->dstArray));
    TRY(choose(&from, job->srcMemoryType, job->srcHost, job->srcDevice, job->srcArray));
    return copy(to, from, (Extent){job->WidthInBytes, job->Height, 1}, stream, asynchronous);
}

static Status copy_3d(const CUDA_MEMCPY3D *job, Stream *stream, bool asynchronous) {
    NOT_NULL(job);
    REQUIRE(!job->srcLOD && !job->dstLOD, INVALID_VALUE, "the LOD fields must be zero");
    Place to = {.x = job->dstXInBytes, job->dstY, job->dstZ, job->dstPitch, job->dstHeight};
    Place from = {.x = job->srcXInBytes, job->srcY, job->srcZ, job->srcPitch, job->srcHeight};
    TRY(choose(&to, job->dstMemoryType, job->dstHost, job->dstDevice, job->dstArray));
    TRY(choose(&from, job->srcMemoryType, job->srcHost, job->srcDevice, job->srcArray));
    return copy(to, from, (Extent){job->WidthInBytes, job->Height, job->Depth}, stream, asynchronous);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *job) {
    ENTER_STREAM(NULL);
    return copy_2d(job, stream, false);
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *job) {
    ENTER_STREAM(NULL);
    return copy_2d(job, stream, false);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *job, CUstream handle) {
    ENTER_STREAM(handle);
    return copy_2d(job, stream, true);
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D *job) {
    ENTER_STREAM(NULL);
    return copy_3d(job, stream, false);
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *job, CUstream handle) {
    ENTER_STREAM(handle);
    return copy_3d(job, stream, true);
}
