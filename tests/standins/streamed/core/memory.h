/* Linear memory and arrays. A device address is a name: it points at pages that nobody may touch. */
#pragma once

#include "queues.h"

#define DEVICE_MEMORY_SIZE ((size_t)8 << 30)

enum { GARBAGE = 0xcd, MAX_LEVELS = 16 };

typedef enum {
    ALLOCATED,
    HOST_ALLOCATED,
    HOST_REGISTERED,
    FROM_GRAPHICS,
    FROM_EXTERNAL,
    FROM_ALLOCATION
} Origin;
typedef enum { UNSIGNED, SIGNED, FLOATING } Number;

typedef struct {
    Number number;
    unsigned bytes, channels;
} Format;

/* Unused dimensions are zero. */
typedef struct {
    size_t width, height, depth;
    Format format;
    bool layered, cube, surface;
    unsigned api_flags;
} Shape;

typedef struct {
    Object object;
    Origin origin;
    char *bytes;
    size_t size;
    bool read_only, no_access;
    bool *written; /* Optional. */
    Mark usable;   /* Work that runs before this was not ordered after the mapping. */

    uintptr_t address; /* Of linear memory. */

    Shape shape; /* Of arrays. */
    size_t row_pitch, slice_pitch;
} Memory;

static inline size_t at_least_one(size_t count) { return count ? count : 1; }
static inline size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }
static inline size_t texel_size(Format format) { return format.bytes * format.channels; }

static inline bool is_host(const Memory *memory) {
    return memory->origin == HOST_ALLOCATED || memory->origin == HOST_REGISTERED;
}

void *garbage(size_t size);

/* Returns device addresses that have not been used for a long time. */
uintptr_t address_take(size_t size, size_t alignment);
bool is_device_address(uintptr_t address);

/* The linear memory that contains `address`, or null. */
Memory *memory_at(uintptr_t address);
Memory *memory_starting_at(uintptr_t address, Origin origin);
Memory *memory_overlapping(Kind kind, uintptr_t address, size_t size);
Status memory_span(uintptr_t address, size_t size, Memory **memory);

Status memory_allocate(int device, size_t size, Origin origin, Memory **memory);
Status memory_register(int device, void *host, size_t size, Memory **memory);
Memory *memory_view(void *owner, Origin origin, char *bytes, size_t size, const char *label);

Status shape_check(const Shape *shape);
Status array_allocate(int device, const Shape *shape, Memory **array);
Memory *array_view(void *owner, Origin origin, char *bytes, const Shape *shape);

/* For running work to call on all memory that it reads or writes. */
void memory_touch(Memory *memory, bool write);
