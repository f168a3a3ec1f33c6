/* Linear memory, on the device and pinned. */
#include "driver.h"

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t size) {
    ENTER_CONTEXT;
    CREATES(pointer);
    Memory *memory;
    TRY(memory_allocate(device, size, ALLOCATED, &memory));
    *pointer = memory->address;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr pointer) {
    ENTER_CONTEXT;
    Memory *memory = memory_starting_at(pointer, ALLOCATED);
    if (!memory) memory = memory_starting_at(pointer, FROM_EXTERNAL);
    REQUIRE(memory, INVALID_VALUE, "%#llx is not the start of a live allocation", pointer);
    TRY(object_destroy(memory));
    return host_wait_device(device);
}

static Status allocate_pinned(int device, void **pointer, size_t size) {
    Memory *memory;
    TRY(memory_allocate(device, size, HOST_ALLOCATED, &memory));
    *pointer = memory->bytes;
    return OK;
}

CUresult cuMemAllocHost(void **pointer, size_t size) {
    ENTER_CONTEXT;
    CREATES(pointer);
    return allocate_pinned(device, pointer, size);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
    ENTER_CONTEXT;
    CREATES(pointer);
    ONLY_FLAGS(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED);
    return allocate_pinned(device, pointer, size);
}

CUresult cuMemFreeHost(void *pointer) {
    ENTER_CONTEXT;
    Memory *memory = memory_starting_at((uintptr_t)pointer, HOST_ALLOCATED);
    REQUIRE(memory, INVALID_VALUE, "%p is not the start of a live pinned allocation", pointer);
    return object_destroy(memory);
}

CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags) {
    ENTER_CONTEXT;
    ONLY_FLAGS(flags, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                          CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY);
    Memory *memory;
    TRY(memory_register(device, pointer, size, &memory));
    memory->read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer) {
    ENTER_CONTEXT;
    Memory *memory = memory_starting_at((uintptr_t)pointer, HOST_REGISTERED);
    REQUIRE(memory, HOST_NOT_REGISTERED, "%p is not the start of registered memory", pointer);
    return object_destroy(memory);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pointer, void *host, unsigned flags) {
    ENTER_CONTEXT;
    CREATES(pointer);
    ONLY_FLAGS(flags, 0);
    Memory *memory = memory_at((uintptr_t)host);
    if (!memory || !is_host(memory)) return CUDA_ERROR_INVALID_VALUE;
    *pointer = (uintptr_t)host;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *size, CUdeviceptr pointer) {
    ENTER_CONTEXT;
    Memory *memory = memory_at(pointer);
    if (!memory) return CUDA_ERROR_NOT_FOUND;
    if (start) *start = memory->address;
    if (size) *size = memory->size;
    return CUDA_SUCCESS;
}

/* Memory that the driver does not know gets the null answers. */
static Status answer(void *data, CUpointer_attribute attribute, CUdeviceptr pointer) {
    NOT_NULL(data);
    Memory *memory = memory_at(pointer);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)data = memory ? context_of(memory->object.device) : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = !memory ? 0 : is_host(memory) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: *(CUdeviceptr *)data = memory ? pointer : 0; break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(uintptr_t *)data = memory && is_host(memory) ? pointer : 0;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)data = memory ? memory->object.device : CU_DEVICE_INVALID;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)data = memory ? memory->address : 0; break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)data = memory ? memory->size : 0; break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(void **)data = memory ? memory->object.handle : NULL; break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(bool *)data = false; break;
    case CU_POINTER_ATTRIBUTE_MAPPED: *(bool *)data = memory; break;
    default: return NOT_SUPPORTED;
    }
    return OK;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr pointer) {
    ENTER_INITIALIZED;
    Memory *memory = memory_at(pointer);
    if (!memory || (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && !is_host(memory)))
        return CUDA_ERROR_INVALID_VALUE;
    return answer(data, attribute, pointer);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr pointer) {
    ENTER_INITIALIZED;
    NOT_NULL(attributes && data);
    for (unsigned i = 0; i < count; i++) TRY(answer(data[i], attributes[i], pointer));
    return CUDA_SUCCESS;
}
