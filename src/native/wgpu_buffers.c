/* Lends crossbuf's buffers to wgpu, and points wgpu's copies at them. A call that no request asks about, and that
 * names no lent buffer, goes on unchanged. */

#ifdef __linux__
#include "wgpu_layer.h"

#include <search.h>
#include <stdlib.h>

/* A buffer of crossbuf's and its memory. They are destroyed when neither crossbuf nor wgpu holds them any more. */
struct loan {
    Handle buffer, memory;
    uint64_t size;
    /* Drivers reuse handles, so Python knows a loan by this. */
    uint64_t serial;
    unsigned crossbuf_holds, wgpu_holds;
};

static _Thread_local struct request request;
static _Atomic uint64_t last_serial;

static int compare(Handle first, Handle second) { return (first > second) - (first < second); }

static int compare_buffers(const void *first, const void *second) {
    return compare(((const struct loan *)first)->buffer, ((const struct loan *)second)->buffer);
}

static int compare_memory(const void *first, const void *second) {
    return compare(((const struct loan *)first)->memory, ((const struct loan *)second)->memory);
}

/* Takes the lock, and finds the loan of the buffer or else of the memory. The caller must then `unlock_loans`. */
static struct loan *lock_loans(struct device *device, Handle buffer, Handle memory) {
    struct loan wanted = {.buffer = buffer, .memory = memory};
    pthread_mutex_lock(&device->loans_lock);
    struct loan **found = buffer ? tfind(&wanted, &device->by_buffer, compare_buffers)
                                 : tfind(&wanted, &device->by_memory, compare_memory);
    return found ? *found : NULL;
}

/* Also ends the loan, if nobody holds it. */
static void unlock_loans(struct device *device, struct loan *loan) {
    int ended = loan && !loan->crossbuf_holds && !loan->wgpu_holds;
    if (ended) {
        tdelete(loan, &device->by_buffer, compare_buffers);
        tdelete(loan, &device->by_memory, compare_memory);
    }
    pthread_mutex_unlock(&device->loans_lock);
    if (ended) {
        device->DestroyBuffer(device->facts.device, loan->buffer, NULL);
        device->FreeMemory(device->facts.device, loan->memory, NULL);
        free(loan);
    }
}

/* The hooks */

/* Whether the request is for this call, which then counts as seen. */
static int lending(Handle buffer, unsigned call) {
    int ours = request.kind == LEND && buffer == request.ours;
    if (ours || request.kind == WATCH) request.seen |= call;
    return ours;
}

static int create_buffer(Dispatchable handle, const BufferCreateInfo *info, const void *allocator, Handle *made) {
    struct device *device = device_of(handle);
    if (request.kind == WATCH) {
        request.device = device;
        request.seen |= SAW_CREATE;
    }
    /* wgpu makes a vertex buffer one word longer than was asked. */
    if (request.kind != LEND || request.seen || device != request.device || info->size - request.size > 4)
        return device->CreateBuffer(handle, info, allocator, made);
    struct loan *loan = lock_loans(device, request.ours, 0);
    loan->wgpu_holds++;
    unlock_loans(device, loan);
    request.seen = SAW_CREATE;
    *made = request.ours;
    return 0;
}

/* wgpu sets memory aside for a lent buffer too, so it is told that very little will do. */
static void get_requirements(Dispatchable handle, Handle buffer, MemoryRequirements *needs) {
    device_of(handle)->GetBufferMemoryRequirements(handle, buffer, needs);
    if (lending(buffer, SAW_REQUIREMENTS)) needs->size = needs->alignment;
}

static int bind_memory(Dispatchable handle, Handle buffer, Handle memory, uint64_t offset) {
    return lending(buffer, SAW_BIND) ? 0 : device_of(handle)->BindBufferMemory(handle, buffer, memory, offset);
}

static void destroy_buffer(Dispatchable handle, Handle buffer, const void *allocator) {
    struct device *device = device_of(handle);
    struct loan *loan = lock_loans(device, buffer, 0);
    if (loan) loan->wgpu_holds--;
    unlock_loans(device, loan);
    if (!loan) device->DestroyBuffer(handle, buffer, allocator);
}

/* wgpu zeroes what it has not seen written, just before its first use. So crossbuf has it clear a buffer as it is lent,
 * and that clear is dropped here. The word that wgpu adds to a vertex buffer may lie past the real end. */
static void fill_buffer(Dispatchable commands, Handle buffer, uint64_t offset, uint64_t size, uint32_t value) {
    struct device *device = device_of(commands);
    if (lending(buffer, SAW_FILL)) return;
    struct loan *loan = lock_loans(device, buffer, 0);
    uint64_t room = !loan ? size : offset < loan->size ? loan->size - offset : 0;
    unlock_loans(device, loan);
    if (room) device->CmdFillBuffer(commands, buffer, offset, size < room ? size : room, value);
}

/* wgpu's own barriers are for the placeholder, so a changed copy stands between two that cover all memory. */
static void record_barrier(struct device *device, Dispatchable commands) {
    uint32_t stages = PIPELINE_STAGE_ALL_COMMANDS_BIT, writes = ACCESS_MEMORY_WRITE_BIT;
    MemoryBarrier all = {TYPE_MEMORY_BARRIER, NULL, writes, ACCESS_MEMORY_READ_BIT | writes};
    device->CmdPipelineBarrier(commands, stages, stages, 0, 1, &all, 0, NULL, 0, NULL);
}

#define BETWEEN_BARRIERS(copy) (record_barrier(device, commands), copy, record_barrier(device, commands))

/* Counts a copy, and says whether the request is to change it. */
static int copying(struct device *device, Handle source, Handle target) {
    device->facts.copies++;
    int ours = request.kind >= COPY && (source == request.placeholder || target == request.placeholder);
    if (ours || request.kind == WATCH) request.seen |= SAW_COPY;
    return ours;
}

static Handle replaced(Handle buffer) { return buffer == request.placeholder ? request.ours : buffer; }

static void copy_buffer(Dispatchable commands, Handle source, Handle target, uint32_t count, const void *regions) {
    struct device *device = device_of(commands);
    if (copying(device, source, target))
        BETWEEN_BARRIERS(device->CmdCopyBuffer(commands, replaced(source), replaced(target), 1, request.region));
    else
        device->CmdCopyBuffer(commands, source, target, count, regions);
}

static void copy_between_images(struct device *device, Dispatchable commands, Handle source, int32_t source_layout,
                                Handle target, int32_t target_layout) {
    if (request.kind == BLIT_IMAGE)
        device->CmdBlitImage(commands, source, source_layout, target, target_layout, 1, request.region, FILTER_NEAREST);
    else
        device->CmdCopyImage(commands, source, source_layout, target, target_layout, 1, request.region);
}

static void copy_to_image(Dispatchable commands, Handle buffer, Handle image, int32_t layout, uint32_t count,
                          const void *regions) {
    struct device *device = device_of(commands);
    if (!copying(device, buffer, 0))
        device->CmdCopyBufferToImage(commands, buffer, image, layout, count, regions);
    else if (request.kind == COPY)
        BETWEEN_BARRIERS(device->CmdCopyBufferToImage(commands, request.ours, image, layout, 1, request.region));
    else
        BETWEEN_BARRIERS(copy_between_images(device, commands, request.ours, IMAGE_LAYOUT_GENERAL, image, layout));
}

static void copy_from_image(Dispatchable commands, Handle image, int32_t layout, Handle buffer, uint32_t count,
                            const void *regions) {
    struct device *device = device_of(commands);
    if (!copying(device, 0, buffer))
        device->CmdCopyImageToBuffer(commands, image, layout, buffer, count, regions);
    else if (request.kind == COPY)
        BETWEEN_BARRIERS(device->CmdCopyImageToBuffer(commands, image, layout, request.ours, 1, request.region));
    else
        BETWEEN_BARRIERS(copy_between_images(device, commands, image, layout, request.ours, IMAGE_LAYOUT_GENERAL));
}

const struct hook buffer_hooks[] = {
    {"vkCreateBuffer", (Function)create_buffer},
    {"vkGetBufferMemoryRequirements", (Function)get_requirements},
    {"vkBindBufferMemory", (Function)bind_memory},
    {"vkDestroyBuffer", (Function)destroy_buffer},
    {"vkCmdFillBuffer", (Function)fill_buffer},
    {"vkCmdCopyBuffer", (Function)copy_buffer},
    {"vkCmdCopyBufferToImage", (Function)copy_to_image},
    {"vkCmdCopyImageToBuffer", (Function)copy_from_image},
    {NULL, NULL},
};

/* What Python calls */

/* Makes `next` this thread's request, and leaves the former one, with what was seen, in its place. */
EXPORTED void crossbuf_layer_exchange_request(struct request *next) {
    struct request former = request;
    request = *next;
    *next = former;
}

/* Gives the serial of the buffer's loan, or 0 for lack of memory. A new loan has a hold for each of the two handles. */
EXPORTED uint64_t crossbuf_layer_open_loan(Dispatchable handle, Handle buffer, Handle memory, uint64_t size) {
    struct device *device = device_of(handle);
    struct loan *loan = lock_loans(device, buffer, 0);
    if (!loan && (loan = malloc(sizeof *loan))) {
        *loan = (struct loan){buffer, memory, size, ++last_serial, .crossbuf_holds = 2};
        if (!tsearch(loan, &device->by_buffer, compare_buffers) || !tsearch(loan, &device->by_memory, compare_memory)) {
            tdelete(loan, &device->by_buffer, compare_buffers);
            free(loan);
            loan = NULL;
        }
    }
    uint64_t serial = loan ? loan->serial : 0;
    unlock_loans(device, loan);
    return serial;
}

/* Says whether wgpu still has that loan's buffer and, if so, gives crossbuf so many more holds. */
EXPORTED int crossbuf_layer_hold(Dispatchable handle, Handle buffer, uint64_t serial, unsigned holds) {
    struct device *device = device_of(handle);
    struct loan *loan = lock_loans(device, buffer, 0);
    int held = loan && loan->serial == serial && loan->wgpu_holds;
    if (held) loan->crossbuf_holds += holds;
    unlock_loans(device, loan);
    return held;
}

static int give_up_hold(struct device *device, Handle buffer, Handle memory) {
    struct loan *loan = lock_loans(device, buffer, memory);
    if (loan) loan->crossbuf_holds--;
    unlock_loans(device, loan);
    return loan != NULL;
}

/* crossbuf calls these two in the place of Vulkan's. */

EXPORTED void crossbuf_layer_destroy_buffer(Dispatchable handle, Handle buffer, const void *allocator) {
    struct device *device = device_of(handle);
    if (!give_up_hold(device, buffer, 0)) device->DestroyBuffer(handle, buffer, allocator);
}

EXPORTED void crossbuf_layer_free_memory(Dispatchable handle, Handle memory, const void *allocator) {
    struct device *device = device_of(handle);
    if (!give_up_hold(device, 0, memory)) device->FreeMemory(handle, memory, allocator);
}
#endif
