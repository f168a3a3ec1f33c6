#include "application.h"

#include <stdlib.h>
#include <string.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define TRY(call) if ((result = (call)) != VK_SUCCESS) goto failed
#define CHAIN(head, link) ((link).pNext = (void *)(head), (head) = &(link))
#define CALL_EXTENSION(handles, name, ...)                                                   \
    (vkGetDeviceProcAddr((handles)->device, #name)                                           \
         ? ((PFN_##name)vkGetDeviceProcAddr((handles)->device, #name))((handles)->device, __VA_ARGS__) \
         : VK_ERROR_EXTENSION_NOT_PRESENT)

/* ---- The device ---- */

static VkPhysicalDevice find_device(VkInstance instance, const char *wanted) {
    VkPhysicalDevice devices[16];
    uint32_t count = 16;
    if (vkEnumeratePhysicalDevices(instance, &count, devices) < 0) return NULL;
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(devices[i], &properties);
        if (strstr(properties.deviceName, wanted)) return devices[i];
    }
    return NULL;
}

VkResult app_open(uint32_t api_version, const char *wanted, const char *extensions, const char *features, Handles *out) {
    VkResult result;
    *out = (Handles){0};
    char text[strlen(extensions) + 1], *words = strcpy(text, extensions);
    const char *names[64];
    uint32_t count = 0;
    for (char *name; count < 64 && (name = strtok_r(words, " ", &words));) names[count++] = name;

    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .pApplicationName = "foreign", .apiVersion = api_version};
    TRY(vkCreateInstance(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application}, NULL,
                         &out->instance));
    TRY((out->physical_device = find_device(out->instance, wanted)) ? VK_SUCCESS : VK_ERROR_INCOMPATIBLE_DRIVER);

    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = count, .ppEnabledExtensionNames = names};
    VkPhysicalDeviceTimelineSemaphoreFeatures timeline = {TYPE(PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES),
                                                          .timelineSemaphore = VK_TRUE};
    VkPhysicalDeviceSynchronization2Features sync2 = {TYPE(PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES),
                                                      .synchronization2 = VK_TRUE};
    VkPhysicalDeviceBufferDeviceAddressFeatures address = {TYPE(PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES),
                                                           .bufferDeviceAddress = VK_TRUE};
    if (strstr(features, "timelineSemaphore")) CHAIN(info.pNext, timeline);
    if (strstr(features, "synchronization2")) CHAIN(info.pNext, sync2);
    if (strstr(features, "bufferDeviceAddress")) CHAIN(info.pNext, address);
    TRY(vkCreateDevice(out->physical_device, &info, NULL, &out->device));
    vkGetDeviceQueue(out->device, 0, 0, &out->queue);
    return VK_SUCCESS;
failed:
    if (out->instance) vkDestroyInstance(out->instance, NULL);
    return result;
}

void app_close(const Handles *handles) {
    vkDestroyDevice(handles->device, NULL);
    vkDestroyInstance(handles->instance, NULL);
}

/* ---- Buffers and images ---- */

static int first_memory_type(const Handles *handles, uint32_t allowed, bool host_visible) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(handles->physical_device, &memory);
    VkFlags needed = host_visible ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0;
    for (uint32_t i = 0; i < memory.memoryTypeCount; i++)
        if (allowed >> i & 1 && (memory.memoryTypes[i].propertyFlags & needed) == needed) return (int)i;
    return -1;
}

static VkResult create_buffer(const Handles *handles, const Recipe *recipe, Created *out, VkMemoryRequirements *needs) {
    VkFlags common = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                     VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT;
    out->usage = recipe->usage ? recipe->usage : common;
    VkExternalMemoryBufferCreateInfo external = {TYPE(EXTERNAL_MEMORY_BUFFER_CREATE_INFO), .handleTypes = recipe->handle_type};
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = recipe->nbytes, .usage = out->usage};
    if (recipe->handle_type) CHAIN(info.pNext, external);
    VkBuffer buffer;
    VkResult result = vkCreateBuffer(handles->device, &info, NULL, &buffer);
    if (result == VK_SUCCESS) vkGetBufferMemoryRequirements(handles->device, out->buffer = buffer, needs);
    return result;
}

static VkImageUsageFlags supported_usage(const Handles *handles, const Recipe *recipe) {
    VkFormatProperties format;
    vkGetPhysicalDeviceFormatProperties(handles->physical_device, recipe->format, &format);
    VkFlags can = recipe->tiling == VK_IMAGE_TILING_OPTIMAL ? format.optimalTilingFeatures : format.linearTilingFeatures;
    return VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
           (can & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT ? VK_IMAGE_USAGE_SAMPLED_BIT : 0) |
           (can & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT ? VK_IMAGE_USAGE_STORAGE_BIT : 0) |
           (can & VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BIT ? VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT : 0);
}

static VkResult create_image(const Handles *handles, const Recipe *recipe, Created *out, VkMemoryRequirements *needs) {
    bool drm = recipe->tiling == VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT;
    out->usage = recipe->usage ? recipe->usage : supported_usage(handles, recipe);
    VkExternalMemoryImageCreateInfo external = {TYPE(EXTERNAL_MEMORY_IMAGE_CREATE_INFO), .handleTypes = recipe->handle_type};
    VkImageDrmFormatModifierListCreateInfoEXT any_linear = {TYPE(IMAGE_DRM_FORMAT_MODIFIER_LIST_CREATE_INFO_EXT),
                                                            .drmFormatModifierCount = 1, .pDrmFormatModifiers = &(uint64_t){0}};
    VkImageDrmFormatModifierExplicitCreateInfoEXT this_linear = {
        TYPE(IMAGE_DRM_FORMAT_MODIFIER_EXPLICIT_CREATE_INFO_EXT), .drmFormatModifierPlaneCount = 1,
        .pPlaneLayouts = &(VkSubresourceLayout){.offset = recipe->offset, .rowPitch = recipe->row_pitch}};
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO), .imageType = recipe->depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
                              .format = recipe->format, .extent = {recipe->width, recipe->height, recipe->depth},
                              .mipLevels = 1, .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT,
                              .tiling = recipe->tiling, .usage = out->usage};
    if (recipe->handle_type) CHAIN(info.pNext, external);
    if (drm && recipe->row_pitch) CHAIN(info.pNext, this_linear);
    if (drm && !recipe->row_pitch) CHAIN(info.pNext, any_linear);
    VkImage image;
    VkResult result = vkCreateImage(handles->device, &info, NULL, &image);
    if (result != VK_SUCCESS) return result;

    vkGetImageMemoryRequirements(handles->device, out->image = image, needs);
    if (recipe->tiling == VK_IMAGE_TILING_OPTIMAL) return result;
    VkImageSubresource plane = {drm ? VK_IMAGE_ASPECT_MEMORY_PLANE_0_BIT_EXT : VK_IMAGE_ASPECT_COLOR_BIT, 0, 0};
    VkSubresourceLayout layout;
    vkGetImageSubresourceLayout(handles->device, image, &plane, &layout);
    out->row_pitch = layout.rowPitch;
    return result;
}

VkResult app_create(const Handles *handles, const Recipe *recipe, Created *out) {
    VkResult result;
    VkMemoryRequirements needs;
    *out = (Created){.offset = recipe->offset};
    TRY((recipe->width ? create_image : create_buffer)(handles, recipe, out, &needs));

    uint64_t bind_offset = recipe->row_pitch ? 0 : recipe->offset; /* An explicit layout has the offset in it. */
    int type = recipe->memory_type >= 0 ? recipe->memory_type
                                        : first_memory_type(handles, needs.memoryTypeBits, recipe->host_visible);
    TRY(type < 0 ? VK_ERROR_FEATURE_NOT_PRESENT : VK_SUCCESS);
    out->memory_type = (uint32_t)type;
    out->allocation_size = recipe->allocation_size ? recipe->allocation_size : bind_offset + needs.size;
    VkExportMemoryAllocateInfo export = {TYPE(EXPORT_MEMORY_ALLOCATE_INFO), .handleTypes = recipe->handle_type};
    VkImportMemoryFdInfoKHR import = {TYPE(IMPORT_MEMORY_FD_INFO_KHR), .handleType = recipe->handle_type, .fd = recipe->fd};
    VkMemoryDedicatedAllocateInfo dedicated = {TYPE(MEMORY_DEDICATED_ALLOCATE_INFO), .image = out->image, .buffer = out->buffer};
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), .allocationSize = out->allocation_size,
                                 .memoryTypeIndex = out->memory_type};
    if (recipe->fd >= 0) CHAIN(info.pNext, import);
    if (recipe->fd < 0 && recipe->handle_type) CHAIN(info.pNext, export);
    if (recipe->dedicated) CHAIN(info.pNext, dedicated);
    VkDeviceMemory memory;
    TRY(vkAllocateMemory(handles->device, &info, NULL, &memory));
    out->memory = memory;
    out->fd_taken = recipe->fd >= 0;
    TRY(out->image ? vkBindImageMemory(handles->device, out->image, memory, bind_offset)
                   : vkBindBufferMemory(handles->device, out->buffer, memory, bind_offset));
    if (recipe->host_visible) TRY(vkMapMemory(handles->device, memory, 0, VK_WHOLE_SIZE, 0, &out->mapped));
    return VK_SUCCESS;
failed:
    app_destroy(handles, out);
    return result;
}

void app_destroy(const Handles *handles, const Created *created) {
    vkDestroyBuffer(handles->device, created->buffer, NULL);
    vkDestroyImage(handles->device, created->image, NULL);
    vkFreeMemory(handles->device, created->memory, NULL);
}

VkResult app_export(const Handles *handles, VkDeviceMemory memory, uint32_t handle_type, int *fd) {
    VkMemoryGetFdInfoKHR info = {TYPE(MEMORY_GET_FD_INFO_KHR), .memory = memory, .handleType = handle_type};
    return CALL_EXTENSION(handles, vkGetMemoryFdKHR, &info, fd);
}

/* ---- Semaphores ---- */

VkResult app_create_semaphore(const Handles *handles, bool timeline, uint64_t initial, bool exportable, VkSemaphore *out) {
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE,
                                      .initialValue = initial};
    VkExportSemaphoreCreateInfo export = {TYPE(EXPORT_SEMAPHORE_CREATE_INFO),
                                          .handleTypes = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkSemaphoreCreateInfo info = {TYPE(SEMAPHORE_CREATE_INFO)};
    if (timeline) CHAIN(info.pNext, type);
    if (exportable) CHAIN(info.pNext, export);
    return vkCreateSemaphore(handles->device, &info, NULL, out);
}

VkResult app_import_semaphore(const Handles *handles, VkSemaphore semaphore, int fd) {
    VkImportSemaphoreFdInfoKHR info = {TYPE(IMPORT_SEMAPHORE_FD_INFO_KHR), .semaphore = semaphore,
                                       .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT, .fd = fd};
    return CALL_EXTENSION(handles, vkImportSemaphoreFdKHR, &info);
}

VkResult app_export_semaphore(const Handles *handles, VkSemaphore semaphore, int *fd) {
    VkSemaphoreGetFdInfoKHR info = {TYPE(SEMAPHORE_GET_FD_INFO_KHR), .semaphore = semaphore,
                                    .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
    return CALL_EXTENSION(handles, vkGetSemaphoreFdKHR, &info, fd);
}

/* ---- Transfers ---- */

struct Job {
    Handles handles;
    Created staging;
    uint64_t nbytes;
    VkCommandPool pool;
    VkFence fence;
};

static VkImageAspectFlags aspect(const Transfer *transfer) {
    return transfer->holds_depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
}

static void barrier(VkCommandBuffer commands, const Transfer *transfer, uint32_t from, uint32_t to, VkImageLayout before,
                    VkImageLayout after) {
    VkAccessFlags writes = VK_ACCESS_MEMORY_WRITE_BIT, all = VK_ACCESS_MEMORY_READ_BIT | writes;
    VkBufferMemoryBarrier buffer = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER, NULL, writes, all, from, to, transfer->buffer,
                                    0, VK_WHOLE_SIZE};
    VkImageMemoryBarrier image = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, NULL, writes, all, before, after, from, to,
                                  transfer->image, {aspect(transfer), 0, 1, 0, 1}};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL,
                         !!transfer->buffer, &buffer, !!transfer->image, &image);
}

static void copy(VkCommandBuffer commands, const Transfer *transfer, VkBuffer staging) {
    VkBufferImageCopy texels = {.imageSubresource = {aspect(transfer), 0, 0, 1},
                                .imageExtent = {transfer->width, transfer->height, transfer->depth}};
    bool in = transfer->direction == COPY_IN;
    if (transfer->image && in)
        vkCmdCopyBufferToImage(commands, staging, transfer->image, VK_IMAGE_LAYOUT_GENERAL, 1, &texels);
    else if (transfer->image)
        vkCmdCopyImageToBuffer(commands, transfer->image, VK_IMAGE_LAYOUT_GENERAL, staging, 1, &texels);
    else if (in)
        vkCmdCopyBuffer(commands, staging, transfer->buffer, 1, &(VkBufferCopy){0, transfer->offset, transfer->nbytes});
    else
        vkCmdCopyBuffer(commands, transfer->buffer, staging, 1, &(VkBufferCopy){transfer->offset, 0, transfer->nbytes});
}

/* A plain fill ends with no barrier, so that whoever uses the resource next must supply it. */
static void record(VkCommandBuffer commands, uint32_t family, const Transfer *transfer, VkBuffer staging) {
    const uint32_t same = VK_QUEUE_FAMILY_IGNORED;
    const VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL, before = transfer->layout_before, after = transfer->layout_after;
    for (uint32_t i = 0; i < transfer->ballast_fills; i++) {
        barrier(commands, &(Transfer){.buffer = transfer->ballast}, same, same, general, general);
        vkCmdFillBuffer(commands, transfer->ballast, 0, VK_WHOLE_SIZE, i);
    }
    if (!transfer->buffer && !transfer->image) return;
    if (transfer->acquire_from != same) barrier(commands, transfer, transfer->acquire_from, family, before, before);
    if (transfer->barrier || before != general) barrier(commands, transfer, same, same, before, general);
    for (uint32_t i = 0; transfer->direction != COPY_NOTHING && i <= transfer->repeats; i++) copy(commands, transfer, staging);
    if (after != general) barrier(commands, transfer, same, same, general, after);
    if (transfer->release_to != same) barrier(commands, transfer, family, transfer->release_to, after, after);
    if (transfer->direction != COPY_OUT) return;
    VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, NULL, 0, NULL);
}

static void free_job(Job *job) {
    vkDestroyFence(job->handles.device, job->fence, NULL);
    vkDestroyCommandPool(job->handles.device, job->pool, NULL);
    app_destroy(&job->handles, &job->staging);
    free(job);
}

VkResult app_submit(const Handles *handles, const Transfer *transfer, const void *data, Job **out) {
    VkResult result;
    Job *job = calloc(1, sizeof *job);
    job->handles = *handles;
    if (transfer->direction != COPY_NOTHING) {
        Created staging;
        TRY(app_create(handles, &(Recipe){.nbytes = transfer->nbytes, .memory_type = -1, .fd = -1, .host_visible = true},
                       &staging));
        job->staging = staging;
        if (transfer->direction == COPY_IN) memcpy(staging.mapped, data, transfer->nbytes);
        if (transfer->direction == COPY_OUT) job->nbytes = transfer->nbytes;
    }
    VkCommandPoolCreateInfo pool = {TYPE(COMMAND_POOL_CREATE_INFO), .queueFamilyIndex = handles->queue_family};
    TRY(vkCreateCommandPool(handles->device, &pool, NULL, &job->pool));
    TRY(vkCreateFence(handles->device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &job->fence));
    VkCommandBufferAllocateInfo one = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = job->pool, .commandBufferCount = 1};
    VkCommandBuffer commands;
    TRY(vkAllocateCommandBuffers(handles->device, &one, &commands));
    TRY(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)}));
    record(commands, handles->queue_family, transfer, job->staging.buffer);
    TRY(vkEndCommandBuffer(commands));

    VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL, !!transfer->wait,
                                            &transfer->wait_value, !!transfer->signal, &transfer->signal_value};
    VkSubmitInfo submit = {TYPE(SUBMIT_INFO), .waitSemaphoreCount = !!transfer->wait, .pWaitSemaphores = &transfer->wait,
                           .pWaitDstStageMask = &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT},
                           .commandBufferCount = 1, .pCommandBuffers = &commands,
                           .signalSemaphoreCount = !!transfer->signal, .pSignalSemaphores = &transfer->signal};
    if (transfer->wait_value || transfer->signal_value) CHAIN(submit.pNext, values);
    TRY(vkQueueSubmit(handles->queue, 1, &submit, job->fence));
    *out = job;
    return VK_SUCCESS;
failed:
    free_job(job);
    return result;
}

VkResult app_finish(Job *job, uint64_t timeout_ns, void *data) {
    VkResult result = vkWaitForFences(job->handles.device, 1, &job->fence, VK_TRUE, timeout_ns);
    if (result == VK_TIMEOUT) return result;
    if (result == VK_SUCCESS && job->nbytes) memcpy(data, job->staging.mapped, job->nbytes);
    free_job(job);
    return result;
}

/* ---- Timelines on the host ---- */

VkResult app_signal(const Handles *handles, VkSemaphore semaphore, uint64_t value) {
    return vkSignalSemaphore(handles->device,
                             &(VkSemaphoreSignalInfo){TYPE(SEMAPHORE_SIGNAL_INFO), .semaphore = semaphore, .value = value});
}

VkResult app_wait(const Handles *handles, VkSemaphore semaphore, uint64_t value, uint64_t timeout_ns) {
    VkSemaphoreWaitInfo info = {TYPE(SEMAPHORE_WAIT_INFO), .semaphoreCount = 1, .pSemaphores = &semaphore, .pValues = &value};
    return vkWaitSemaphores(handles->device, &info, timeout_ns);
}

VkResult app_value(const Handles *handles, VkSemaphore semaphore, uint64_t *value) {
    return vkGetSemaphoreCounterValue(handles->device, semaphore, value);
}

void app_destroy_semaphore(const Handles *handles, VkSemaphore semaphore) {
    vkDestroySemaphore(handles->device, semaphore, NULL);
}

/* ---- What the device is ---- */

void app_describe(const Handles *handles, Description *out) {
    VkPhysicalDeviceIDProperties identity = {TYPE(PHYSICAL_DEVICE_ID_PROPERTIES)};
    VkPhysicalDeviceProperties2 properties = {TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &identity};
    vkGetPhysicalDeviceProperties2(handles->physical_device, &properties);
    memcpy(out->name, properties.properties.deviceName, sizeof out->name);
    memcpy(out->device_uuid, identity.deviceUUID, VK_UUID_SIZE);
    memcpy(out->driver_uuid, identity.driverUUID, VK_UUID_SIZE);
}
