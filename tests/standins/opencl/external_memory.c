/* cl_khr_external_memory, for buffers, and cl_khr_device_uuid. */
#include "standin.h"

#include "../external.h"

typedef struct {
    external_memory file;
    void *data;
    descriptor descriptor;
} import;

static uint8_t lavapipe[2][CL_UUID_SIZE_KHR];

static void probe_lavapipe(void) {
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
#define VK(name) ((PFN_##name)dlsym(loader, #name))
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = EXTERNAL_PROBE_NAME,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo request = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance instance;
    bool found = false;
    if (loader && VK(vkCreateInstance)(&request, NULL, &instance) == VK_SUCCESS) {
        VkPhysicalDevice devices[16];
        uint32_t count = COUNT(devices);
        if (VK(vkEnumeratePhysicalDevices)(instance, &count, devices) < 0) count = 0;
        for (uint32_t i = 0; i < count && !found; i++) {
            VkPhysicalDeviceIDProperties ids = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
            VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &ids};
            VK(vkGetPhysicalDeviceProperties2)(devices[i], &all);
            if (!(found = strstr(all.properties.deviceName, "llvmpipe"))) continue;
            memcpy(lavapipe[DEVICE_UUID], ids.deviceUUID, CL_UUID_SIZE_KHR);
            memcpy(lavapipe[DRIVER_UUID], ids.driverUUID, CL_UUID_SIZE_KHR);
        }
        VK(vkDestroyInstance)(instance, NULL);
    }
    if (!found) violation("clGetDeviceInfo", "the stand-in cannot find lavapipe, whose UUIDs it reports");
}

static const uint8_t *lavapipe_uuid(int which) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, probe_lavapipe);
    return lavapipe[which];
}

void get_uuid(int which, uint8_t uuid[CL_UUID_SIZE_KHR]) {
    LOCKED;
    memcpy(uuid, options.own_uuid[which] ? options.uuid[which] : lavapipe_uuid(which), CL_UUID_SIZE_KHR);
}

static bool same_device(const external_record *record) {
    static const uint8_t unknown[CL_UUID_SIZE_KHR];
    uint8_t own[CL_UUID_SIZE_KHR];
    get_uuid(DEVICE_UUID, own);
    bool known = memcmp(record->device_uuid, unknown, sizeof unknown);
    return !memcmp(own, known ? record->device_uuid : lavapipe_uuid(DEVICE_UUID), sizeof own);
}

static const char *fetch(memory *record, void *bytes) {
    memcpy(bytes, ((import *)record->foreign)->data, record->size);
    return NULL;
}

static const char *store(memory *record, const void *bytes) {
    memcpy(((import *)record->foreign)->data, bytes, record->size);
    return NULL;
}

static void released(memory *record, const char *call) {
    descriptor_close(&((import *)record->foreign)->descriptor, call);
}

static void dispose(memory *record) {
    import *import = record->foreign;
    external_memory_unmap(import->data, &import->file);
}

static const owner exporter = {"imports", CL_INVALID_MEM_OBJECT, fetch, store, released, dispose};

static cl_int parse(const char *call, const cl_mem_properties *at, uint32_t *kind, int *fd) {
    for (; *at; at++) {
        if (*at == MEM_DEVICE_HANDLE_LIST) {
            while (*++at)
                if ((cl_device_id)*at != standin_device) return CL_INVALID_DEVICE;
            continue;
        }
        bool opaque = *at == CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR;
        if (opaque ? !options.opaque_fd : *at != CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR || !options.dma_buf) {
            violation(call, "property 0x%lX is not advertised", (unsigned long)*at);
            return CL_INVALID_PROPERTY;
        }
        if (*kind) return CL_INVALID_PROPERTY;
        *kind = opaque ? EXTERNAL_OPAQUE : EXTERNAL_DMA_BUF;
        *fd = (int)*++at;
    }
    return *kind ? CL_SUCCESS : CL_INVALID_PROPERTY;
}

static cl_int inspect(const char *call, int fd, uint32_t kind, size_t size, external_memory *file) {
    if (!descriptor_usable(call, fd) || external_memory_inspect(fd, file)) return CL_INVALID_PROPERTY;
    if (file->record.kind != kind) {
        violation(call, "the descriptor is of another handle type");
        return CL_INVALID_PROPERTY;
    }
    if (kind == EXTERNAL_OPAQUE && !same_device(&file->record)) {
        violation(call, "the opaque descriptor comes from a device with another UUID");
        return CL_INVALID_DEVICE;
    }
    if (size <= file->record.size) return CL_SUCCESS;
    violation(call, "%zu bytes do not fit the allocation of %zu", size, (size_t)file->record.size);
    return CL_INVALID_BUFFER_SIZE;
}

cl_mem import_buffer(const char *call, context *context, const cl_mem_properties *properties, cl_mem_flags flags,
                     size_t size, void *host, cl_int *error) {
    LOCKED;
    uint32_t kind = 0;
    int fd = -1;
    import import;
    TRY_CREATE(parse(call, properties, &kind, &fd));
    if (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR))
        return refuse(CL_INVALID_VALUE, error);
    if (host) return refuse(CL_INVALID_HOST_PTR, error);
    TRY_CREATE(inspect(call, fd, kind, size, &import.file));
    if (!(import.data = external_memory_map(fd, &import.file))) return refuse(CL_OUT_OF_RESOURCES, error);

    /* Host access flags would stop the stand-in's own copies. */
    flags &= CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
    cl_mem handle = next.clCreateBuffer(context->base.handle, flags, size, NULL, error);
    if (!handle) {
        external_memory_unmap(import.data, &import.file);
        return NULL;
    }
    import.descriptor = descriptor_take(fd);
    memory *record = track_memory(handle, context, NULL);
    record->owner = &exporter;
    record->half_size = options.half_size;
    record->foreign = duplicate(&import, sizeof import);
    return handle;
}

static cl_int begin(command *command, cl_uint count, const cl_mem *handles) {
    if (!find(QUEUE, command->handle)) return CL_INVALID_COMMAND_QUEUE;
    TRY(command_begin(command));
    TRY(check_handover(command, &exporter, count, handles));
    return composite_begin(command);
}

static cl_int hook_clEnqueueAcquireExternalMemObjectsKHR(cl_command_queue handle, cl_uint count,
                                                         const cl_mem *handles, WAITS) {
    LOCKED;
    command command = {CALL, handle, WAITS_ARGS};
    TRY(begin(&command, count, handles));
    /* With nothing to hold the queue back, a real device could read the memory at once. */
    queue *queue = command.point.queue;
    bool late = queue->dependent > queue->waited || release_pending(&exporter, NULL);
    for (cl_uint i = 0; i < count; i++) acquire(&command, find(MEMORY, handles[i]), late);
    return composite_end(&command, CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR);
}

static cl_int hook_clEnqueueReleaseExternalMemObjectsKHR(cl_command_queue handle, cl_uint count,
                                                         const cl_mem *handles, WAITS) {
    LOCKED;
    command command = {CALL, handle, WAITS_ARGS};
    TRY(begin(&command, count, handles));
    for (cl_uint i = 0; i < count; i++) release(&command, find(MEMORY, handles[i]));
    return composite_end(&command, CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR);
}

HOOKS { EXTENSION(clEnqueueAcquireExternalMemObjectsKHR), EXTENSION(clEnqueueReleaseExternalMemObjectsKHR); }
