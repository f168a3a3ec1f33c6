/* What the stand-ins agree on about the descriptors that pass between them.
 *
 * No function here closes, keeps or seeks a descriptor that it is given: ownership is the importing
 * stand-in's to model. Functions that return `const char *` give NULL, or else what is wrong.
 * Define _GNU_SOURCE before the first #include.
 */
#ifndef STANDINS_EXTERNAL_H
#define STANDINS_EXTERNAL_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "sharing.h"

#define EXTERNAL_PAGE 4096u
#define EXTERNAL_FOREVER UINT64_MAX

static inline uint64_t external_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static inline int external_new_file(const char *name, uint64_t size) {
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0) return -1;
    if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0) return fd;
    close(fd);
    return -1;
}

/* ---- Semaphores --------------------------------------------------------------------------------- */

#define EXTERNAL_SEMAPHORE_MAGIC UINT64_C(0x4d45534e49445453)

/* Returns a new descriptor, or -1. `initial` applies to timelines. */
static inline int external_semaphore_create(uint32_t type, uint64_t initial) {
    external_semaphore state = {EXTERNAL_SEMAPHORE_MAGIC, type, 0, type == EXTERNAL_TIMELINE ? initial : 0, 0, 0, 0};
    int fd = external_new_file("stand-in semaphore", sizeof state);
    if (fd < 0 || pwrite(fd, &state, sizeof state, 0) == (ssize_t)sizeof state) return fd;
    close(fd);
    return -1;
}

/* NULL unless `fd` is a stand-in semaphore. The mapping outlives the descriptor. */
static inline external_semaphore *external_semaphore_map(int fd) {
    external_semaphore state;
    if (pread(fd, &state, sizeof state, 0) != (ssize_t)sizeof state) return NULL;
    if (state.magic != EXTERNAL_SEMAPHORE_MAGIC) return NULL;
    void *mapped = mmap(NULL, sizeof state, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return mapped == MAP_FAILED ? NULL : (external_semaphore *)mapped;
}

static inline void external_semaphore_unmap(external_semaphore *semaphore) {
    munmap(semaphore, sizeof *semaphore);
}

static inline void external_raise(external_semaphore *semaphore, uint64_t *word, uint64_t point) {
    for (uint64_t seen; (seen = __atomic_load_n(word, __ATOMIC_SEQ_CST)) < point;) {
        if (!__sync_bool_compare_and_swap(word, seen, point)) continue;
        __atomic_add_fetch(&semaphore->changes, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_futex, &semaphore->changes, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    }
}

static inline bool external_reach(external_semaphore *semaphore, const uint64_t *word, uint64_t point,
                                  uint64_t timeout_ns) {
    for (uint64_t start = external_now_ns();;) {
        uint32_t changes = __atomic_load_n(&semaphore->changes, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(word, __ATOMIC_SEQ_CST) >= point) return true;
        uint64_t spent = external_now_ns() - start;
        if (spent >= timeout_ns) return false;
        struct timespec nap = {0, timeout_ns - spent < 500000000 ? (long)(timeout_ns - spent) : 500000000};
        syscall(SYS_futex, &semaphore->changes, FUTEX_WAIT, changes, &nap, NULL, 0);
    }
}

static inline void external_semaphore_signal(external_semaphore *semaphore, uint64_t point) {
    external_raise(semaphore, &semaphore->value, point);
}

/* False on timeout; a timeout of 0 polls. Either way the signaller can see that `point` is wanted. */
static inline bool external_semaphore_wait(external_semaphore *semaphore, uint64_t point, uint64_t timeout_ns) {
    external_raise(semaphore, &semaphore->wanted, point);
    return external_reach(semaphore, &semaphore->value, point, timeout_ns);
}

/* For a queue that runs only when something waits for it. Once it has issued a signal, one of its
 * threads must sit here with `point` one above the current value, and run the queue on true: the
 * waiter may be in another library or process, and has no other way to ask. */
static inline bool external_semaphore_wait_until_wanted(external_semaphore *semaphore, uint64_t point,
                                                        uint64_t timeout_ns) {
    return external_reach(semaphore, &semaphore->wanted, point, timeout_ns);
}

/* ---- Memory -------------------------------------------------------------------------------------
 *
 * Mesa's opaque fd is a file: an external_mesa_header, then the data at header.offset (one page). It
 * is a memfd or an unlinked temporary file, by build. The stand-ins keep an external_record in the
 * unused middle of the first page. A stand-in dma-buf is a memfd with the data at 0, as in a real one,
 * and the record in one extra page at the end.
 */

#define EXTERNAL_RECORD_MAGIC UINT64_C(0x4d454d4e49445453)
#define EXTERNAL_RECORD_OFFSET 1024u
#define EXTERNAL_MESA_SLACK 40u /* What Mesa's files hold beyond the size asked for. */

typedef struct {
    uint64_t file_size, offset;
    uint8_t build[16]; /* A hash that the importing Mesa compares with its own. */
} external_mesa_header;

typedef struct {
    external_record record;
    uint64_t data_offset, record_offset; /* In the file; data_offset is a multiple of the page size. */
} external_memory;

static inline const char *external_memory_inspect(int fd, external_memory *memory) {
    struct stat status;
    external_mesa_header header;
    memset(memory, 0, sizeof *memory);
    if (fstat(fd, &status) != 0) return "the descriptor is not open";
    uint64_t file_size = (uint64_t)status.st_size;
    if (!S_ISREG(status.st_mode) || file_size <= EXTERNAL_PAGE ||
        pread(fd, &header, sizeof header, 0) != (ssize_t)sizeof header)
        return "the descriptor is not exported memory";

    bool opaque = header.file_size == file_size && header.offset % EXTERNAL_PAGE == 0 && header.offset != 0 &&
                  header.offset + EXTERNAL_MESA_SLACK < file_size;
    external_record *record = &memory->record;
    memory->data_offset = opaque ? header.offset : 0;
    memory->record_offset = opaque ? EXTERNAL_RECORD_OFFSET : file_size - EXTERNAL_PAGE;
    if (pread(fd, record, sizeof *record, (off_t)memory->record_offset) == (ssize_t)sizeof *record &&
        record->magic == EXTERNAL_RECORD_MAGIC)
        return NULL;
    memset(record, 0, sizeof *record);
    if (!opaque) return "the descriptor is not exported memory";
    record->kind = EXTERNAL_OPAQUE;
    record->size = file_size - header.offset - EXTERNAL_MESA_SLACK;
    return NULL;
}

/* Stores memory->record in the file, for importers to check against. */
static inline bool external_memory_describe(int fd, external_memory *memory) {
    memory->record.magic = EXTERNAL_RECORD_MAGIC;
    return pwrite(fd, &memory->record, sizeof memory->record, (off_t)memory->record_offset) ==
           (ssize_t)sizeof memory->record;
}

/* Maps record.size bytes of data, or gives NULL. The mapping outlives the descriptor. */
static inline void *external_memory_map(int fd, const external_memory *memory) {
    void *data = mmap(NULL, memory->record.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)memory->data_offset);
    return data == MAP_FAILED ? NULL : data;
}

static inline void external_memory_unmap(void *data, const external_memory *memory) {
    munmap(data, memory->record.size);
}

/* The test layer neither counts nor alters an instance with this application name. */
#define EXTERNAL_PROBE_NAME "stand-in probe"

/* The hash depends on how Mesa was built, so it is read from one real export. */
static inline bool external_probe_mesa(external_mesa_header *header) {
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!loader) return false;
    PFN_vkGetInstanceProcAddr find;
    *(void **)&find = dlsym(loader, "vkGetInstanceProcAddr");
    VkInstance instance = VK_NULL_HANDLE;
#define EXTERNAL_VK(name) ((PFN_##name)find(instance, #name))
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pApplicationName = EXTERNAL_PROBE_NAME,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                          .pApplicationInfo = &application};
    if (EXTERNAL_VK(vkCreateInstance)(&instance_info, NULL, &instance) != VK_SUCCESS) return false;

    VkPhysicalDevice candidates[16];
    uint32_t count = 16;
    if (EXTERNAL_VK(vkEnumeratePhysicalDevices)(instance, &count, candidates) < 0) count = 0;
    bool found = false;
    for (uint32_t i = 0; i < count && !found; i++) {
        VkPhysicalDeviceProperties properties;
        EXTERNAL_VK(vkGetPhysicalDeviceProperties)(candidates[i], &properties);
        if (!strstr(properties.deviceName, "llvmpipe")) continue;
        float priority = 1;
        const char *extension = VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME;
        VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
        VkDeviceCreateInfo device_info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                          .queueCreateInfoCount = 1,
                                          .pQueueCreateInfos = &queue,
                                          .enabledExtensionCount = 1,
                                          .ppEnabledExtensionNames = &extension};
        VkDevice device;
        if (EXTERNAL_VK(vkCreateDevice)(candidates[i], &device_info, NULL, &device) != VK_SUCCESS) continue;
        VkExportMemoryAllocateInfo exported = {.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                               .handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
        VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                           .pNext = &exported,
                                           .allocationSize = EXTERNAL_PAGE};
        VkMemoryGetFdInfoKHR request = {.sType = VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR,
                                        .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
        if (EXTERNAL_VK(vkAllocateMemory)(device, &allocation, NULL, &request.memory) == VK_SUCCESS) {
            int fd;
            if (EXTERNAL_VK(vkGetMemoryFdKHR)(device, &request, &fd) == VK_SUCCESS) {
                found = pread(fd, header, sizeof *header, 0) == (ssize_t)sizeof *header;
                close(fd);
            }
            EXTERNAL_VK(vkFreeMemory)(device, request.memory, NULL);
        }
        EXTERNAL_VK(vkDestroyDevice)(device, NULL);
    }
    EXTERNAL_VK(vkDestroyInstance)(instance, NULL);
#undef EXTERNAL_VK
    return found;
}

/* Returns a descriptor of `size` zeroed bytes, or -1. This process's lavapipe and llvmpipe really import
 * an opaque one; making the first takes a short-lived Vulkan instance. Callers serialise. */
static inline int external_memory_create(uint32_t kind, uint64_t size, external_memory *memory) {
    static external_mesa_header mesa;
    bool opaque = kind == EXTERNAL_OPAQUE;
    if (opaque && mesa.offset == 0 && !external_probe_mesa(&mesa)) return -1;

    uint64_t pages = (size + EXTERNAL_PAGE - 1) / EXTERNAL_PAGE * EXTERNAL_PAGE;
    external_mesa_header header = mesa;
    header.file_size = opaque ? mesa.offset + size + EXTERNAL_MESA_SLACK : pages + EXTERNAL_PAGE;
    memset(memory, 0, sizeof *memory);
    memory->record.kind = kind;
    memory->record.exporter = EXTERNAL_BY_COMPUTE;
    memory->record.dedicated = EXTERNAL_NOT_DEDICATED;
    memory->record.size = opaque ? size : pages;
    memory->data_offset = opaque ? mesa.offset : 0;
    memory->record_offset = opaque ? EXTERNAL_RECORD_OFFSET : pages;

    int fd = external_new_file(opaque ? "stand-in memory" : "stand-in dma-buf", header.file_size);
    if (fd < 0) return -1;
    bool written = !opaque || pwrite(fd, &header, sizeof header, 0) == (ssize_t)sizeof header;
    if (opaque) /* Mesa finds the start of its mapping from the word before the data. */
        written &= pwrite(fd, &header.offset, 8, (off_t)header.offset - 8) == 8;
    if (written && external_memory_describe(fd, memory)) return fd;
    close(fd);
    return -1;
}

#endif
