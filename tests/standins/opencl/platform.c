/* The invented platform and device, and what they say about themselves. */
#include "standin.h"

#define TEXT(text) answer(text, strlen(text) + 1, QUERY_ARGS)
#define MAX_EXTENSIONS 128

/* The loader dispatches through a handle's first word, for any call that has no hook. */
static void *unhooked[512];
static void *platform_handle = unhooked, *device_handle = unhooked;
const cl_platform_id standin_platform = (cl_platform_id)&platform_handle;
const cl_device_id standin_device = (cl_device_id)&device_handle;

static cl_int unsupported(void) { return CL_INVALID_OPERATION; }

static cl_device_id pocl;

static void find_pocl(void) {
    cl_platform_id platforms[16];
    cl_uint count;
    if (next.clGetPlatformIDs(COUNT(platforms), platforms, &count)) return;
    for (cl_uint i = 0; i < count && i < COUNT(platforms) && !pocl; i++) {
        char name[256] = "";
        next.clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (!strcmp(name, "Portable Computing Language"))
            next.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &pocl, NULL);
    }
}

cl_device_id pocl_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_pocl);
    return pocl;
}

/* Of PoCL's extensions, only those of the kernel language pass through the layer unharmed. */
static bool inherited(const char *name) {
    return !strncmp(name, "cl_khr_", 7) && (strstr(name, "_atomics") || strstr(name, "_fp") ||
                                            strstr(name, "byte_addressable") || strstr(name, "3d_image_writes"));
}

static cl_int answer_extensions(bool versioned, QUERY) {
    cl_name_version list[MAX_EXTENSIONS];
    size_t length = 0, count = 0;
    TRY(next.clGetDeviceInfo(pocl_device(), CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof list, list, &length));
    for (size_t i = 0; i < length / sizeof *list; i++)
        if (inherited(list[i].name)) list[count++] = list[i];

    bool external = options.opaque_fd || options.dma_buf;
    const struct {
        bool present;
        const char *name;
    } own[] = {
        {true, "cl_khr_icd"},
        {options.gl_sharing, "cl_khr_gl_sharing"},
        {options.gl_sharing && options.gl_event, "cl_khr_gl_event"},
        {external, "cl_khr_device_uuid"},
        {external, "cl_khr_external_memory"},
        {options.opaque_fd, "cl_khr_external_memory_opaque_fd"},
        {options.dma_buf, "cl_khr_external_memory_dma_buf"},
        {options.semaphores, "cl_khr_semaphore"},
        {options.semaphores, "cl_khr_external_semaphore"},
        {options.semaphores, "cl_khr_external_semaphore_opaque_fd"},
    };
    for (size_t i = 0; i < COUNT(own); i++) {
        if (!own[i].present) continue;
        list[count] = (cl_name_version){CL_MAKE_VERSION(1, 0, 0)};
        strcpy(list[count++].name, own[i].name);
    }
    if (versioned) return answer(list, count * sizeof *list, QUERY_ARGS);

    char text[sizeof list], *end = text;
    for (size_t i = 0; i < count; i++) end = stpcpy(stpcpy(end, i ? " " : ""), list[i].name);
    return answer(text, end - text + 1, QUERY_ARGS);
}

static cl_int answer_memory_handles(QUERY) {
    cl_uint types[2], count = 0;
    if (options.opaque_fd) types[count++] = CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR;
    if (options.dma_buf) types[count++] = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR;
    return count ? answer(types, count * sizeof *types, QUERY_ARGS) : CL_INVALID_VALUE;
}

static cl_int answer_semaphores(cl_uint type, QUERY) {
    return options.semaphores ? ANSWER(cl_uint, type) : CL_INVALID_VALUE;
}

static cl_int hook_clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
    if (!platforms && !count) return CL_INVALID_VALUE;
    cl_uint real = 0;
    if (count) *count = 0;
    TRY(next.clGetPlatformIDs(capacity, platforms, &real));
    bool present = pocl_device();
    if (present && platforms && real < capacity) platforms[real] = standin_platform;
    if (count) *count = real + present;
    return enter(CALL);
}

static cl_int hook_clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, QUERY) {
    if (platform != standin_platform) return next.clGetPlatformInfo(platform, name, QUERY_ARGS);
    TRY(enter(CALL));
    switch (name) {
    case CL_PLATFORM_NAME: return TEXT(runtimes[options.runtime].platform);
    case CL_PLATFORM_VENDOR: return TEXT("crossbuf tests");
    case CL_PLATFORM_PROFILE: return TEXT("FULL_PROFILE");
    case CL_PLATFORM_VERSION: return TEXT("OpenCL 3.0 stand-in");
    case CL_PLATFORM_ICD_SUFFIX_KHR: return TEXT("STANDIN");
    case CL_PLATFORM_NUMERIC_VERSION: return ANSWER(cl_version, CL_MAKE_VERSION(3, 0, 0));
    case CL_PLATFORM_HOST_TIMER_RESOLUTION: return ANSWER(cl_ulong, 0);
    case CL_PLATFORM_EXTENSIONS: return answer_extensions(false, QUERY_ARGS);
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION: return answer_extensions(true, QUERY_ARGS);
    case CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR: return answer_memory_handles(QUERY_ARGS);
    case CL_PLATFORM_SEMAPHORE_TYPES_KHR: return answer_semaphores(CL_SEMAPHORE_TYPE_BINARY_KHR, QUERY_ARGS);
    case CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR:
    case CL_PLATFORM_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR:
        return answer_semaphores(CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR, QUERY_ARGS);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int hook_clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint capacity,
                                  cl_device_id *devices, cl_uint *count) {
    if (platform != standin_platform) return next.clGetDeviceIDs(platform, type, capacity, devices, count);
    TRY(enter(CALL));
    if (devices ? !capacity : !count) return CL_INVALID_VALUE;
    bool found = !options.hidden && type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT);
    if (count) *count = found;
    if (found && devices) *devices = standin_device;
    return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int hook_clGetDeviceInfo(cl_device_id device, cl_device_info name, QUERY) {
    if (device != standin_device) return next.clGetDeviceInfo(device, name, QUERY_ARGS);
    TRY(enter(CALL));
    bool external = options.opaque_fd || options.dma_buf;
    uint8_t uuid[CL_UUID_SIZE_KHR];
    const runtime *posing = &runtimes[options.runtime];
    if (name == CL_DRIVER_VERSION && posing->driver_version) return TEXT(posing->driver_version);
    switch (name) {
    case CL_DEVICE_NAME: return TEXT(posing->device);
    case CL_DEVICE_VENDOR: return TEXT("crossbuf tests");
    case CL_DEVICE_VENDOR_ID: return ANSWER(cl_uint, posing->vendor_id);
    case CL_DEVICE_PLATFORM: return ANSWER(cl_platform_id, standin_platform);
    case CL_DEVICE_TYPE: return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_HOST_UNIFIED_MEMORY: return ANSWER(cl_bool, CL_FALSE);
    case CL_DEVICE_SVM_CAPABILITIES: return ANSWER(cl_device_svm_capabilities, 0);
    case CL_DEVICE_EXECUTION_CAPABILITIES: return ANSWER(cl_device_exec_capabilities, CL_EXEC_KERNEL);
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES: return ANSWER(cl_command_queue_properties, CL_QUEUE_PROFILING_ENABLE);
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES: return ANSWER(cl_uint, 0);
    case CL_DEVICE_PARTITION_PROPERTIES: return ANSWER(cl_device_partition_property, 0);
    case CL_DEVICE_BUILT_IN_KERNELS: return TEXT("");
    case CL_DEVICE_EXTENSIONS: return answer_extensions(false, QUERY_ARGS);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION: return answer_extensions(true, QUERY_ARGS);
    case CL_DEVICE_UUID_KHR:
    case CL_DRIVER_UUID_KHR:
        if (!external) return CL_INVALID_VALUE;
        get_uuid(name == CL_DEVICE_UUID_KHR ? DEVICE_UUID : DRIVER_UUID, uuid);
        return answer(uuid, sizeof uuid, QUERY_ARGS);
    case CL_DEVICE_LUID_VALID_KHR: return external ? ANSWER(cl_bool, CL_FALSE) : CL_INVALID_VALUE;
    case CL_DEVICE_LUID_KHR: return external ? ANSWER(uint64_t, 0) : CL_INVALID_VALUE;
    case CL_DEVICE_NODE_MASK_KHR: return external ? ANSWER(cl_uint, 0) : CL_INVALID_VALUE;
    case CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR: return answer_memory_handles(QUERY_ARGS);
    case ASSUME_LINEAR_IMAGES: return external ? answer(NULL, 0, QUERY_ARGS) : CL_INVALID_VALUE;
    case CL_DEVICE_SEMAPHORE_TYPES_KHR: return answer_semaphores(CL_SEMAPHORE_TYPE_BINARY_KHR, QUERY_ARGS);
    case CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR:
    case CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR:
        return answer_semaphores(CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR, QUERY_ARGS);
    default: return next.clGetDeviceInfo(pocl_device(), name, QUERY_ARGS);
    }
}

static cl_int hook_clRetainDevice(cl_device_id device) {
    return device == standin_device ? enter(CALL) : next.clRetainDevice(device);
}

static cl_int hook_clReleaseDevice(cl_device_id device) {
    return device == standin_device ? enter(CALL) : next.clReleaseDevice(device);
}

/* An address is no promise of support, so every one is given whatever the options say. */
static void *hook_clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    if (platform != standin_platform) return next.clGetExtensionFunctionAddressForPlatform(platform, name);
    return enter(CALL) ? NULL : extension_function(name);
}

HOOKS {
    for (size_t i = 0; i < COUNT(unhooked); i++) unhooked[i] = unsupported;
    HOOK(clGetPlatformIDs), HOOK(clGetPlatformInfo), HOOK(clGetExtensionFunctionAddressForPlatform);
    HOOK(clGetDeviceIDs), HOOK(clGetDeviceInfo), HOOK(clRetainDevice), HOOK(clReleaseDevice);
}
