/* The other API, for the stand-in's own tests: lavapipe's memory and images, and the semaphores' far side. */
#include "../external.h"

static VkInstance instance;
static VkDevice device;
static VkQueue queue;

static const VkExternalMemoryHandleTypeFlagBits opaque = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;

#define INFO(type) VK_STRUCTURE_TYPE_##type##_INFO

bool exporter_open(void) {
    VkApplicationInfo application = {INFO(APPLICATION), .pApplicationName = EXTERNAL_PROBE_NAME,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance_info = {INFO(INSTANCE_CREATE), .pApplicationInfo = &application};
    if (vkCreateInstance(&instance_info, NULL, &instance)) return false;
    VkPhysicalDevice candidates[16];
    uint32_t count = 16;
    vkEnumeratePhysicalDevices(instance, &count, candidates);
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(candidates[i], &properties);
        if (properties.vendorID != VK_VENDOR_ID_MESA) continue;
        const char *extension = VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME;
        VkDeviceQueueCreateInfo queue_info = {INFO(DEVICE_QUEUE_CREATE), .queueCount = 1,
                                              .pQueuePriorities = &(float){1}};
        VkDeviceCreateInfo device_info = {INFO(DEVICE_CREATE), .queueCreateInfoCount = 1,
                                          .pQueueCreateInfos = &queue_info, .enabledExtensionCount = 1,
                                          .ppEnabledExtensionNames = &extension};
        if (vkCreateDevice(candidates[i], &device_info, NULL, &device)) return false;
        vkGetDeviceQueue(device, 0, 0, &queue);
        return true;
    }
    return false;
}

void exporter_close(void) {
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}

typedef struct {
    VkDeviceMemory memory;
    VkImage image;
    void *bytes;
    uint64_t size;
} Block;

/* Imports `fd`, or allocates exportable memory if it is -1. */
bool exporter_allocate(Block *block, int fd) {
    VkExportMemoryAllocateInfo export = {INFO(EXPORT_MEMORY_ALLOCATE), .handleTypes = opaque};
    VkImportMemoryFdInfoKHR import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, NULL, opaque, fd};
    VkMemoryAllocateInfo info = {INFO(MEMORY_ALLOCATE), fd < 0 ? (void *)&export : &import, block->size};
    return !vkAllocateMemory(device, &info, NULL, &block->memory) &&
           !vkMapMemory(device, block->memory, 0, VK_WHOLE_SIZE, 0, &block->bytes);
}

bool exporter_image(Block *block, uint32_t width, uint32_t height, uint32_t depth, uint32_t levels) {
    VkExternalMemoryImageCreateInfo external = {INFO(EXTERNAL_MEMORY_IMAGE_CREATE), .handleTypes = opaque};
    VkImageCreateInfo info = {
        INFO(IMAGE_CREATE),
        &external,
        .imageType = depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {width, height, depth},
        .mipLevels = levels,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = VK_IMAGE_TILING_OPTIMAL,
        .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_SAMPLED_BIT,
    };
    if (vkCreateImage(device, &info, NULL, &block->image)) return false;
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, block->image, &needs);
    block->size = needs.size;
    return exporter_allocate(block, -1) && !vkBindImageMemory(device, block->image, block->memory, 0);
}

/* lavapipe keeps an image's bytes through a change from the undefined layout. */
void exporter_read(Block *image, uint32_t level, uint32_t width, uint32_t height, uint32_t depth, Block *to) {
    VkExternalMemoryBufferCreateInfo external = {INFO(EXTERNAL_MEMORY_BUFFER_CREATE), .handleTypes = opaque};
    VkBufferCreateInfo buffer_info = {INFO(BUFFER_CREATE), &external, .size = to->size,
                                      .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    vkCreateBuffer(device, &buffer_info, NULL, &buffer);
    vkBindBufferMemory(device, buffer, to->memory, 0);
    VkCommandPool pool;
    vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){INFO(COMMAND_POOL_CREATE)}, NULL, &pool);
    VkCommandBufferAllocateInfo one = {INFO(COMMAND_BUFFER_ALLOCATE), .commandPool = pool,
                                       .commandBufferCount = 1};
    VkCommandBuffer commands;
    vkAllocateCommandBuffers(device, &one, &commands);
    vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){INFO(COMMAND_BUFFER_BEGIN)});
    VkImageMemoryBarrier to_general = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                       .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT,
                                       .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image->image,
                                       .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, level, 1, 0, 1}};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL,
                         0, NULL, 1, &to_general);
    VkBufferImageCopy region = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, 1},
                                .imageExtent = {width, height, depth}};
    vkCmdCopyImageToBuffer(commands, image->image, VK_IMAGE_LAYOUT_GENERAL, buffer, 1, &region);
    vkEndCommandBuffer(commands);
    VkSubmitInfo submission = {INFO(SUBMIT), .commandBufferCount = 1, .pCommandBuffers = &commands};
    vkQueueSubmit(queue, 1, &submission, VK_NULL_HANDLE);
    vkQueueWaitIdle(queue);
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyBuffer(device, buffer, NULL);
}

int exporter_fd(Block *block) {
    VkMemoryGetFdInfoKHR request = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, block->memory, opaque};
    int fd = -1;
    ((PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(device, "vkGetMemoryFdKHR"))(device, &request, &fd);
    return fd;
}

/* Leaves the record that the Vulkan test layer would, for a dedicated RGBA8 render target. */
bool exporter_dedicate(int fd, uint32_t width, uint32_t height) {
    external_memory memory;
    if (external_memory_inspect(fd, &memory)) return false;
    memory.record.exporter = EXTERNAL_BY_VULKAN;
    memory.record.dedicated = EXTERNAL_DEDICATED;
    memory.record.image =
        (external_image){VK_FORMAT_R8G8B8A8_UNORM,           VK_IMAGE_TILING_OPTIMAL, width, height, 1, 1, 1,
                         VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    return external_memory_describe(fd, &memory);
}

void exporter_free(Block *block) {
    vkDestroyImage(device, block->image, NULL);
    vkFreeMemory(device, block->memory, NULL);
}

int exporter_semaphore(bool timeline) {
    return external_semaphore_create(timeline ? EXTERNAL_TIMELINE : EXTERNAL_BINARY, 0);
}

bool exporter_signal(int fd, uint64_t point) {
    external_semaphore *semaphore = external_semaphore_map(fd);
    bool allowed = !external_semaphore_issue_signal(semaphore, &point);
    if (allowed) external_semaphore_signal(semaphore, point);
    external_semaphore_unmap(semaphore);
    return allowed;
}

bool exporter_wait(int fd, uint64_t point, uint32_t milliseconds) {
    external_semaphore *semaphore = external_semaphore_map(fd);
    bool reached = !external_semaphore_issue_wait(semaphore, &point) &&
                   external_semaphore_wait(semaphore, point, milliseconds * UINT64_C(1000000));
    external_semaphore_unmap(semaphore);
    return reached;
}
