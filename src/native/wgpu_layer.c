/* The Vulkan layer's place in the loader's chain. It notes how wgpu's devices are made, enables the extensions that
 * sharing needs, and lets wgpu and crossbuf take turns on the queue. Another instance's calls pass by it. */

#ifdef __linux__
#include "wgpu_layer.h"

#include <stdlib.h>
#include <string.h>

static const char *const WANTED[EXTENSION_COUNT] = {
    "VK_KHR_external_memory_fd",      "VK_KHR_external_semaphore_fd", "VK_EXT_external_memory_host",
    "VK_EXT_external_memory_dma_buf", "VK_EXT_queue_family_foreign",
};

struct instance {
    void *key;
    struct instance *older;
    Dispatchable handle;
    GetProcAddr get_proc_addr;
    uint32_t api_version;
    int is_wgpus;
};

/* Both lists only grow at their heads, so they are read without the lock. Instances get here only while wgpu is making
 * its own, so theirs stays short. A newer instance hides a destroyed one that had the same key. */
static struct instance *_Atomic instances;
static struct device *_Atomic devices;
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;

static struct instance *instance_of(Dispatchable handle) {
    struct instance *each = instances;
    while (each && each->key != *handle) each = each->older;
    return each;
}

struct device *device_of(Dispatchable handle) {
    struct device *each = devices;
    while (each && each->key != *handle) each = each->older;
    return each;
}

static const void *find_in_chain(const void *chain, int32_t type) {
    const BaseInStructure *each = chain;
    while (each && each->sType != type) each = each->pNext;
    return each;
}

/* This layer's link to the next, which the loader has put in the chain. Taking it leaves the next layer's there. */
static LayerDeviceLink *take_link(const void *chain, int32_t type) {
    LayerDeviceCreateInfo *info = (void *)find_in_chain(chain, type);
    while (info->function != LAYER_LINK_INFO) info = (void *)find_in_chain(info->pNext, type);
    LayerDeviceLink *link = info->pLayerInfo;
    info->pLayerInfo = link->pNext;
    return link;
}

static int create_instance(const InstanceCreateInfo *info, const void *allocator, Dispatchable *made) {
    GetProcAddr next = take_link(info->pNext, TYPE_LOADER_INSTANCE_CREATE_INFO)->pfnNextGetInstanceProcAddr;
    int (*create)(const InstanceCreateInfo *, const void *, Dispatchable *) = (void *)next(NULL, "vkCreateInstance");
    struct instance *instance = calloc(1, sizeof *instance);
    int result = instance ? create(info, allocator, made) : ERROR_OUT_OF_HOST_MEMORY;
    if (result) {
        free(instance);
        return result;
    }
    const ApplicationInfo *application = info->pApplicationInfo;
    *instance = (struct instance){.key = **made, .handle = *made, .get_proc_addr = next};
    if (application && application->pEngineName && !strcmp(application->pEngineName, "wgpu-hal")) {
        instance->is_wgpus = 1;
        instance->api_version = application->apiVersion;
    }
    pthread_mutex_lock(&lists_lock);
    instance->older = instances;
    instances = instance;
    pthread_mutex_unlock(&lists_lock);
    return 0;
}

static void note_extensions(struct facts *facts) {
    int (*enumerate)(Dispatchable, const char *, uint32_t *, ExtensionProperties *) =
        (void *)facts->get_instance_proc_addr(facts->instance, "vkEnumerateDeviceExtensionProperties");
    uint32_t count = 0;
    enumerate(facts->physical_device, NULL, &count, NULL);
    ExtensionProperties *offered = calloc(count, sizeof *offered);
    if (!offered || enumerate(facts->physical_device, NULL, &count, offered) < 0) count = 0;
    for (int wanted = 0; wanted < EXTENSION_COUNT; wanted++)
        for (uint32_t each = 0; each < count; each++)
            if (!strcmp(offered[each].extensionName, WANTED[wanted])) facts->extensions[wanted] = WANTED[wanted];
    free(offered);
}

/* `names` has room for the extensions of both. */
static void add_extensions(DeviceCreateInfo *info, const struct facts *facts, const char **names) {
    uint32_t count = 0;
    for (; count < info->enabledExtensionCount; count++) names[count] = info->ppEnabledExtensionNames[count];
    for (int wanted = 0; wanted < EXTENSION_COUNT; wanted++) {
        const char *name = facts->extensions[wanted];
        for (uint32_t each = 0; name && each < count; each++)
            if (!strcmp(names[each], name)) name = NULL;
        if (name) names[count++] = name;
    }
    info->enabledExtensionCount = count;
    info->ppEnabledExtensionNames = names;
}

/* Call this with the lock held. The record stays free until it is given a key. */
static struct device *free_record(void) {
    struct device *device = devices;
    while (device && device->key) device = device->older;
    if (!device && (device = calloc(1, sizeof *device))) {
        pthread_mutex_init(&device->queue_lock, NULL);
        pthread_mutex_init(&device->loans_lock, NULL);
        device->older = devices;
        devices = device;
    }
    return device;
}

static int add_device(const struct facts *facts, GetProcAddr next, int is_wgpus) {
    pthread_mutex_lock(&lists_lock);
    struct device *device = free_record();
    if (device) {
        device->facts = *facts;
        device->is_wgpus = is_wgpus;
        device->get_device_proc_addr = next;
#define LOAD(result, name, ...) device->name = (result(*)(__VA_ARGS__))next(facts->device, "vk" #name);
        NEXT_FUNCTIONS(LOAD)
        device->key = *facts->device;
    }
    pthread_mutex_unlock(&lists_lock);
    return device ? 0 : ERROR_OUT_OF_HOST_MEMORY;
}

static int create_device(Dispatchable physical, const DeviceCreateInfo *given, const void *allocator,
                         Dispatchable *made) {
    const struct instance *instance = instance_of(physical);
    LayerDeviceLink link = *take_link(given->pNext, TYPE_LOADER_DEVICE_CREATE_INFO);
    const PhysicalDeviceTimelineSemaphoreFeatures *features =
        find_in_chain(given->pNext, TYPE_TIMELINE_SEMAPHORE_FEATURES);
    struct facts facts = {
        .instance = instance->handle,
        .physical_device = physical,
        .get_instance_proc_addr = instance->get_proc_addr,
        .api_version = instance->api_version,
        .queue_family = given->pQueueCreateInfos->queueFamilyIndex,
        .timeline_semaphores = features && features->timelineSemaphore,
    };
    if (instance->is_wgpus) note_extensions(&facts);
    DeviceCreateInfo info = *given;
    const char *names[info.enabledExtensionCount + EXTENSION_COUNT];
    add_extensions(&info, &facts, names);

    int (*create)(Dispatchable, const DeviceCreateInfo *, const void *, Dispatchable *) =
        (void *)link.pfnNextGetInstanceProcAddr(instance->handle, "vkCreateDevice");
    int result = create(physical, &info, allocator, made);
    if (result) return result;
    facts.device = *made;
    void (*destroy)(Dispatchable, const void *) = (void *)link.pfnNextGetDeviceProcAddr(*made, "vkDestroyDevice");
    if ((result = add_device(&facts, link.pfnNextGetDeviceProcAddr, instance->is_wgpus))) destroy(*made, allocator);
    return result;
}

static void destroy_device(Dispatchable handle, const void *allocator) {
    struct device *device = device_of(handle);
    void (*destroy)(Dispatchable, const void *) = device->DestroyDevice;
    /* Once the device is gone, another thread's new one may have the same key. */
    device->key = NULL;
    destroy(handle, allocator);
}

/* A queue may be used by one thread at a time, and wgpu's own lock does not keep crossbuf out. */
#define WITH_THE_QUEUE(handle, name, ...) \
    struct device *device = device_of(handle); \
    pthread_mutex_lock(&device->queue_lock); \
    int result = device->name(__VA_ARGS__); \
    pthread_mutex_unlock(&device->queue_lock); \
    return result

static int queue_submit(Dispatchable queue, uint32_t count, const void *submits, Handle fence) {
    WITH_THE_QUEUE(queue, QueueSubmit, queue, count, submits, fence);
}

static int queue_present(Dispatchable queue, const void *info) { WITH_THE_QUEUE(queue, QueuePresentKHR, queue, info); }

static int device_wait_idle(Dispatchable handle) { WITH_THE_QUEUE(handle, DeviceWaitIdle, handle); }

static Function find_hook(const struct hook *hooks, const char *name) {
    while (hooks->name && strcmp(hooks->name, name)) hooks++;
    return hooks->function;
}

static Function get_device_proc_addr(Dispatchable handle, const char *name) {
    static const struct hook for_any[] = {
        {"vkGetDeviceProcAddr", (Function)get_device_proc_addr},
        {"vkDestroyDevice", (Function)destroy_device},
        {NULL, NULL},
    };
    static const struct hook queue_hooks[] = {
        {"vkQueueSubmit", (Function)queue_submit},
        {"vkQueuePresentKHR", (Function)queue_present},
        {"vkDeviceWaitIdle", (Function)device_wait_idle},
        {NULL, NULL},
    };
    const struct device *device = device_of(handle);
    Function hook = find_hook(for_any, name), next = device->get_device_proc_addr(handle, name);
    if (!hook && next && device->is_wgpus) hook = find_hook(queue_hooks, name);
    if (!hook && next && device->is_wgpus) hook = find_hook(buffer_hooks, name);
    return hook ? hook : next;
}

static Function get_instance_proc_addr(Dispatchable handle, const char *name) {
    static const struct hook hooks[] = {
        {"vkGetInstanceProcAddr", (Function)get_instance_proc_addr},
        {"vkGetDeviceProcAddr", (Function)get_device_proc_addr},
        {"vkCreateInstance", (Function)create_instance},
        {"vkCreateDevice", (Function)create_device},
        {NULL, NULL},
    };
    Function hook = find_hook(hooks, name);
    const struct instance *instance = !hook && handle ? instance_of(handle) : NULL;
    return instance ? instance->get_proc_addr(handle, name) : hook;
}

/* The layer's manifest names this to the loader. */
EXPORTED int crossbuf_layer_negotiate(NegotiateLayerInterface *interface) {
    if (interface->loaderLayerInterfaceVersion > 2) interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = get_instance_proc_addr;
    interface->pfnGetDeviceProcAddr = get_device_proc_addr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return 0;
}
#endif
