/* Declarations shared by the test layer's files. README.md describes the whole. */
#ifndef STANDINS_VULKAN_STANDIN_H
#define STANDINS_VULKAN_STANDIN_H

#define VK_NO_PROTOTYPES
#include "../external.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vk_layer.h>

#define EXPORT __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define ID(handle) ((uint64_t)(uintptr_t)(handle))

#define OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
#define DMA_BUF VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT
#define HOST_POINTER VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define LINEAR_MODIFIER 0

/* ---- state.c ---- */

typedef struct {
    int additions, binary_only, dedicated_only, discrete, other_gpu, portability, delay_ms, gl_semaphores, report_at_exit;
} Options;

/* Every counted call. The Vulkan ones can also be made to fail. */
#define CALLS(X)                                                                                       \
    X(vkCreateInstance) X(vkCreateDevice) X(vkAllocateMemory) X(vkMapMemory) X(vkGetMemoryFdKHR)       \
    X(vkCreateBuffer) X(vkCreateImage) X(vkBindBufferMemory) X(vkBindImageMemory) X(vkCreateFence)     \
    X(vkCreateSemaphore) X(vkGetSemaphoreFdKHR) X(vkImportSemaphoreFdKHR) X(vkSignalSemaphore)         \
    X(vkCreateCommandPool) X(vkAllocateCommandBuffers) X(vkBeginCommandBuffer) X(vkEndCommandBuffer)   \
    X(vkQueueSubmit) X(vkWaitForFences) X(vkGetFenceStatus) X(vkWaitSemaphores) X(vkQueueWaitIdle)     \
    X(vkDeviceWaitIdle) X(glImportMemoryFdEXT) X(glImportSemaphoreFdEXT) X(glWaitSemaphoreEXT)         \
    X(glSignalSemaphoreEXT)
#define X(name) CALL_##name,
typedef enum { CALLS(X) CALL_COUNT } Call;
#undef X

/* Counts the call, and returns from the hook if a failure was asked for. */
#define ENTER(owner, name)                                                      \
    do {                                                                        \
        VkResult injected = (owner)->probe ? VK_SUCCESS : enter(CALL_##name);   \
        if (injected != VK_SUCCESS) return injected;                            \
    } while (0)

typedef enum {
    INSTANCE, DEVICE, MEMORY, BUFFER, IMAGE, SEMAPHORE, FENCE, COMMAND_POOL, COMMAND_BUFFER, GL_SEMAPHORE,
    LISTENER, LISTENING_DEVICE
} Kind;

/* The first member of everything tracked. */
typedef struct Object {
    struct Object *next;
    Kind kind;
    uint64_t id;
    const void *parent;
    void (*release)(struct Object *);
} Object;

/* An imported descriptor's number, held until its object goes. */
typedef struct {
    bool held;
    int fd;
    ino_t marker;
} Consumed;

Options current_options(void);
VkResult enter(Call call);
void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
void validation_message(const char *name, const char *text);

void *track(Kind kind, uint64_t id, const void *parent, size_t size);
void *lookup(Kind kind, uint64_t id);
void forget(Kind kind, uint64_t id);
void forget_children(const void *parent);

bool is_callers(const char *call, int fd);
Consumed consume(int fd);
void close_consumed(Consumed *consumed);

void *find_in_chain(const void *chain, VkStructureType type);
#define FIND(chain, type) find_in_chain(chain, VK_STRUCTURE_TYPE_##type)

/* Puts a copy of `original`, if there is one, at the head of `chain`. */
#define RELINK(chain, copy, original)   \
    do {                                \
        if (!(original)) break;         \
        (copy) = *(original);           \
        (copy).pNext = (void *)(chain); \
        (chain) = &(copy);              \
    } while (0)

/* ---- layer.c ---- */

#define INSTANCE_FUNCTIONS(X)                                                                          \
    X(DestroyInstance) X(EnumerateDeviceExtensionProperties) X(GetPhysicalDeviceProperties)            \
    X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceMemoryProperties)                               \
    X(GetPhysicalDeviceMemoryProperties2) X(GetPhysicalDeviceFormatProperties2)                        \
    X(GetPhysicalDeviceImageFormatProperties2) X(GetPhysicalDeviceExternalBufferProperties)            \
    X(GetPhysicalDeviceExternalSemaphoreProperties) X(CreateDebugUtilsMessengerEXT)                    \
    X(DestroyDebugUtilsMessengerEXT)

#define DEVICE_FUNCTIONS(X)                                                                            \
    X(DestroyDevice) X(AllocateMemory) X(FreeMemory) X(MapMemory) X(GetMemoryFdKHR)                    \
    X(GetMemoryFdPropertiesKHR) X(CreateBuffer) X(DestroyBuffer) X(CreateImage) X(DestroyImage)        \
    X(GetBufferMemoryRequirements) X(GetBufferMemoryRequirements2) X(GetImageMemoryRequirements)       \
    X(GetImageMemoryRequirements2) X(GetDeviceBufferMemoryRequirements)                                \
    X(GetDeviceImageMemoryRequirements) X(BindBufferMemory) X(BindBufferMemory2) X(BindImageMemory)    \
    X(BindImageMemory2) X(GetImageSubresourceLayout) X(GetImageDrmFormatModifierPropertiesEXT)         \
    X(CreateSemaphore) X(DestroySemaphore) X(GetSemaphoreFdKHR) X(ImportSemaphoreFdKHR)                \
    X(SignalSemaphore) X(WaitSemaphores) X(GetSemaphoreCounterValue) X(CreateFence) X(DestroyFence)    \
    X(ResetFences) X(WaitForFences) X(GetFenceStatus) X(QueueSubmit) X(QueueSubmit2) X(QueueWaitIdle)  \
    X(DeviceWaitIdle) X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers)             \
    X(FreeCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdPipelineBarrier)              \
    X(CmdPipelineBarrier2) X(CmdCopyBuffer) X(CmdFillBuffer) X(CmdCopyImage) X(CmdCopyBufferToImage)   \
    X(CmdCopyImageToBuffer)

#define X(name) PFN_vk##name name;
typedef struct {
    Object object;
    VkInstance handle;
    bool probe;
    Options options;
    PFN_vkGetInstanceProcAddr find;
    INSTANCE_FUNCTIONS(X)
} Instance;

typedef struct {
    Object object;
    VkDevice handle;
    bool probe, lavapipe;
    Options options;  /* All zero on a plain device. */
    unsigned enabled; /* One bit for each added extension. */
    uint8_t uuid[VK_UUID_SIZE];
    struct Worker *worker;
    PFN_vkGetDeviceProcAddr find;
    DEVICE_FUNCTIONS(X)
} Device;
#undef X

/* The loader's table pointer, which an instance or a device shares with its children. */
static inline uint64_t dispatch_key(const void *handle) { return ID(*(void *const *)handle); }
static inline Instance *instance_of(const void *handle) { return lookup(INSTANCE, dispatch_key(handle)); }
static inline Device *device_of(const void *handle) { return lookup(DEVICE, dispatch_key(handle)); }

enum { ADDS_SEMAPHORE_FD = 1, ADDS_DMA_BUF = 2, ADDS_MODIFIERS = 4, ADDS_FOREIGN = 8, ADDS_PORTABILITY = 16 };

typedef struct {
    const char *name;
    PFN_vkVoidFunction function;
    unsigned added_by; /* Zero if the function exists exactly when the driver has it. */
} Hook;
/* The conditional makes the compiler check the function's type. */
#define ADDED_HOOK(name, extension) {"vk" #name, (PFN_vkVoidFunction)(1 ? name : (PFN_vk##name)0), extension}
#define HOOK(name) ADDED_HOOK(name, 0)
extern const Hook physical_hooks[], memory_hooks[], resource_hooks[], semaphore_hooks[], queue_hooks[],
    command_hooks[];

VkLayerInstanceLink *take_instance_link(const VkInstanceCreateInfo *info);
VkLayerDeviceLink *take_device_link(const VkDeviceCreateInfo *info);

/* ---- listener.c ---- */

VkBool32 on_validation_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT types,
                               const VkDebugUtilsMessengerCallbackDataEXT *data, void *user);

/* ---- physical.c ---- */

bool is_lavapipe(VkPhysicalDevice physical);
Options options_of(VkPhysicalDevice physical);
unsigned added_extension(const char *name);
bool is_hidden_extension(const Options *options, const char *name);
void device_uuid(VkPhysicalDevice physical, uint8_t *uuid);

/* ---- memory.c, resources.c ---- */

typedef struct {
    Object object;
    VkExternalMemoryHandleTypeFlags exportable;
    bool dedicated, imported, exported;
    uint32_t type;
    external_memory file;
    void *dma_buf_data;
    int dma_buf;
    Consumed consumed;
} Memory;

typedef enum { NEVER_TRANSFERRED, ACQUIRED, RELEASED } Ownership;

typedef struct {
    Object object;
    VkExternalMemoryHandleTypeFlags handle_types;
    Ownership ownership;
    VkDeviceSize buffer_size, plane_offset;
    external_image image;
} Resource;

void note_bound_image(Device *device, Memory *memory, const external_image *image);

/* ---- semaphores.c, queue.c, commands.c ---- */

/* Outlives its semaphore while a submission refers to it. */
typedef struct {
    external_semaphore *state;
    int references;
} Payload;

typedef struct {
    Payload *payload; /* NULL if the operation was refused. */
    uint64_t point;
} Operation;

Operation issue_wait(VkSemaphore semaphore, uint64_t value);
Operation issue_signal(VkSemaphore semaphore, uint64_t value);
void drop_payload(Payload *payload);

VkResult start_worker(Device *device);
void stop_worker(Device *device);
void check_ownership(VkCommandBuffer commands);

#endif
