/* What the two halves of the Vulkan layer under wgpu have in common. `_apis/wgpu/layer.py` mirrors `struct facts` and
 * `struct request`. The layer never calls Python, so wgpu may call it on any thread, and after Python has ended. */

#include <pthread.h>

#include "vulkan_subset.h"

#define EXPORTED __attribute__((visibility("default")))
#define EXTENSION_COUNT 5

/* What Python reads about a device. */
struct facts {
    Dispatchable instance, physical_device, device;
    /* The layer sees another handle for the physical device than the application does. This knows the layer's. */
    GetProcAddr get_instance_proc_addr;
    uint32_t api_version, queue_family, timeline_semaphores;
    /* Those that sharing needs, with a null in the place of each that the driver lacks. */
    const char *extensions[EXTENSION_COUNT];
    /* How many copies have been recorded. A write that wgpu queues is one, so while this stands still none waits. */
    _Atomic uint64_t copies;
};

#define NEXT_FUNCTIONS(X) \
    X(void, DestroyDevice, Dispatchable, const void *) \
    X(int, DeviceWaitIdle, Dispatchable) \
    X(int, QueueSubmit, Dispatchable, uint32_t, const void *, Handle) \
    X(int, QueuePresentKHR, Dispatchable, const void *) \
    X(int, CreateBuffer, Dispatchable, const BufferCreateInfo *, const void *, Handle *) \
    X(void, GetBufferMemoryRequirements, Dispatchable, Handle, MemoryRequirements *) \
    X(int, BindBufferMemory, Dispatchable, Handle, Handle, uint64_t) \
    X(void, DestroyBuffer, Dispatchable, Handle, const void *) \
    X(void, FreeMemory, Dispatchable, Handle, const void *) \
    X(void, CmdFillBuffer, Dispatchable, Handle, uint64_t, uint64_t, uint32_t) \
    X(void, CmdCopyBuffer, Dispatchable, Handle, Handle, uint32_t, const void *) \
    X(void, CmdCopyBufferToImage, Dispatchable, Handle, Handle, int32_t, uint32_t, const void *) \
    X(void, CmdCopyImageToBuffer, Dispatchable, Handle, int32_t, Handle, uint32_t, const void *) \
    X(void, CmdCopyImage, Dispatchable, Handle, int32_t, Handle, int32_t, uint32_t, const void *) \
    X(void, CmdBlitImage, Dispatchable, Handle, int32_t, Handle, int32_t, uint32_t, const void *, int32_t) \
    X(void, CmdPipelineBarrier, Dispatchable, uint32_t, uint32_t, uint32_t, uint32_t, const MemoryBarrier *, \
      uint32_t, const void *, uint32_t, const void *)

struct device {
    struct facts facts;
    /* What its queue and command buffers point to as well. It is null while this record is free for reuse. */
    _Atomic(void *) key;
    struct device *older;
    int is_wgpus;
    pthread_mutex_t queue_lock;
    /* Search trees of its loans, by buffer and by memory. */
    pthread_mutex_t loans_lock;
    void *by_buffer, *by_memory;
    GetProcAddr get_device_proc_addr;
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    NEXT_FUNCTIONS(MEMBER)
};

/* What crossbuf wants of the wgpu calls that it is making on this thread. */
struct request {
    /* To watch is to change nothing, and only fill in `device` and `seen`. */
    enum { IDLE, WATCH, LEND, COPY, COPY_IMAGE, BLIT_IMAGE } kind;
    enum { SAW_CREATE = 1, SAW_REQUIREMENTS = 2, SAW_BIND = 4, SAW_FILL = 8, SAW_COPY = 16 } seen;
    struct device *device;
    /* For LEND, the buffer that wgpu gets when it creates one of this size. For a copy, the buffer or image that
     * replaces `placeholder`. */
    Handle ours, placeholder;
    uint64_t size;
    /* For a copy, the one region that replaces wgpu's. */
    const void *region;
};

struct hook {
    const char *name;
    Function function;
};

/* The hooks of wgpu_buffers.c, ending with a null name. */
extern const struct hook buffer_hooks[];

struct device *device_of(Dispatchable handle);
