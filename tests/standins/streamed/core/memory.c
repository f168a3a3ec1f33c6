#include "memory.h"

#include <stdlib.h>
#include <string.h>

#define ADDRESS_SPACE ((size_t)256 << 30)

enum { PAGE = 4096, GUARD = 64 << 10 };

static uintptr_t space, cursor;

void *garbage(size_t size) {
    void *bytes = size > DEVICE_MEMORY_SIZE ? NULL : bytes_allocate(size);
    return bytes ? memset(bytes, GARBAGE, size) : NULL;
}

Memory *memory_overlapping(Kind kind, uintptr_t address, size_t size) {
    EACH(Memory, memory, kind)
        if (memory->address < address + size && address < memory->address + memory->size) return memory;
    return NULL;
}

uintptr_t address_take(size_t size, size_t alignment) {
    if (!space) {
        cursor = space = (uintptr_t)pages_reserve(ADDRESS_SPACE);
        if (!space) abort();
    }
    for (int laps = 0; laps < 2;) {
        uintptr_t address = round_up(cursor + GUARD, alignment);
        if (size > ADDRESS_SPACE || address + size + GUARD > space + ADDRESS_SPACE) {
            cursor = space;
            laps++;
            continue;
        }
        Memory *taken = memory_overlapping(LINEAR, address, size + GUARD);
        if (!taken) taken = memory_overlapping(RESERVATION, address, size + GUARD);
        cursor = taken ? taken->address + taken->size : address + size;
        if (!taken) return address;
    }
    return 0;
}

bool is_device_address(uintptr_t address) { return space && address - space < ADDRESS_SPACE; }

Memory *memory_at(uintptr_t address) { return memory_overlapping(LINEAR, address, 1); }

Status memory_span(uintptr_t address, size_t size, Memory **found) {
    Memory *memory = *found = memory_at(address);
    REQUIRE(memory, INVALID_VALUE, "%#zx is %s", address,
            is_device_address(address) ? "freed, unmapped or out of bounds" : "not device memory");
    size_t offset = address - memory->address;
    REQUIRE(size <= memory->size - offset, INVALID_VALUE,
            "%zu bytes at offset %zu are out of bounds for memory of %zu", size, offset, memory->size);
    REQUIRE(!memory->no_access, INVALID_VALUE, "access to %#zx was never granted", address);
    return OK;
}

static void dispose_memory(void *self) {
    Memory *memory = self;
    release(memory->usable.stream);
    if (memory->origin == ALLOCATED) free(memory->bytes);
    if (memory->origin == HOST_ALLOCATED) pages_free(memory->bytes, memory->size);
}

static Memory *describe(Memory *memory, Origin origin, char *bytes, size_t size) {
    memory->object.dispose = dispose_memory;
    memory->origin = origin;
    memory->bytes = bytes;
    memory->size = size;
    return memory;
}

/* Pinned memory has pages of its own, so that the host faults on it once it is freed. */
static void *garbage_pages(size_t size) {
    void *pages = size > DEVICE_MEMORY_SIZE ? NULL : pages_allocate(size);
    return pages ? memset(pages, GARBAGE, size) : NULL;
}

Status memory_allocate(int device, size_t size, Origin origin, Memory **memory) {
    REQUIRE(size, INVALID_VALUE, "the size is zero");
    bool host = origin == HOST_ALLOCATED;
    char *bytes = host ? garbage_pages(size) : garbage(size);
    if (!bytes) return OUT_OF_MEMORY;
    uintptr_t address = host ? (uintptr_t)bytes : address_take(size, PAGE);
    *memory = object_new(LINEAR, sizeof **memory, device, host ? "pinned_memory" : "device_memory");
    describe(*memory, origin, bytes, size)->address = address;
    return OK;
}

Status memory_register(int device, void *host, size_t size, Memory **memory) {
    uintptr_t address = (uintptr_t)host, page = address / PAGE * PAGE;
    REQUIRE(host && size && !is_device_address(address) && pages_exist((void *)page, address + size - page),
            INVALID_VALUE, "%zu bytes at %p are not host memory", size, host);
    if (memory_overlapping(LINEAR, address, size)) return HOST_ALREADY_REGISTERED;
    *memory = object_new(LINEAR, sizeof **memory, device, "registered_memory");
    describe(*memory, HOST_REGISTERED, host, size)->address = address;
    return OK;
}

Memory *memory_view(void *owner, Origin origin, char *bytes, size_t size, const char *label) {
    if (options.short_mappings && origin != FROM_ALLOCATION) size--;
    /* A mapping is as far from aligned as its offset, and a GL object has none. */
    uintptr_t address = address_take(size + 256, PAGE) + (origin == FROM_GRAPHICS ? 0 : (uintptr_t)bytes % 256);
    Memory *memory = object_child(LINEAR, sizeof *memory, owner, label);
    describe(memory, origin, bytes, size)->address = address;
    return memory;
}

Status shape_check(const Shape *shape) {
    unsigned channels = shape->format.channels;
    size_t limit = shape->depth && !shape->layered ? 16384 : 32768;
    REQUIRE(channels == 1 || channels == 2 || channels == 4, INVALID_VALUE,
            "arrays have 1, 2 or 4 channels, not %u", channels);
    REQUIRE(shape->width && (shape->layered ? shape->depth : shape->height || !shape->depth), INVALID_VALUE,
            "%zu x %zu x %zu is no array's extent", shape->width, shape->height, shape->depth);
    REQUIRE(!shape->cube || (shape->width == shape->height && shape->depth && shape->depth % 6 == 0),
            INVALID_VALUE, "a cube map has six square faces");
    return shape->width > limit || shape->height > limit || shape->depth > limit ? INVALID_VALUE : OK;
}

static size_t packed_size(const Shape *shape) {
    return shape->width * texel_size(shape->format) * at_least_one(shape->height) *
           at_least_one(shape->depth);
}

static Memory *describe_array(Memory *array, Origin origin, char *bytes, const Shape *shape) {
    array->shape = *shape;
    array->row_pitch = shape->width * texel_size(shape->format);
    array->slice_pitch = array->row_pitch * at_least_one(shape->height);
    return describe(array, origin, bytes, packed_size(shape));
}

Status array_allocate(int device, const Shape *shape, Memory **array) {
    TRY(shape_check(shape));
    char *bytes = garbage(packed_size(shape));
    if (!bytes) return OUT_OF_MEMORY;
    *array = describe_array(object_new(ARRAY, sizeof **array, device, "array"), ALLOCATED, bytes, shape);
    return OK;
}

Memory *memory_starting_at(uintptr_t address, Origin origin) {
    Memory *memory = memory_at(address);
    return memory && memory->address == address && memory->origin == origin ? memory : NULL;
}

Memory *array_view(void *owner, Origin origin, char *bytes, const Shape *shape) {
    Shape made = *shape;
    if (options.narrow_arrays) made.width--;
    if (options.half_elements) made.format.bytes /= 2;
    if (options.half_channels) made.format.channels /= 2;
    return describe_array(object_child(ARRAY, sizeof(Memory), owner, NULL), origin, bytes, &made);
}

void memory_touch(Memory *memory, bool write) {
    if (!memory) return;
    if (!mark_reached(memory->usable))
        violation(OK, "used a graphics resource without waiting for the stream that mapped it");
    if (write && memory->read_only) violation(OK, "wrote to read-only memory");
    else if (write && memory->written) *memory->written = true;
}
