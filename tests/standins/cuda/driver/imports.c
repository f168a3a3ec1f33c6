/* External memory and semaphores, and the LUID that says whose they may be. */
#include "../../streamed/core/imports.h"

#include "driver.h"

static bool is_zero(const void *bytes, size_t size) {
    while (size && !((const char *)bytes)[size - 1]) size--;
    return !size;
}

#define RESERVED(field) REQUIRE(is_zero(field, sizeof(field)), INVALID_VALUE, "reserved fields must be zero")

CUresult cuDeviceGetLuid(char *luid, unsigned *node_mask, CUdevice device) {
    ENTER_INITIALIZED;
    NOT_NULL(luid && node_mask);
    TRY(check_device(device));
    *node_mask = 1;
    return device_luid(device, luid);
}

CUresult cuImportExternalMemory(CUexternalMemory *handle,
                                const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *descriptor) {
    ENTER_CONTEXT;
    CREATES(handle);
    NOT_NULL(descriptor);
    RESERVED(descriptor->reserved);
    ONLY_FLAGS(descriptor->flags, CUDA_EXTERNAL_MEMORY_DEDICATED);
    Import *import;
    TRY(import_memory(device, HANDLE_IN(descriptor), descriptor->size, descriptor->flags, false, &import));
    *handle = import->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *pointer, CUexternalMemory handle,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *descriptor) {
    ENTER_CONTEXT;
    CREATES(pointer);
    NOT_NULL(descriptor);
    RESERVED(descriptor->reserved);
    ONLY_FLAGS(descriptor->flags, 0);
    FIND(Import, import, EXTERNAL_MEMORY, handle, device);
    Memory *buffer;
    TRY(import_buffer(import, descriptor->offset, descriptor->size, &buffer));
    *pointer = buffer->address;
    return CUDA_SUCCESS;
}

CUresult cuExternalMemoryGetMappedMipmappedArray(
    CUmipmappedArray *mipmap_handle, CUexternalMemory handle,
    const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC *descriptor) {
    ENTER_CONTEXT;
    CREATES(mipmap_handle);
    NOT_NULL(descriptor);
    RESERVED(descriptor->reserved);
    FIND(Import, import, EXTERNAL_MEMORY, handle, device);
    Shape shape;
    Mipmap *mipmap;
    TRY(shape_from(&descriptor->arrayDesc, &shape));
    bool color_target = shape.api_flags & CUDA_ARRAY3D_COLOR_ATTACHMENT;
    TRY(import_image(import, descriptor->offset, shape, descriptor->numLevels, color_target, &mipmap));
    *mipmap_handle = mipmap->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayGetLevel(CUarray *array_handle, CUmipmappedArray handle, unsigned level) {
    ENTER_CONTEXT;
    CREATES(array_handle);
    FIND(Mipmap, mipmap, MIPMAPPED_ARRAY, handle, device);
    Memory *array;
    TRY(mipmap_level(mipmap, level, &array));
    *array_handle = array->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle) {
    ENTER_CONTEXT;
    FIND(Mipmap, mipmap, MIPMAPPED_ARRAY, handle, device);
    return mipmap_destroy(mipmap);
}

CUresult cuDestroyExternalMemory(CUexternalMemory handle) {
    ENTER_CONTEXT;
    FIND(Import, import, EXTERNAL_MEMORY, handle, device);
    return import_destroy(import);
}

CUresult cuImportExternalSemaphore(CUexternalSemaphore *handle,
                                   const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *descriptor) {
    ENTER_CONTEXT;
    CREATES(handle);
    NOT_NULL(descriptor);
    RESERVED(descriptor->reserved);
    ONLY_FLAGS(descriptor->flags, 0);
    Semaphore *semaphore;
    TRY(semaphore_import(device, HANDLE_IN(descriptor), &semaphore));
    *handle = semaphore->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuSignalExternalSemaphoresAsync(const CUexternalSemaphore *handles,
                                         const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *parameters,
                                         unsigned count, CUstream stream_handle) {
    ENTER_STREAM(stream_handle);
    NOT_NULL(handles && parameters);
    for (unsigned i = 0; i < count; i++) {
        RESERVED(parameters[i].reserved);
        ONLY_FLAGS(parameters[i].flags, 0);
        FIND(Semaphore, semaphore, SEMAPHORE, handles[i], device);
        TRY(semaphore_signal(semaphore, parameters[i].params.fence.value, stream));
    }
    return CUDA_SUCCESS;
}

CUresult cuWaitExternalSemaphoresAsync(const CUexternalSemaphore *handles,
                                       const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *parameters, unsigned count,
                                       CUstream stream_handle) {
    ENTER_STREAM(stream_handle);
    NOT_NULL(handles && parameters);
    for (unsigned i = 0; i < count; i++) {
        RESERVED(parameters[i].reserved);
        ONLY_FLAGS(parameters[i].flags, 0);
        FIND(Semaphore, semaphore, SEMAPHORE, handles[i], device);
        TRY(semaphore_wait(semaphore, parameters[i].params.fence.value, stream));
    }
    return CUDA_SUCCESS;
}

CUresult cuDestroyExternalSemaphore(CUexternalSemaphore handle) {
    ENTER_CONTEXT;
    FIND(Semaphore, semaphore, SEMAPHORE, handle, device);
    return semaphore_destroy(semaphore);
}
