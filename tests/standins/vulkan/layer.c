/* The layer below the Khronos one: instances, devices and finding functions. */
#include "standin.h"

static const Hook *find_hook(const Hook *hooks, const char *name) {
    for (; hooks->name; hooks++) {
        size_t length = strlen(hooks->name);
        if (!strncmp(name, hooks->name, length) && (!name[length] || !strcmp(name + length, "KHR"))) return hooks;
    }
    return NULL;
}

/* Fills one field with the next function down, under its core name or its extension's. */
#define LOAD(owner, name)                                                   \
    owner->name = (PFN_vk##name)owner->find(owner->handle, "vk" #name);     \
    if (!owner->name) owner->name = (PFN_vk##name)owner->find(owner->handle, "vk" #name "KHR");

/* ---- Instances ---- */

VkLayerInstanceLink *take_instance_link(const VkInstanceCreateInfo *info) {
    VkLayerInstanceCreateInfo *chain = FIND(info->pNext, LOADER_INSTANCE_CREATE_INFO);
    while (chain->function != VK_LAYER_LINK_INFO) chain = FIND(chain->pNext, LOADER_INSTANCE_CREATE_INFO);
    VkLayerInstanceLink *link = chain->u.pLayerInfo;
    chain->u.pLayerInfo = link->pNext;
    return link;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                               VkInstance *handle) {
    PFN_vkGetInstanceProcAddr find = take_instance_link(info)->pfnNextGetInstanceProcAddr;
    const char *name = info->pApplicationInfo ? info->pApplicationInfo->pApplicationName : NULL;
    bool probe = name && !strcmp(name, EXTERNAL_PROBE_NAME);
    VkResult result = probe ? VK_SUCCESS : enter(CALL_vkCreateInstance);
    /* The listener's request was for the Khronos layer, and SwiftShader complains if it sees it. */
    VkInstanceCreateInfo below = *info;
    const VkBaseInStructure *first = info->pNext;
    if (first->sType == VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT) below.pNext = first->pNext;
    if (result == VK_SUCCESS) result = ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(&below, allocator, handle);
    if (result != VK_SUCCESS) return result;

    Instance *instance = track(INSTANCE, dispatch_key(*handle), NULL, sizeof *instance);
    instance->handle = *handle;
    instance->find = find;
    instance->probe = probe;
    if (!probe) instance->options = current_options();
#define X(name) LOAD(instance, name)
    INSTANCE_FUNCTIONS(X)
#undef X
    return VK_SUCCESS;
}

static void DestroyInstance(VkInstance handle, const VkAllocationCallbacks *allocator) {
    PFN_vkDestroyInstance destroy = instance_of(handle)->DestroyInstance;
    forget(INSTANCE, dispatch_key(handle));
    destroy(handle, allocator);
}

/* The listener's messenger stops here, so that only the Khronos layer ever calls it. */
static VkResult CreateDebugUtilsMessengerEXT(VkInstance handle, const VkDebugUtilsMessengerCreateInfoEXT *info,
                                             const VkAllocationCallbacks *allocator, VkDebugUtilsMessengerEXT *messenger) {
    Instance *instance = instance_of(handle);
    if (info->pfnUserCallback != on_validation_message)
        return instance->CreateDebugUtilsMessengerEXT(handle, info, allocator, messenger);
    *messenger = (VkDebugUtilsMessengerEXT)instance;
    return VK_SUCCESS;
}

static void DestroyDebugUtilsMessengerEXT(VkInstance handle, VkDebugUtilsMessengerEXT messenger,
                                          const VkAllocationCallbacks *allocator) {
    Instance *instance = instance_of(handle);
    if (ID(messenger) != ID(instance)) instance->DestroyDebugUtilsMessengerEXT(handle, messenger, allocator);
}

/* ---- Devices ---- */

VkLayerDeviceLink *take_device_link(const VkDeviceCreateInfo *info) {
    VkLayerDeviceCreateInfo *chain = FIND(info->pNext, LOADER_DEVICE_CREATE_INFO);
    while (chain->function != VK_LAYER_LINK_INFO) chain = FIND(chain->pNext, LOADER_DEVICE_CREATE_INFO);
    VkLayerDeviceLink *link = chain->u.pLayerInfo;
    chain->u.pLayerInfo = link->pNext;
    return link;
}

static void DestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    PFN_vkDestroyDevice destroy = device->DestroyDevice;
    if (device->worker) stop_worker(device);
    forget_children(device);
    forget(DEVICE, dispatch_key(handle));
    destroy(handle, allocator);
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *handle) {
    Instance *instance = instance_of(physical);
    ENTER(instance, vkCreateDevice);
    VkLayerDeviceLink *link = take_device_link(info);

    Options options = options_of(physical);
    const char *extensions[info->enabledExtensionCount + 1];
    uint32_t count = 0;
    unsigned enabled = 0;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++) {
        const char *name = info->ppEnabledExtensionNames[i];
        if (is_hidden_extension(&options, name)) return VK_ERROR_EXTENSION_NOT_PRESENT;
        if (options.additions && added_extension(name))
            enabled |= added_extension(name);
        else
            extensions[count++] = name;
    }
    if (enabled & ADDS_DMA_BUF) extensions[count++] = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
    VkDeviceCreateInfo below = *info;
    below.enabledExtensionCount = count;
    below.ppEnabledExtensionNames = extensions;
    PFN_vkCreateDevice create = (PFN_vkCreateDevice)link->pfnNextGetInstanceProcAddr(instance->handle, "vkCreateDevice");
    VkResult result = create(physical, &below, allocator, handle);
    if (result != VK_SUCCESS) return result;

    Device *device = track(DEVICE, dispatch_key(*handle), NULL, sizeof *device);
    device->handle = *handle;
    device->find = link->pfnNextGetDeviceProcAddr;
    device->probe = instance->probe;
    device->lavapipe = is_lavapipe(physical);
    device->options = options;
    device->enabled = enabled;
    device_uuid(physical, device->uuid);
#define X(name) LOAD(device, name)
    DEVICE_FUNCTIONS(X)
#undef X
    if (options.additions && (result = start_worker(device)) != VK_SUCCESS) DestroyDevice(*handle, allocator);
    return result;
}

/* ---- Finding functions ---- */

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice handle, const char *name) {
    static const Hook own[] = {HOOK(GetDeviceProcAddr), HOOK(DestroyDevice), {0}};
    const Hook *const tables[] = {own, memory_hooks, resource_hooks, semaphore_hooks, queue_hooks, command_hooks};
    Device *device = device_of(handle);
    PFN_vkVoidFunction below = device->find(handle, name);
    for (size_t i = 0; i < LENGTH(tables); i++) {
        const Hook *hook = find_hook(tables[i], name);
        if (hook && (below || hook->added_by & device->enabled)) return hook->function;
    }
    return below;
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance handle, const char *name) {
    static const Hook own[] = {HOOK(GetInstanceProcAddr), HOOK(CreateInstance), HOOK(DestroyInstance),
                               HOOK(CreateDevice), HOOK(GetDeviceProcAddr), HOOK(CreateDebugUtilsMessengerEXT),
                               HOOK(DestroyDebugUtilsMessengerEXT), {0}};
    const Hook *hook = find_hook(own, name);
    if (hook) return hook->function;
    Instance *instance = handle ? instance_of(handle) : NULL;
    PFN_vkVoidFunction below = instance ? instance->find(handle, name) : NULL;
    hook = find_hook(physical_hooks, name);
    return hook && below ? hook->function : below;
}

EXPORT VkResult standin_negotiate_driver(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
