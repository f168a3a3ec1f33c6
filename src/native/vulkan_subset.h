/* The little of Vulkan and of its loader's layer interface that the layer needs, so that building needs no SDK.
 * A structure ends with the last member that is read. A test compares them all with the real headers. */

#include <stdint.h>

enum {
    ERROR_OUT_OF_HOST_MEMORY = -1,
    TYPE_MEMORY_BARRIER = 46,
    TYPE_LOADER_INSTANCE_CREATE_INFO = 47,
    TYPE_LOADER_DEVICE_CREATE_INFO = 48,
    TYPE_TIMELINE_SEMAPHORE_FEATURES = 1000207000,
    LAYER_LINK_INFO = 0,
    IMAGE_LAYOUT_GENERAL = 1,
    FILTER_NEAREST = 0,
    ACCESS_MEMORY_READ_BIT = 0x8000,
    ACCESS_MEMORY_WRITE_BIT = 0x10000,
    PIPELINE_STAGE_ALL_COMMANDS_BIT = 0x10000,
};

/* An instance, device, queue or command buffer. It points to the loader's table for its instance or device. */
typedef void **Dispatchable;
typedef uint64_t Handle;
typedef void (*Function)(void);
typedef Function (*GetProcAddr)(Dispatchable, const char *);

#define HEADER \
    int32_t sType; \
    const void *pNext

typedef struct {
    HEADER;
} BaseInStructure;

typedef struct {
    HEADER;
    const char *pApplicationName;
    uint32_t applicationVersion;
    const char *pEngineName;
    uint32_t engineVersion, apiVersion;
} ApplicationInfo;

typedef struct {
    HEADER;
    uint32_t flags;
    const ApplicationInfo *pApplicationInfo;
} InstanceCreateInfo;

typedef struct {
    HEADER;
    uint32_t flags, queueFamilyIndex;
} DeviceQueueCreateInfo;

typedef struct {
    HEADER;
    uint32_t flags, queueCreateInfoCount;
    const DeviceQueueCreateInfo *pQueueCreateInfos;
    uint32_t enabledLayerCount;
    const char *const *ppEnabledLayerNames;
    uint32_t enabledExtensionCount;
    const char *const *ppEnabledExtensionNames;
    const void *pEnabledFeatures;
} DeviceCreateInfo;

typedef struct {
    HEADER;
    uint32_t timelineSemaphore;
} PhysicalDeviceTimelineSemaphoreFeatures;

typedef struct {
    char extensionName[256];
    uint32_t specVersion;
} ExtensionProperties;

typedef struct {
    HEADER;
    uint32_t flags;
    uint64_t size;
    uint32_t usage;
} BufferCreateInfo;

typedef struct {
    uint64_t size, alignment;
} MemoryRequirements;

typedef struct {
    HEADER;
    uint32_t srcAccessMask, dstAccessMask;
} MemoryBarrier;

/* An instance's link has another function in the place of the last. */
typedef struct LayerDeviceLink {
    struct LayerDeviceLink *pNext;
    GetProcAddr pfnNextGetInstanceProcAddr, pfnNextGetDeviceProcAddr;
} LayerDeviceLink;

typedef struct {
    HEADER;
    int32_t function;
    LayerDeviceLink *pLayerInfo;
} LayerDeviceCreateInfo;

typedef struct {
    HEADER;
    uint32_t loaderLayerInterfaceVersion;
    GetProcAddr pfnGetInstanceProcAddr, pfnGetDeviceProcAddr, pfnGetPhysicalDeviceProcAddr;
} NegotiateLayerInterface;
