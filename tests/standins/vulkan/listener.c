/* A second layer, above the Khronos one. It turns synchronisation validation on and gives every
 * instance a messenger, whatever the application asked for. Submissions are counted and made to fail
 * here, because the Khronos layer takes a failed one for pending. */
#include "standin.h"

typedef struct {
    Object object;
    VkInstance instance;
    PFN_vkGetInstanceProcAddr find;
    VkDebugUtilsMessengerEXT messenger;
} Listener;

#define BELOW(find, instance, name) ((PFN_##name)(find)(instance, #name))

VkBool32 on_validation_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT types,
                               const VkDebugUtilsMessengerCallbackDataEXT *data, void *user) {
    /* Old versions advise against every copy in the GENERAL layout, which is valid and which sharing uses. */
    bool advice = types == VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT && strstr(data->pMessage, "instead of GENERAL");
    /* New ones compare a finished signal with a value that another party reached later. A stand-in device
     * checks that rule itself, at the right moment. */
    bool late = user && strstr(data->pMessage, "which is smaller than the current value");
    /* They also know an export by its descriptor's number, even once that is closed and reused. The layer
     * below compares each import with the export that it really is. */
    bool stale = strstr(data->pMessage, "<VkImportMemoryFdInfoKHR>.fd (") || strstr(data->pMessage, ") was exported as");
    if (!advice && !late && !stale) validation_message(data->pMessageIdName, data->pMessage);
    return VK_FALSE;
}

/* The messenger that covers creating and destroying the instance hears the loader and drivers too. */
static VkBool32 on_instance_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                    VkDebugUtilsMessageTypeFlagsEXT types,
                                    const VkDebugUtilsMessengerCallbackDataEXT *data, void *user) {
    if (types & VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT) validation_message(data->pMessageIdName, data->pMessage);
    return VK_FALSE;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                               VkInstance *instance) {
    PFN_vkGetInstanceProcAddr find = take_instance_link(info)->pfnNextGetInstanceProcAddr;

    const char *extensions[info->enabledExtensionCount + 2];
    uint32_t count = 0;
    extensions[count++] = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    extensions[count++] = VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++) {
        const char *name = info->ppEnabledExtensionNames[i];
        if (strcmp(name, extensions[0]) && strcmp(name, extensions[1])) extensions[count++] = name;
    }
    VkDebugUtilsMessengerCreateInfoEXT messenger = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .pNext = info->pNext,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = on_instance_message};
    VkValidationFeatureEnableEXT synchronisation = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
    VkValidationFeaturesEXT features = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                        .pNext = &messenger,
                                        .enabledValidationFeatureCount = 1,
                                        .pEnabledValidationFeatures = &synchronisation};
    VkInstanceCreateInfo below = *info;
    below.pNext = FIND(info->pNext, VALIDATION_FEATURES_EXT) ? features.pNext : &features;
    below.enabledExtensionCount = count;
    below.ppEnabledExtensionNames = extensions;
    VkResult result = BELOW(find, NULL, vkCreateInstance)(&below, allocator, instance);
    if (result != VK_SUCCESS) return result;

    Listener *listener = track(LISTENER, dispatch_key(*instance), NULL, sizeof *listener);
    listener->instance = *instance;
    listener->find = find;
    messenger.pNext = NULL;
    messenger.pfnUserCallback = on_validation_message;
    messenger.pUserData = instance_of(*instance)->options.additions ? listener : NULL;
    return BELOW(find, *instance, vkCreateDebugUtilsMessengerEXT)(*instance, &messenger, NULL, &listener->messenger);
}

static void DestroyInstance(VkInstance instance, const VkAllocationCallbacks *allocator) {
    Listener listener = *(Listener *)lookup(LISTENER, dispatch_key(instance));
    forget(LISTENER, dispatch_key(instance));
    BELOW(listener.find, instance, vkDestroyDebugUtilsMessengerEXT)(instance, listener.messenger, NULL);
    BELOW(listener.find, instance, vkDestroyInstance)(instance, allocator);
}

typedef struct {
    Object object;
    PFN_vkGetDeviceProcAddr find;
    PFN_vkQueueSubmit submit;
    PFN_vkQueueSubmit2 submit2;
} ListeningDevice;

static ListeningDevice *listening(const void *handle) { return lookup(LISTENING_DEVICE, dispatch_key(handle)); }

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *handle) {
    Listener *listener = lookup(LISTENER, dispatch_key(physical));
    VkLayerDeviceLink *link = take_device_link(info);
    VkResult result =
        BELOW(link->pfnNextGetInstanceProcAddr, listener->instance, vkCreateDevice)(physical, info, allocator, handle);
    if (result != VK_SUCCESS) return result;
    ListeningDevice *device = track(LISTENING_DEVICE, dispatch_key(*handle), NULL, sizeof *device);
    device->find = link->pfnNextGetDeviceProcAddr;
    device->submit = BELOW(device->find, *handle, vkQueueSubmit);
    return VK_SUCCESS;
}

static void DestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator) {
    PFN_vkDestroyDevice destroy = BELOW(listening(handle)->find, handle, vkDestroyDevice);
    forget(LISTENING_DEVICE, dispatch_key(handle));
    destroy(handle, allocator);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence) {
    ENTER(device_of(queue), vkQueueSubmit);
    return listening(queue)->submit(queue, count, submits, fence);
}

static VkResult QueueSubmit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *submits, VkFence fence) {
    ENTER(device_of(queue), vkQueueSubmit);
    return listening(queue)->submit2(queue, count, submits, fence);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice handle, const char *name) {
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (PFN_vkVoidFunction)GetDeviceProcAddr;
    if (!strcmp(name, "vkDestroyDevice")) return (PFN_vkVoidFunction)DestroyDevice;
    if (!strcmp(name, "vkQueueSubmit")) return (PFN_vkVoidFunction)QueueSubmit;
    ListeningDevice *device = listening(handle);
    PFN_vkVoidFunction below = device->find(handle, name);
    if (!below || (strcmp(name, "vkQueueSubmit2") && strcmp(name, "vkQueueSubmit2KHR"))) return below;
    device->submit2 = (PFN_vkQueueSubmit2)below;
    return (PFN_vkVoidFunction)QueueSubmit2;
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr")) return (PFN_vkVoidFunction)GetInstanceProcAddr;
    if (!strcmp(name, "vkCreateInstance")) return (PFN_vkVoidFunction)CreateInstance;
    if (!strcmp(name, "vkDestroyInstance")) return (PFN_vkVoidFunction)DestroyInstance;
    if (!strcmp(name, "vkCreateDevice")) return (PFN_vkVoidFunction)CreateDevice;
    Listener *listener = instance ? lookup(LISTENER, dispatch_key(instance)) : NULL;
    return listener ? listener->find(instance, name) : NULL;
}

EXPORT VkResult standin_negotiate_listener(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
