/* Command buffers remember what they do to each resource's queue-family ownership, which is checked
 * in submission order. */
#include "standin.h"

typedef enum { ACQUIRE, RELEASE, DISCARD, USE } Action;

typedef struct {
    Kind kind;
    uint64_t id;
    Action action;
} Step;

typedef struct {
    Object object;
    Step *steps;
    size_t count;
} Commands;

static void note(VkCommandBuffer handle, Kind kind, uint64_t id, Action action) {
    Commands *commands = lookup(COMMAND_BUFFER, ID(handle));
    if (!commands) return;
    commands->steps = realloc(commands->steps, (commands->count + 1) * sizeof(Step));
    commands->steps[commands->count++] = (Step){kind, id, action};
}

static bool is_outside(uint32_t family) {
    return family == VK_QUEUE_FAMILY_EXTERNAL || family == VK_QUEUE_FAMILY_FOREIGN_EXT;
}

static void note_barrier(VkCommandBuffer handle, Kind kind, uint64_t id, uint32_t from, uint32_t to, bool discards) {
    if (is_outside(from) != is_outside(to))
        note(handle, kind, id, is_outside(from) ? ACQUIRE : RELEASE);
    else if (discards)
        note(handle, kind, id, DISCARD);
}

void check_ownership(VkCommandBuffer handle) {
    Commands *commands = lookup(COMMAND_BUFFER, ID(handle));
    for (size_t i = 0; commands && i < commands->count; i++) {
        Step step = commands->steps[i];
        Resource *resource = lookup(step.kind, step.id);
        if (!resource) continue;
        const char *what = step.kind == BUFFER ? "a buffer" : "an image";
        if (step.action == ACQUIRE && resource->ownership == ACQUIRED)
            violation("vkQueueSubmit: %s is acquired twice with no release in between", what);
        if (step.action == RELEASE && resource->ownership == RELEASED)
            violation("vkQueueSubmit: %s is released twice with no acquire in between", what);
        if (step.action == USE && resource->ownership == RELEASED)
            violation("vkQueueSubmit: %s is used after its release, with no acquire", what);
        if (step.action == RELEASE)
            resource->ownership = RELEASED;
        else if (step.action == ACQUIRE || (step.action == DISCARD && resource->ownership == RELEASED))
            resource->ownership = ACQUIRED;
    }
}

/* ---- Recording ---- */

#define NOTE_BARRIERS(handle, buffers, buffer_count, images, image_count)                                       \
    for (uint32_t i = 0; i < (buffer_count); i++)                                                               \
        note_barrier(handle, BUFFER, ID(buffers[i].buffer), buffers[i].srcQueueFamilyIndex,                     \
                     buffers[i].dstQueueFamilyIndex, false);                                                    \
    for (uint32_t i = 0; i < (image_count); i++)                                                                \
        note_barrier(handle, IMAGE, ID(images[i].image), images[i].srcQueueFamilyIndex,                         \
                     images[i].dstQueueFamilyIndex, images[i].oldLayout == VK_IMAGE_LAYOUT_UNDEFINED)

static void CmdPipelineBarrier(VkCommandBuffer handle, VkPipelineStageFlags from, VkPipelineStageFlags to,
                               VkDependencyFlags flags, uint32_t global_count, const VkMemoryBarrier *globals,
                               uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                               const VkImageMemoryBarrier *images) {
    NOTE_BARRIERS(handle, buffers, buffer_count, images, image_count);
    device_of(handle)->CmdPipelineBarrier(handle, from, to, flags, global_count, globals, buffer_count, buffers,
                                          image_count, images);
}

static void CmdPipelineBarrier2(VkCommandBuffer handle, const VkDependencyInfo *info) {
    NOTE_BARRIERS(handle, info->pBufferMemoryBarriers, info->bufferMemoryBarrierCount, info->pImageMemoryBarriers,
                  info->imageMemoryBarrierCount);
    device_of(handle)->CmdPipelineBarrier2(handle, info);
}

static void CmdCopyBuffer(VkCommandBuffer handle, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy *regions) {
    note(handle, BUFFER, ID(from), USE);
    note(handle, BUFFER, ID(to), USE);
    device_of(handle)->CmdCopyBuffer(handle, from, to, count, regions);
}

static void CmdFillBuffer(VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size, uint32_t word) {
    note(handle, BUFFER, ID(buffer), USE);
    device_of(handle)->CmdFillBuffer(handle, buffer, offset, size, word);
}

static void CmdCopyImage(VkCommandBuffer handle, VkImage from, VkImageLayout from_layout, VkImage to,
                         VkImageLayout to_layout, uint32_t count, const VkImageCopy *regions) {
    note(handle, IMAGE, ID(from), USE);
    note(handle, IMAGE, ID(to), USE);
    device_of(handle)->CmdCopyImage(handle, from, from_layout, to, to_layout, count, regions);
}

static void CmdCopyBufferToImage(VkCommandBuffer handle, VkBuffer from, VkImage to, VkImageLayout layout, uint32_t count,
                                 const VkBufferImageCopy *regions) {
    note(handle, BUFFER, ID(from), USE);
    note(handle, IMAGE, ID(to), USE);
    device_of(handle)->CmdCopyBufferToImage(handle, from, to, layout, count, regions);
}

static void CmdCopyImageToBuffer(VkCommandBuffer handle, VkImage from, VkImageLayout layout, VkBuffer to, uint32_t count,
                                 const VkBufferImageCopy *regions) {
    note(handle, IMAGE, ID(from), USE);
    note(handle, BUFFER, ID(to), USE);
    device_of(handle)->CmdCopyImageToBuffer(handle, from, layout, to, count, regions);
}

/* ---- Lifetime ---- */

static VkResult CreateCommandPool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                                  const VkAllocationCallbacks *allocator, VkCommandPool *pool) {
    Device *device = device_of(handle);
    ENTER(device, vkCreateCommandPool);
    VkResult result = device->CreateCommandPool(handle, info, allocator, pool);
    if (result == VK_SUCCESS) track(COMMAND_POOL, ID(*pool), device, sizeof(Object));
    return result;
}

static void DestroyCommandPool(VkDevice handle, VkCommandPool pool, const VkAllocationCallbacks *allocator) {
    forget_children(lookup(COMMAND_POOL, ID(pool)));
    forget(COMMAND_POOL, ID(pool));
    device_of(handle)->DestroyCommandPool(handle, pool, allocator);
}

static void release_commands(Object *object) { free(((Commands *)object)->steps); }

static VkResult AllocateCommandBuffers(VkDevice handle, const VkCommandBufferAllocateInfo *info, VkCommandBuffer *out) {
    Device *device = device_of(handle);
    memset(out, 0, info->commandBufferCount * sizeof *out);
    ENTER(device, vkAllocateCommandBuffers);
    VkResult result = device->AllocateCommandBuffers(handle, info, out);
    for (uint32_t i = 0; result == VK_SUCCESS && i < info->commandBufferCount; i++) {
        Object *commands = track(COMMAND_BUFFER, ID(out[i]), lookup(COMMAND_POOL, ID(info->commandPool)), sizeof(Commands));
        commands->release = release_commands;
    }
    return result;
}

static void FreeCommandBuffers(VkDevice handle, VkCommandPool pool, uint32_t count, const VkCommandBuffer *buffers) {
    for (uint32_t i = 0; i < count; i++) forget(COMMAND_BUFFER, ID(buffers[i]));
    device_of(handle)->FreeCommandBuffers(handle, pool, count, buffers);
}

static VkResult BeginCommandBuffer(VkCommandBuffer handle, const VkCommandBufferBeginInfo *info) {
    Device *device = device_of(handle);
    ENTER(device, vkBeginCommandBuffer);
    Commands *commands = lookup(COMMAND_BUFFER, ID(handle));
    if (commands) commands->count = 0;
    return device->BeginCommandBuffer(handle, info);
}

static VkResult EndCommandBuffer(VkCommandBuffer handle) {
    Device *device = device_of(handle);
    ENTER(device, vkEndCommandBuffer);
    return device->EndCommandBuffer(handle);
}

const Hook command_hooks[] = {
    HOOK(CmdPipelineBarrier), HOOK(CmdPipelineBarrier2), HOOK(CmdCopyBuffer), HOOK(CmdFillBuffer), HOOK(CmdCopyImage),
    HOOK(CmdCopyBufferToImage), HOOK(CmdCopyImageToBuffer), HOOK(CreateCommandPool), HOOK(DestroyCommandPool),
    HOOK(AllocateCommandBuffers), HOOK(FreeCommandBuffers), HOOK(BeginCommandBuffer), HOOK(EndCommandBuffer), {0},
};
