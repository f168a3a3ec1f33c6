/* Virtual memory management, which needs no current context. */
#include "../../streamed/linux/allocations.h"

#include "../driver/driver.h"

static Status check_location(CUmemLocation location) {
    REQUIRE(location.type == CU_MEM_LOCATION_TYPE_DEVICE, INVALID_VALUE, "the location is not a device");
    return check_device(location.id);
}

static Status check_properties(const CUmemAllocationProp *properties) {
    NOT_NULL(properties);
    REQUIRE(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE,
            "the allocation type is not pinned");
    if (properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return NOT_SUPPORTED;
    return check_location(properties->location);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    ENTER_INITIALIZED;
    NOT_NULL(granularity);
    TRY(check_properties(properties));
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
    ENTER_INITIALIZED;
    CREATES(handle);
    ONLY_FLAGS(flags, 0);
    TRY(check_properties(properties));
    Allocation *allocation;
    TRY(allocation_create(properties->location.id, size, properties->requestedHandleTypes != 0, &allocation));
    *handle = (uintptr_t)allocation->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER_INITIALIZED;
    FIND(Allocation, allocation, ALLOCATION, handle, ANY_DEVICE);
    return object_destroy(allocation);
}

CUresult cuMemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    ENTER_INITIALIZED;
    NOT_NULL(fd);
    ONLY_FLAGS(flags, 0);
    FIND(Allocation, allocation, ALLOCATION, handle, ANY_DEVICE);
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return CUDA_ERROR_NOT_SUPPORTED;
    return allocation_export(allocation, fd);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *fd,
                                        CUmemAllocationHandleType type) {
    ENTER_INITIALIZED;
    CREATES(handle);
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return CUDA_ERROR_NOT_SUPPORTED;
    Allocation *allocation;
    TRY(allocation_import((intptr_t)fd, &allocation));
    *handle = (uintptr_t)allocation->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *pointer, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
    ENTER_INITIALIZED;
    CREATES(pointer);
    ONLY_FLAGS(flags, 0);
    uintptr_t address;
    TRY(range_reserve(size, alignment, &address));
    *pointer = address;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr pointer, size_t size) {
    ENTER_INITIALIZED;
    return range_free(pointer, size);
}

CUresult cuMemMap(CUdeviceptr pointer, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    ENTER_INITIALIZED;
    ONLY_FLAGS(flags, 0);
    REQUIRE(!offset, NOT_SUPPORTED, "the offset must be zero");
    FIND(Allocation, allocation, ALLOCATION, handle, ANY_DEVICE);
    return range_map(pointer, size, allocation);
}

CUresult cuMemUnmap(CUdeviceptr pointer, size_t size) {
    ENTER_INITIALIZED;
    return range_unmap(pointer, size);
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t size, const CUmemAccessDesc *grants, size_t count) {
    ENTER_INITIALIZED;
    NOT_NULL(grants && count);
    for (const CUmemAccessDesc *grant = grants; grant < grants + count; grant++) {
        TRY(check_location(grant->location));
        TRY(range_set_access(pointer, size, grant->location.id, grant->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE,
                             grant->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    }
    return CUDA_SUCCESS;
}
