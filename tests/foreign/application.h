/* A small Vulkan application that knows nothing of crossbuf. user_vulkan.py mirrors these structures. */
#ifndef FOREIGN_APPLICATION_H
#define FOREIGN_APPLICATION_H

#include <stdbool.h>
#include <vulkan/vulkan.h>

typedef struct {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    VkQueue queue;
    uint32_t queue_family;
} Handles;

/* A buffer if `width` is 0, else an image. */
typedef struct {
    uint64_t nbytes, offset;
    uint64_t row_pitch;       /* With DRM tiling: an explicit layout, or 0 to let the driver choose. */
    uint64_t allocation_size; /* 0: as required. */
    uint32_t format, width, height, depth, tiling;
    uint32_t usage;       /* 0: all the common ones that the format supports. */
    uint32_t handle_type; /* 0: not shared. */
    int32_t memory_type;  /* -1: the first that fits. */
    int32_t fd;           /* -1 to allocate; a successful import takes it. */
    bool dedicated, host_visible;
} Recipe;

typedef struct {
    VkBuffer buffer;
    VkImage image;
    VkDeviceMemory memory;
    void *mapped;
    uint64_t allocation_size, offset, row_pitch;
    uint32_t memory_type, usage;
    bool fd_taken;
} Created;

enum { COPY_NOTHING, COPY_IN, COPY_OUT };

typedef struct {
    VkBuffer buffer;
    VkImage image;
    VkSemaphore wait, signal;
    uint64_t wait_value, signal_value;
    uint64_t offset, nbytes;
    VkBuffer ballast;
    uint32_t width, height, depth;
    uint32_t layout_before, layout_after;
    uint32_t acquire_from, release_to; /* Queue families, or VK_QUEUE_FAMILY_IGNORED. */
    uint32_t direction;
    uint32_t repeats; /* Further copies with no barrier between them: a hazard. */
    uint32_t ballast_fills; /* How often `ballast` is filled first, to take time. */
    bool barrier;     /* Order the copy after everything submitted before. */
    bool holds_depth;
} Transfer;

typedef struct {
    char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    uint8_t device_uuid[VK_UUID_SIZE], driver_uuid[VK_UUID_SIZE];
} Description;

typedef struct Job Job;

/* `extensions` and `features` are names separated by spaces. Picks the first device whose name has `wanted`. */
VkResult app_open(uint32_t api_version, const char *wanted, const char *extensions, const char *features, Handles *out);
void app_close(const Handles *handles);
void app_describe(const Handles *handles, Description *out);

VkResult app_create(const Handles *handles, const Recipe *recipe, Created *out);
void app_destroy(const Handles *handles, const Created *created);
VkResult app_export(const Handles *handles, VkDeviceMemory memory, uint32_t handle_type, int *fd);

VkResult app_create_semaphore(const Handles *handles, bool timeline, uint64_t initial, bool exportable, VkSemaphore *out);
VkResult app_import_semaphore(const Handles *handles, VkSemaphore semaphore, int fd);
VkResult app_export_semaphore(const Handles *handles, VkSemaphore semaphore, int *fd);
VkResult app_signal(const Handles *handles, VkSemaphore semaphore, uint64_t value);
VkResult app_wait(const Handles *handles, VkSemaphore semaphore, uint64_t value, uint64_t timeout_ns);
VkResult app_value(const Handles *handles, VkSemaphore semaphore, uint64_t *value);
void app_destroy_semaphore(const Handles *handles, VkSemaphore semaphore);

/* Returns without waiting. app_finish waits, gives COPY_OUT's bytes, and frees the job unless it timed out. */
VkResult app_submit(const Handles *handles, const Transfer *transfer, const void *data, Job **out);
VkResult app_finish(Job *job, uint64_t timeout_ns, void *data);

#endif
