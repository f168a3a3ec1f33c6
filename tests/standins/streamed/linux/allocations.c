#include "allocations.h"

static void dispose_allocation(void *self) {
    Allocation *allocation = self;
    close(allocation->fd);
    external_memory_unmap(allocation->bytes, &allocation->description);
}

/* Takes `fd`. Allocations belong to no context. */
static Status adopt(int fd, const external_memory *description, int device, bool exportable,
                    Allocation **made) {
    char *bytes = fd < 0 ? NULL : external_memory_map(fd, description);
    if (!bytes) {
        if (fd >= 0) close(fd);
        return OUT_OF_MEMORY;
    }
    Allocation *allocation = *made = object_new(ALLOCATION, sizeof *allocation, ANY_DEVICE, "allocation");
    allocation->object.dispose = dispose_allocation;
    allocation->fd = fd;
    allocation->location = device;
    allocation->exportable = exportable;
    allocation->description = *description;
    allocation->bytes = bytes;
    return OK;
}

Status allocation_create(int device, size_t size, bool exportable, Allocation **allocation) {
    REQUIRE(size && size % GRANULARITY == 0, INVALID_VALUE, "%zu is not a multiple of the granularity", size);
    if (size > DEVICE_MEMORY_SIZE) return OUT_OF_MEMORY;
    /* Mesa does not take the second kind of file for an opaque one, which suits the other GPU. */
    uint32_t kind = device == GRAPHICS_DEVICE && exportable ? EXTERNAL_OPAQUE : EXTERNAL_DMA_BUF;
    external_memory description;
    int fd = external_memory_create(kind, size, &description);
    TRY(adopt(fd, &description, device, exportable, allocation));
    memset((*allocation)->bytes, GARBAGE, size);
    return OK;
}

Status allocation_export(Allocation *allocation, int *fd) {
    REQUIRE(allocation->exportable, INVALID_VALUE, "the allocation did not request that handle type");
    *fd = fcntl(allocation->fd, F_DUPFD_CLOEXEC, 0);
    return *fd < 0 ? OPERATING_SYSTEM : OK;
}

Status allocation_import(int fd, Allocation **allocation) {
    TRY(fd_check(fd));
    external_memory description;
    if (external_memory_inspect(fd, &description) || description.record.exporter != EXTERNAL_BY_COMPUTE)
        return NOT_SUPPORTED;
    int device = description.record.kind == EXTERNAL_OPAQUE ? GRAPHICS_DEVICE : GRAPHICS_DEVICE + 1;
    return adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), &description, device, true, allocation);
}

Status range_reserve(size_t size, size_t alignment, uintptr_t *address) {
    REQUIRE(size && size % EXTERNAL_PAGE == 0, INVALID_VALUE, "%zu is not a multiple of the page size", size);
    REQUIRE(!(alignment & (alignment - 1)), INVALID_VALUE, "the alignment %zu is not a power of two",
            alignment);
    *address = address_take(size, alignment > GRANULARITY ? alignment : GRANULARITY);
    if (!*address) return OUT_OF_MEMORY;
    Memory *range = object_new(RESERVATION, sizeof *range, ANY_DEVICE, "address_range");
    range->address = *address;
    range->size = size;
    return OK;
}

Status range_free(uintptr_t address, size_t size) {
    Memory *range = memory_overlapping(RESERVATION, address, 1);
    REQUIRE(range && range->address == address && range->size == size, INVALID_VALUE,
            "%zu bytes at %#lx are not a reservation", size, address);
    REQUIRE(!memory_overlapping(LINEAR, address, size), INVALID_VALUE, "the range is still mapped");
    return object_destroy(range);
}

Status range_map(uintptr_t address, size_t size, Allocation *allocation) {
    Memory *range = memory_overlapping(RESERVATION, address, 1);
    REQUIRE(size && (address | size) % GRANULARITY == 0, INVALID_VALUE,
            "the address and size must be multiples of the granularity");
    REQUIRE(range && size <= range->address + range->size - address, INVALID_VALUE,
            "the range is not reserved");
    REQUIRE(size <= allocation->description.record.size, INVALID_VALUE,
            "the allocation is smaller than the range");
    REQUIRE(!memory_overlapping(LINEAR, address, size), INVALID_VALUE, "the range is already mapped");
    Memory *memory = memory_view(allocation, FROM_ALLOCATION, allocation->bytes, size, "mapping");
    memory->object.device = allocation->location;
    memory->address = address;
    memory->no_access = true;
    return OK;
}

static Status check_whole_mappings(uintptr_t address, size_t size) {
    REQUIRE(size, INVALID_VALUE, "the size is zero");
    for (uintptr_t at = address; at < address + size;) {
        Memory *memory = memory_at(at);
        REQUIRE(memory && memory->origin == FROM_ALLOCATION && memory->address == at &&
                    memory->size <= address + size - at,
                INVALID_VALUE, "%zu bytes at %#lx are not made of whole mappings", size, address);
        at += memory->size;
    }
    return OK;
}

Status range_unmap(uintptr_t address, size_t size) {
    TRY(check_whole_mappings(address, size));
    for (Memory *memory; (memory = memory_overlapping(LINEAR, address, size));) TRY(object_destroy(memory));
    return OK;
}

Status range_set_access(uintptr_t address, size_t size, int device, bool read, bool write) {
    TRY(check_whole_mappings(address, size));
    EACH(Memory, memory, LINEAR) {
        if (memory->address - address >= size) continue;
        if (memory->object.device != device) return INVALID_DEVICE;
        memory->no_access = !read;
        memory->read_only = !write;
    }
    return OK;
}
