/* Adds VK_KHR_external_memory_win32 and VK_KHR_external_semaphore_win32 to Wine's Vulkan.
 * Shared memory is imported host memory, and the host does a shared semaphore's waiting. */
#define VK_USE_PLATFORM_WIN32_KHR
#include "gpu.h"

#include <vulkan/vulkan.h>

#define BAD_HANDLE VK_ERROR_INVALID_EXTERNAL_HANDLE
#define HOST VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define OPAQUE_TYPES (VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT | VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT)
#define SEMAPHORE_NT VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_BIT
#define SEMAPHORE_KMT VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT

static const char *added[] = {VK_KHR_EXTERNAL_MEMORY_WIN32_EXTENSION_NAME, VK_KHR_EXTERNAL_SEMAPHORE_WIN32_EXTENSION_NAME};

/* Memory or a semaphore. `exportable` has the handle types that have not been had yet. */
typedef struct { void *handle; Payload *payload; unsigned exportable; PayloadKind kind; } Shared;
static Shared shared[256];
/* The shared image that was made last, which is the next to get memory. */
static struct { VkImage handle; VkImageCreateInfo info; unsigned types; } image;

static Shared *find(void *handle) {
    for (int i = 0; i < ARRAYSIZE(shared); i++)
        if (shared[i].handle == handle) return &shared[i];
    return NULL;
}

static void forget(void *handle) {
    if (handle && find(handle)) find(handle)->handle = NULL, live_objects--;
}

static void *linked(const void *chain, VkStructureType type) {
    const VkBaseInStructure *link = chain;
    while (link && link->sType != type) link = link->pNext;
    return (void *)link;
}
#define LINKED(info, type) linked((info)->pNext, VK_STRUCTURE_TYPE_##type)

static PayloadKind memory_kind(unsigned type) {
    return type == VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT ? OPAQUE_NT : type == VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT ? OPAQUE_KMT
           : type == VK_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP_BIT ? HEAP : type == VK_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE_BIT ? RESOURCE : 0;
}

/* ---- The physical device ---- */

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer, uint32_t *count, VkExtensionProperties *out) {
    if (out) *count -= ARRAYSIZE(added);
    VkResult result = vkEnumerateDeviceExtensionProperties(physical, layer, count, out);
    for (int i = 0; i < ARRAYSIZE(added); i++, ++*count)
        if (out) strcpy(out[*count].extensionName, added[i]);
    return result;
}

/* Reports go by the name. */
static void GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *out) {
    vkGetPhysicalDeviceProperties(physical, out);
    strcat(out->deviceName, " stand-in");
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *out) {
    vkGetPhysicalDeviceProperties2(physical, out);
    GetPhysicalDeviceProperties(physical, &out->properties);
    VkPhysicalDeviceIDProperties *id = LINKED(out, PHYSICAL_DEVICE_ID_PROPERTIES);
    if (!id) return;
    memcpy(id->deviceUUID, GPU_UUID, 16), memcpy(id->driverUUID, GPU_UUID, 16), memcpy(id->deviceLUID, GPU_LUID, 8);
    id->deviceLUIDValid = VK_TRUE;
}

static VkExternalMemoryProperties sharing_of(unsigned type) {
    PayloadKind kind = memory_kind(type);
    unsigned features = VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT | (type & OPAQUE_TYPES ? VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT : 0) |
                        (kind == RESOURCE ? VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT : 0);
    return (VkExternalMemoryProperties){kind ? features : 0, 0, type & OPAQUE_TYPES ? OPAQUE_TYPES : type};
}

static void GetPhysicalDeviceExternalBufferProperties(VkPhysicalDevice physical, const VkPhysicalDeviceExternalBufferInfo *info, VkExternalBufferProperties *out) {
    out->externalMemoryProperties = sharing_of(info->handleType);
}

static VkResult GetPhysicalDeviceImageFormatProperties2(VkPhysicalDevice physical, const VkPhysicalDeviceImageFormatInfo2 *info, VkImageFormatProperties2 *out) {
    VkPhysicalDeviceExternalImageFormatInfo *external = LINKED(info, PHYSICAL_DEVICE_EXTERNAL_IMAGE_FORMAT_INFO);
    VkPhysicalDeviceImageFormatInfo2 real = *info;
    real.pNext = NULL;
    VkResult result = vkGetPhysicalDeviceImageFormatProperties2(physical, &real, out);
    VkExternalImageFormatProperties *sharing = LINKED(out, EXTERNAL_IMAGE_FORMAT_PROPERTIES);
    if (external && sharing) sharing->externalMemoryProperties = sharing_of(external->handleType);
    return result;
}

static void GetPhysicalDeviceExternalSemaphoreProperties(VkPhysicalDevice physical, const VkPhysicalDeviceExternalSemaphoreInfo *info, VkExternalSemaphoreProperties *out) {
    out->externalSemaphoreFeatures =
        info->handleType == VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE_BIT ? VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT
        : info->handleType & (SEMAPHORE_NT | SEMAPHORE_KMT) ? VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT | VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT : 0;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info, void *allocator, VkDevice *out) {
    VkDeviceCreateInfo real = *info;
    real.enabledExtensionCount = 1, real.ppEnabledExtensionNames = (const char *[]){VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME};
    return vkCreateDevice(physical, &real, allocator, out);
}

/* ---- Memory ---- */

static VkResult CreateBuffer(VkDevice device, const VkBufferCreateInfo *info, void *allocator, VkBuffer *out) {
    VkBufferCreateInfo real = *info;
    VkExternalMemoryBufferCreateInfo host = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, HOST};
    if (real.pNext) real.pNext = &host;
    return vkCreateBuffer(device, &real, allocator, out);
}

static VkResult CreateImage(VkDevice device, const VkImageCreateInfo *info, void *allocator, VkImage *out) {
    VkExternalMemoryImageCreateInfo *external = LINKED(info, EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    if (!external) return vkCreateImage(device, info, allocator, out);
    REQUIRE(info->initialLayout == VK_IMAGE_LAYOUT_UNDEFINED, VK_ERROR_FORMAT_NOT_SUPPORTED);
    image.info = *info, image.info.pNext = NULL, image.types = external->handleTypes;
    VkImageCreateInfo real = image.info;
    real.pNext = &(VkExternalMemoryImageCreateInfo){external->sType, NULL, HOST};
    VkResult result = vkCreateImage(device, &real, allocator, out);
    return image.handle = *out, result;
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info, void *allocator, VkDeviceMemory *out) {
    VkExportMemoryAllocateInfo *export = LINKED(info, EXPORT_MEMORY_ALLOCATE_INFO);
    VkImportMemoryWin32HandleInfoKHR *import = LINKED(info, IMPORT_MEMORY_WIN32_HANDLE_INFO_KHR);
    VkMemoryDedicatedAllocateInfo *owner = LINKED(info, MEMORY_DEDICATED_ALLOCATE_INFO);
    bool dedicated = owner, of_image = owner && owner->image;
    if (!export && !import) return vkAllocateMemory(device, info, allocator, out);
    REQUIRE(!export || !(export->handleTypes & ~OPAQUE_TYPES), BAD_HANDLE);
    Payload *payload = export ? new_payload((info->allocationSize + 4095) / 4096 * 4096, true) : open_payload(import->handle, memory_kind(import->handleType));
    VkExtent3D extent = of_image ? image.info.extent : (VkExtent3D){0};
    REQUIRE(!of_image || (owner->image == image.handle && !((export ? export->handleTypes : import->handleType) & ~image.types)), BAD_HANDLE);
    if (export) {
        payload->size = info->allocationSize, payload->dedicated = dedicated;
        if (of_image)
            payload->image = (external_image){image.info.format, image.info.tiling, extent.width, extent.height, extent.depth,
                                              image.info.mipLevels, image.info.arrayLayers, image.info.usage};
    }
    REQUIRE(payload && payload->dedicated == dedicated, BAD_HANDLE);
    REQUIRE(!dedicated || (payload->image.width == extent.width && payload->image.height == extent.height), BAD_HANDLE);
    REQUIRE(!of_image || (payload->image.format == image.info.format && payload->image.tiling == image.info.tiling), BAD_HANDLE);
    REQUIRE(info->allocationSize == payload->size || memory_kind(import->handleType) == RESOURCE, BAD_HANDLE);
    VkImportMemoryHostPointerInfoEXT host = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL, HOST, payload->bytes};
    VkMemoryAllocateInfo real = {info->sType, &host, (payload->size + 4095) / 4096 * 4096, info->memoryTypeIndex};
    VkResult result = vkAllocateMemory(device, &real, allocator, out);
    if (!result) *find(NULL) = (Shared){*out, payload, export ? export->handleTypes : 0}, live_objects++;
    return result;
}

static void FreeMemory(VkDevice device, VkDeviceMemory memory, void *allocator) { forget(memory), vkFreeMemory(device, memory, allocator); }

static VkResult GetMemoryWin32HandleKHR(VkDevice device, const VkMemoryGetWin32HandleInfoKHR *info, HANDLE *out) {
    Shared *memory = find(info->memory);
    REQUIRE(memory && memory->exportable & info->handleType, BAD_HANDLE);
    memory->exportable &= ~(info->handleType & VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT);
    return *out = export_payload(memory->payload, memory_kind(info->handleType)), VK_SUCCESS;
}

static VkResult GetMemoryWin32HandlePropertiesKHR(VkDevice device, unsigned type, HANDLE handle, VkMemoryWin32HandlePropertiesKHR *out) {
    REQUIRE(!(type & OPAQUE_TYPES) && open_payload(handle, memory_kind(type)), BAD_HANDLE);
    return out->memoryTypeBits = 1, VK_SUCCESS;
}

/* ---- Semaphores ---- */

static VkResult CreateSemaphore_(VkDevice device, const VkSemaphoreCreateInfo *info, void *allocator, VkSemaphore *out) {
    VkExportSemaphoreCreateInfo *export = LINKED(info, EXPORT_SEMAPHORE_CREATE_INFO);
    Shared *made = find(NULL);
    bool binary = !LINKED(info, SEMAPHORE_TYPE_CREATE_INFO);
    *made = (Shared){malloc(1), new_semaphore(binary, 0), export ? export->handleTypes : 0, binary ? BINARY : TIMELINE};
    return live_objects++, *out = made->handle, VK_SUCCESS;
}

static void DestroySemaphore(VkDevice device, VkSemaphore semaphore, void *allocator) { forget(semaphore); }

static PayloadKind opaque_kind(Shared *semaphore, unsigned type) {
    return type == SEMAPHORE_NT ? semaphore->kind : type == SEMAPHORE_KMT && semaphore->kind == BINARY ? KMT_BINARY : 0;
}

static VkResult GetSemaphoreWin32HandleKHR(VkDevice device, const VkSemaphoreGetWin32HandleInfoKHR *info, HANDLE *out) {
    Shared *semaphore = find(info->semaphore);
    PayloadKind kind = opaque_kind(semaphore, info->handleType);
    REQUIRE(semaphore->exportable == info->handleType && kind, BAD_HANDLE);
    if (kind == KMT_BINARY) count_call("ExportKmtSemaphore");
    return semaphore->exportable = 0, *out = export_payload(semaphore->payload, kind), VK_SUCCESS;
}

static VkResult ImportSemaphoreWin32HandleKHR(VkDevice device, const VkImportSemaphoreWin32HandleInfoKHR *info) {
    Shared *semaphore = find(info->semaphore);
    bool fence = info->handleType == VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE_BIT;
    REQUIRE(!fence || semaphore->kind == TIMELINE, BAD_HANDLE);
    REQUIRE((semaphore->payload = open_payload(info->handle, fence ? FENCE : opaque_kind(semaphore, info->handleType))), BAD_HANDLE);
    return VK_SUCCESS;
}

static VkResult WaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    return reach(find(*info->pSemaphores)->payload, *info->pValues) ? VK_SUCCESS : VK_TIMEOUT;
}

static VkResult SignalSemaphore(VkDevice device, const VkSemaphoreSignalInfo *info) {
    return signal_now(find(info->semaphore)->payload, info->value), VK_SUCCESS;
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence) {
    COUNTED;
    if (!count) return vkQueueSubmit(queue, count, info, fence);
    VkTimelineSemaphoreSubmitInfo *values = LINKED(info, TIMELINE_SEMAPHORE_SUBMIT_INFO);
    Shared *wait = info->waitSemaphoreCount ? find(*info->pWaitSemaphores) : NULL;
    Shared *signal = info->signalSemaphoreCount ? find(*info->pSignalSemaphores) : NULL;
    REQUIRE(!wait || reach(wait->payload, wait->kind == BINARY ? binary_turn(wait->payload, false) : *values->pWaitSemaphoreValues), VK_ERROR_DEVICE_LOST);
    VkSubmitInfo real = {info->sType, .commandBufferCount = info->commandBufferCount, .pCommandBuffers = info->pCommandBuffers};
    VkResult result = vkQueueSubmit(queue, 1, &real, fence);
    if (signal) {
        vkQueueWaitIdle(queue);
        signal_now(signal->payload, signal->kind == BINARY ? binary_turn(signal->payload, true) : *values->pSignalSemaphoreValues);
    }
    return result;
}

#define OWN(function) if (!strcmp(name, "vk" #function)) return function

static void *GetDeviceProcAddr(VkDevice device, const char *name) {
    OWN(CreateBuffer); OWN(CreateImage); OWN(AllocateMemory); OWN(FreeMemory); OWN(GetMemoryWin32HandleKHR); OWN(GetMemoryWin32HandlePropertiesKHR);
    OWN(DestroySemaphore); OWN(GetSemaphoreWin32HandleKHR); OWN(ImportSemaphoreWin32HandleKHR);
    OWN(WaitSemaphores); OWN(SignalSemaphore); OWN(QueueSubmit);
    /* windows.h has a macro of this name. */
    return strcmp(name, "vkCreateSemaphore") ? (void *)vkGetDeviceProcAddr(device, name) : CreateSemaphore_;
}

void *hook_vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    OWN(EnumerateDeviceExtensionProperties); OWN(GetPhysicalDeviceProperties2); OWN(GetPhysicalDeviceExternalBufferProperties);
    OWN(GetPhysicalDeviceImageFormatProperties2); OWN(GetPhysicalDeviceExternalSemaphoreProperties); OWN(CreateDevice);
    OWN(GetPhysicalDeviceProperties); OWN(GetDeviceProcAddr);
    return vkGetInstanceProcAddr(instance, name);
}
