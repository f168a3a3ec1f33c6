/* Virtual memory management: exportable allocations, and the address ranges that they are mapped into. */
#pragma once

#include "descriptors.h"

enum { GRANULARITY = 2 << 20 };

typedef struct {
    Object object;
    int fd, location;
    bool exportable;
    external_memory description;
    char *bytes;
} Allocation;

Status allocation_create(int device, size_t size, bool exportable, Allocation **allocation);
Status allocation_export(Allocation *allocation, int *fd);

/* `fd` stays the caller's. */
Status allocation_import(int fd, Allocation **allocation);

Status range_reserve(size_t size, size_t alignment, uintptr_t *address);
Status range_free(uintptr_t address, size_t size);
Status range_map(uintptr_t address, size_t size, Allocation *allocation);
Status range_unmap(uintptr_t address, size_t size);
Status range_set_access(uintptr_t address, size_t size, int device, bool read, bool write);
