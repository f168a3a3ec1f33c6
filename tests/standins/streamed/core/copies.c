#include "copies.h"

#include <string.h>

typedef struct {
    Memory *memory; /* Null for pageable memory. */
    char *start;
    size_t row_pitch, slice_pitch;
} Box;

typedef struct {
    Work work;
    Box to, from;
    Extent extent;
    char staged[];
} Copy;

typedef struct {
    Work work;
    Memory *memory;
    char *start;
    size_t size;
    unsigned char value;
} Fill;

static bool fits(size_t start, size_t count, size_t limit) {
    return start <= limit && count <= limit - start;
}

static Status locate_in_array(Place place, Extent extent, Box *box) {
    FIND(Memory, array, ARRAY, place.address, ANY_DEVICE);
    Shape shape = array->shape;
    size_t texel = texel_size(shape.format);
    REQUIRE(place.x % texel == 0 && extent.width % texel == 0, INVALID_VALUE,
            "%zu bytes at x = %zu split elements of %zu bytes", extent.width, place.x, texel);
    REQUIRE(fits(place.x, extent.width, shape.width * texel) &&
                fits(place.y, extent.height, at_least_one(shape.height)) &&
                fits(place.z, extent.depth, at_least_one(shape.depth)),
            INVALID_VALUE,
            "%zu x %zu x %zu at (%zu, %zu, %zu) is out of bounds for an array of %zu x %zu x %zu",
            extent.width / texel, extent.height, extent.depth, place.x / texel, place.y, place.z, shape.width,
            shape.height, shape.depth);
    size_t offset = place.z * array->slice_pitch + place.y * array->row_pitch + place.x;
    *box = (Box){array, array->bytes + offset, array->row_pitch, array->slice_pitch};
    return OK;
}

static Status locate(Place place, Extent extent, Box *box) {
    if (place.space == IN_ARRAY) return locate_in_array(place, extent, box);
    bool has_slices = extent.depth > 1 || place.z, has_rows = has_slices || extent.height > 1 || place.y;
    REQUIRE(
        (!has_rows && !place.pitch) || (fits(place.x, extent.width, place.pitch) && place.pitch <= INT32_MAX),
        INVALID_VALUE, "a pitch of %zu does not suit %zu bytes at x = %zu", place.pitch, extent.width,
        place.x);
    REQUIRE((!has_slices && !place.height) || fits(place.y, extent.height, place.height), INVALID_VALUE,
            "a height of %zu does not suit %zu rows at y = %zu", place.height, extent.height, place.y);
    REQUIRE(place.address, INVALID_VALUE, "the address is null");

    size_t slice = place.pitch * place.height;
    uintptr_t start = place.address + place.z * slice + place.y * place.pitch + place.x;
    size_t size = (extent.depth - 1) * slice + (extent.height - 1) * place.pitch + extent.width;
    *box = (Box){NULL, (char *)start, place.pitch, slice};
    bool on_device = is_device_address(start);
    REQUIRE(place.space != IN_HOST || !on_device, INVALID_VALUE, "%#zx is not host memory", start);
    if (place.space != IN_DEVICE && !on_device && !memory_at(start)) return OK;
    TRY(memory_span(start, size, &box->memory));
    box->start = box->memory->bytes + (start - box->memory->address);
    return OK;
}

static void move_rows(Box to, Box from, Extent extent) {
    for (size_t z = 0; z < extent.depth; z++)
        for (size_t y = 0; y < extent.height; y++)
            memmove(to.start + z * to.slice_pitch + y * to.row_pitch,
                    from.start + z * from.slice_pitch + y * from.row_pitch, extent.width);
}

static void run_copy(Work *work) {
    Copy *copy = (Copy *)work;
    memory_touch(copy->from.memory, false);
    memory_touch(copy->to.memory, true);
    move_rows(copy->to, copy->from, copy->extent);
}

static bool on_host(Box box) { return !box.memory || is_host(box.memory); }

Status copy(Place to_place, Place from_place, Extent extent, Stream *stream, bool asynchronous) {
    if (!extent.width || !extent.height) return OK;
    REQUIRE(extent.depth, INVALID_VALUE, "a depth of zero copies nothing");
    Box to, from;
    TRY(locate(to_place, extent, &to));
    TRY(locate(from_place, extent, &from));

    /* The host's part in a copy with pageable memory is over when the call returns. */
    if (!to.memory || (on_host(to) && on_host(from))) {
        retain(to.memory);
        retain(from.memory);
        work_submit(work_new(sizeof(Work), NULL), stream);
        Status status = host_wait(stream_end(stream));
        if (!status) run_copy(&(Copy){.to = to, .from = from, .extent = extent}.work);
        release(to.memory);
        release(from.memory);
        return status;
    }

    size_t slice = extent.width * extent.height;
    Copy *work = work_new(sizeof *work + (from.memory ? 0 : slice * extent.depth), run_copy);
    work->to = to;
    work->from = from.memory ? from : (Box){NULL, work->staged, extent.width, slice};
    work->extent = extent;
    if (!from.memory) move_rows(work->from, from, extent);
    work_use(&work->work, to.memory);
    work_use(&work->work, from.memory);
    work_submit(&work->work, stream);
    if (asynchronous || (!on_host(to) && !on_host(from))) return OK;

    /* Even the synchronous upload of pageable memory returns once it is staged, before it lands. */
    Mark end = stream_end(stream);
    if (!from.memory) end.position--;
    return host_wait(end);
}

static void run_fill(Work *work) {
    Fill *fill = (Fill *)work;
    memory_touch(fill->memory, true);
    memset(fill->start, fill->value, fill->size);
}

Status fill(uintptr_t address, unsigned char value, size_t size, Stream *stream, bool asynchronous) {
    if (!size) return OK;
    Memory *memory;
    TRY(memory_span(address, size, &memory));
    Fill *work = work_new(sizeof *work, run_fill);
    work->memory = memory;
    work->start = memory->bytes + (address - memory->address);
    work->size = size;
    work->value = value;
    work_use(&work->work, memory);
    work_submit(&work->work, stream);
    return !asynchronous && is_host(memory) ? host_wait(stream_end(stream)) : OK;
}
