/* What a stand-in physical device says about itself. */
#include "standin.h"

#define SHAREABLE (VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT | VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT)

/* In the order of the ADDS_ bits. */
static const VkExtensionProperties ADDED[] = {
    {VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME, 1},
    {VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME, 1},
    {VK_EXT_IMAGE_DRM_FORMAT_MODIFIER_EXTENSION_NAME, 2},
    {VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME, 1},
    {"VK_KHR_portability_subset", 1},
};

bool is_lavapipe(VkPhysicalDevice physical) {
    VkPhysicalDeviceProperties properties;
    instance_of(physical)->GetPhysicalDeviceProperties(physical, &properties);
    return strstr(properties.deviceName, "llvmpipe");
}

Options options_of(VkPhysicalDevice physical) {
    Options options = instance_of(physical)->options;
    return options.additions && is_lavapipe(physical) ? options : (Options){0};
}

unsigned added_extension(const char *name) {
    for (size_t i = 0; i < LENGTH(ADDED); i++)
        if (!strcmp(name, ADDED[i].extensionName)) return 1u << i;
    return 0;
}

/* Presenting would hand the driver semaphores whose state only this layer has. */
bool is_hidden_extension(const Options *options, const char *name) {
    if (options->additions && (strstr(name, "swapchain") || strstr(name, "present"))) return true;
    return options->discrete && !strcmp(name, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer, uint32_t *count,
                                                   VkExtensionProperties *out) {
    Instance *instance = instance_of(physical);
    Options options = options_of(physical);
    if (!options.additions || (layer && *layer))
        return instance->EnumerateDeviceExtensionProperties(physical, layer, count, out);

    uint32_t real = 0, total = 0;
    instance->EnumerateDeviceExtensionProperties(physical, NULL, &real, NULL);
    VkExtensionProperties *all = calloc(real + LENGTH(ADDED), sizeof *all);
    instance->EnumerateDeviceExtensionProperties(physical, NULL, &real, all);
    for (uint32_t i = 0; i < real; i++)
        if (!added_extension(all[i].extensionName) && !is_hidden_extension(&options, all[i].extensionName))
            all[total++] = all[i];
    for (size_t i = 0; i < LENGTH(ADDED); i++)
        if (1u << i != ADDS_PORTABILITY || options.portability) all[total++] = ADDED[i];
    if (!out || *count > total) *count = total;
    if (out) memcpy(out, all, *count * sizeof *all);
    free(all);
    return *count < total ? VK_INCOMPLETE : VK_SUCCESS;
}

/* ---- Identity ---- */

static void rename_device(const Options *options, VkPhysicalDeviceProperties *properties) {
    if (!options->additions) return;
    strncat(properties->deviceName, options->other_gpu ? " other stand-in" : " stand-in",
            sizeof properties->deviceName - strlen(properties->deviceName) - 1);
    if (options->discrete) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    Options options = options_of(physical);
    instance_of(physical)->GetPhysicalDeviceProperties(physical, properties);
    rename_device(&options, properties);
}

static void change_uuids(uint8_t *device, uint8_t *driver) {
    memcpy(device, "other stand-in..", VK_UUID_SIZE);
    memcpy(driver, "other driver....", VK_UUID_SIZE);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *properties) {
    Options options = options_of(physical);
    instance_of(physical)->GetPhysicalDeviceProperties2(physical, properties);
    rename_device(&options, &properties->properties);
    if (!options.other_gpu) return;
    VkPhysicalDeviceIDProperties *identity = FIND(properties->pNext, PHYSICAL_DEVICE_ID_PROPERTIES);
    VkPhysicalDeviceVulkan11Properties *core = FIND(properties->pNext, PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    if (identity) change_uuids(identity->deviceUUID, identity->driverUUID);
    if (core) change_uuids(core->deviceUUID, core->driverUUID);
}

void device_uuid(VkPhysicalDevice physical, uint8_t *uuid) {
    VkPhysicalDeviceIDProperties identity = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceProperties2 properties = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &identity};
    if (instance_of(physical)->GetPhysicalDeviceProperties2) GetPhysicalDeviceProperties2(physical, &properties);
    memcpy(uuid, identity.deviceUUID, VK_UUID_SIZE);
}

/* ---- Memory types ---- */

static void split_memory(VkPhysicalDeviceMemoryProperties *memory) {
    memory->memoryHeapCount = 2;
    memory->memoryHeaps[1] = (VkMemoryHeap){memory->memoryHeaps[0].size, 0};
    memory->memoryTypeCount = 2;
    memory->memoryTypes[1] = (VkMemoryType){memory->memoryTypes[0].propertyFlags & ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 1};
    memory->memoryTypes[0] = (VkMemoryType){VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
}

static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *memory) {
    instance_of(physical)->GetPhysicalDeviceMemoryProperties(physical, memory);
    if (options_of(physical).discrete) split_memory(memory);
}

static void GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2 *memory) {
    instance_of(physical)->GetPhysicalDeviceMemoryProperties2(physical, memory);
    if (options_of(physical).discrete) split_memory(&memory->memoryProperties);
}

/* ---- External handles ---- */

/* Replaces the driver's answer for the handle types that the stand-in decides. */
static void answer_for_handle(const Options *options, VkExternalMemoryHandleTypeFlagBits type,
                              VkExternalMemoryProperties *answer) {
    if (type == OPAQUE_FD || type == DMA_BUF) {
        VkExternalMemoryFeatureFlags only = options->dedicated_only ? VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT : 0;
        *answer = (VkExternalMemoryProperties){SHAREABLE | only, type, type};
    } else if (options->discrete) {
        *answer = (VkExternalMemoryProperties){0, 0, type};
    }
}

static void GetPhysicalDeviceExternalBufferProperties(VkPhysicalDevice physical,
                                                      const VkPhysicalDeviceExternalBufferInfo *info,
                                                      VkExternalBufferProperties *properties) {
    Options options = options_of(physical);
    instance_of(physical)->GetPhysicalDeviceExternalBufferProperties(physical, info, properties);
    if (options.additions) answer_for_handle(&options, info->handleType, &properties->externalMemoryProperties);
}

static void GetPhysicalDeviceExternalSemaphoreProperties(VkPhysicalDevice physical,
                                                         const VkPhysicalDeviceExternalSemaphoreInfo *info,
                                                         VkExternalSemaphoreProperties *properties) {
    Options options = options_of(physical);
    if (!options.additions) {
        instance_of(physical)->GetPhysicalDeviceExternalSemaphoreProperties(physical, info, properties);
        return;
    }
    const VkSemaphoreTypeCreateInfo *type = FIND(info->pNext, SEMAPHORE_TYPE_CREATE_INFO);
    bool timeline = type && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE;
    bool supported = info->handleType == VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT && !(timeline && options.binary_only);
    properties->compatibleHandleTypes = properties->exportFromImportedHandleTypes = supported ? info->handleType : 0;
    properties->externalSemaphoreFeatures =
        supported ? VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT | VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT : 0;
}

static bool is_depth_or_stencil(VkFormat format) {
    return format >= VK_FORMAT_D16_UNORM && format <= VK_FORMAT_D32_SFLOAT_S8_UINT;
}

static void GetPhysicalDeviceFormatProperties2(VkPhysicalDevice physical, VkFormat format, VkFormatProperties2 *properties) {
    VkDrmFormatModifierPropertiesListEXT *list = FIND(properties->pNext, DRM_FORMAT_MODIFIER_PROPERTIES_LIST_EXT);
    VkDrmFormatModifierPropertiesList2EXT *list2 = FIND(properties->pNext, DRM_FORMAT_MODIFIER_PROPERTIES_LIST_2_EXT);
    bool room = list && (!list->pDrmFormatModifierProperties || list->drmFormatModifierCount);
    bool room2 = list2 && (!list2->pDrmFormatModifierProperties || list2->drmFormatModifierCount);
    instance_of(physical)->GetPhysicalDeviceFormatProperties2(physical, format, properties);
    if (!options_of(physical).additions) return;

    VkFormatFeatureFlags features = is_depth_or_stencil(format) ? 0 : properties->formatProperties.linearTilingFeatures;
    if (list && (list->drmFormatModifierCount = features && room) && list->pDrmFormatModifierProperties)
        list->pDrmFormatModifierProperties[0] = (VkDrmFormatModifierPropertiesEXT){LINEAR_MODIFIER, 1, features};
    if (list2 && (list2->drmFormatModifierCount = features && room2) && list2->pDrmFormatModifierProperties)
        list2->pDrmFormatModifierProperties[0] = (VkDrmFormatModifierProperties2EXT){LINEAR_MODIFIER, 1, features};
}

static VkResult GetPhysicalDeviceImageFormatProperties2(VkPhysicalDevice physical,
                                                        const VkPhysicalDeviceImageFormatInfo2 *info,
                                                        VkImageFormatProperties2 *properties) {
    Instance *instance = instance_of(physical);
    Options options = options_of(physical);
    if (!options.additions) return instance->GetPhysicalDeviceImageFormatProperties2(physical, info, properties);

    const VkPhysicalDeviceExternalImageFormatInfo *external = FIND(info->pNext, PHYSICAL_DEVICE_EXTERNAL_IMAGE_FORMAT_INFO);
    const VkPhysicalDeviceImageDrmFormatModifierInfoEXT *modifier =
        FIND(info->pNext, PHYSICAL_DEVICE_IMAGE_DRM_FORMAT_MODIFIER_INFO_EXT);
    VkExternalMemoryHandleTypeFlagBits type = external ? external->handleType : 0;
    VkPhysicalDeviceImageFormatInfo2 below = *info;
    if (info->tiling == VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT) {
        if (!modifier || modifier->drmFormatModifier != LINEAR_MODIFIER || info->type != VK_IMAGE_TYPE_2D ||
            is_depth_or_stencil(info->format))
            return VK_ERROR_FORMAT_NOT_SUPPORTED;
        below.tiling = VK_IMAGE_TILING_LINEAR;
    }
    if (type == DMA_BUF && below.tiling != VK_IMAGE_TILING_LINEAR) return VK_ERROR_FORMAT_NOT_SUPPORTED;
    if (type == HOST_POINTER && options.discrete) return VK_ERROR_FORMAT_NOT_SUPPORTED;
    if (type == DMA_BUF || modifier) below.pNext = NULL;

    VkResult result = instance->GetPhysicalDeviceImageFormatProperties2(physical, &below, properties);
    VkExternalImageFormatProperties *answer = FIND(properties->pNext, EXTERNAL_IMAGE_FORMAT_PROPERTIES);
    if (result == VK_SUCCESS && answer && type) answer_for_handle(&options, type, &answer->externalMemoryProperties);
    return result;
}

const Hook physical_hooks[] = {
    HOOK(EnumerateDeviceExtensionProperties),
    HOOK(GetPhysicalDeviceProperties),
    HOOK(GetPhysicalDeviceProperties2),
    HOOK(GetPhysicalDeviceMemoryProperties),
    HOOK(GetPhysicalDeviceMemoryProperties2),
    HOOK(GetPhysicalDeviceExternalBufferProperties),
    HOOK(GetPhysicalDeviceExternalSemaphoreProperties),
    HOOK(GetPhysicalDeviceFormatProperties2),
    HOOK(GetPhysicalDeviceImageFormatProperties2),
    {0},
};
