/* Allocations: recording exports, checking imports, and dma-bufs, which lavapipe sees as host memory. */
#include "standin.h"

#include <inttypes.h>

static const char *kind_name(uint32_t kind) { return kind == EXTERNAL_DMA_BUF ? "a dma-buf" : "an opaque fd"; }

static Resource *dedicated_resource(const VkMemoryAllocateInfo *info) {
    const VkMemoryDedicatedAllocateInfo *dedicated = FIND(info->pNext, MEMORY_DEDICATED_ALLOCATE_INFO);
    if (!dedicated) return NULL;
    return dedicated->image ? lookup(IMAGE, ID(dedicated->image)) : lookup(BUFFER, ID(dedicated->buffer));
}

#define REFUSE(...) return violation("vkAllocateMemory: " __VA_ARGS__), false

/* A file that is no export at all is refused without a violation: only trying can tell a caller that. */
static bool check_import(Device *device, const VkMemoryAllocateInfo *info, const VkImportMemoryFdInfoKHR *import,
                         external_memory *file) {
    static const uint8_t unknown[VK_UUID_SIZE];
    if (!is_callers("vkAllocateMemory", import->fd) || external_memory_inspect(import->fd, file)) return false;

    const external_record *record = &file->record;
    uint32_t kind = import->handleType == DMA_BUF ? EXTERNAL_DMA_BUF : EXTERNAL_OPAQUE;
    bool exact = kind == EXTERNAL_OPAQUE && record->exporter == EXTERNAL_BY_VULKAN;
    if (kind != record->kind) REFUSE("%s is imported as %s", kind_name(record->kind), kind_name(kind));
    if (exact ? info->allocationSize != record->size : info->allocationSize > record->size)
        REFUSE("allocationSize is %" PRIu64 ", but the exporter allocated %" PRIu64, info->allocationSize, record->size);
    if (kind == EXTERNAL_DMA_BUF) return true;

    if (memcmp(record->device_uuid, unknown, VK_UUID_SIZE) && memcmp(record->device_uuid, device->uuid, VK_UUID_SIZE))
        REFUSE("the opaque fd comes from a device with another UUID");
    if (exact && info->memoryTypeIndex != record->memory_type)
        REFUSE("memoryTypeIndex is %u, but the exporter's was %u", info->memoryTypeIndex, record->memory_type);
    Resource *resource = dedicated_resource(info);
    if (record->dedicated == EXTERNAL_DEDICATED && !resource) REFUSE("the export is dedicated, but the import is not");
    if (exact && record->dedicated == EXTERNAL_NOT_DEDICATED && resource)
        REFUSE("the import is dedicated, but the export is not");
    if (exact && resource && resource->buffer_size != record->buffer_size)
        REFUSE("the import is dedicated to a buffer of %" PRIu64 " bytes, but the export to one of %" PRIu64 " (0: an image)",
               resource->buffer_size, record->buffer_size);
    return true;
}

static bool check_handle_types(Device *device, const VkMemoryAllocateInfo *info, VkExternalMemoryHandleTypeFlags types) {
    if (types & DMA_BUF && !(device->enabled & ADDS_DMA_BUF)) REFUSE("VK_EXT_external_memory_dma_buf is not enabled");
    if (types & DMA_BUF && types != DMA_BUF) REFUSE("dma-buf is compatible with no other handle type");
    if (types && info->memoryTypeIndex != 0) REFUSE("memory type %u cannot be shared", info->memoryTypeIndex);
    if (device->options.discrete && FIND(info->pNext, IMPORT_MEMORY_HOST_POINTER_INFO_EXT))
        REFUSE("this device cannot import host memory");
    return true;
}

static VkResult allocate_dma_buf(Device *device, VkMemoryAllocateInfo below, int imported, Memory *memory,
                                 VkDeviceMemory *handle) {
    memory->dma_buf = imported >= 0 ? fcntl(imported, F_DUPFD_CLOEXEC, 0)
                                    : external_memory_create(EXTERNAL_DMA_BUF, below.allocationSize, &memory->file);
    if (memory->dma_buf < 0) return VK_ERROR_TOO_MANY_OBJECTS;
    VkImportMemoryHostPointerInfoEXT host = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, below.pNext,
                                             HOST_POINTER, external_memory_map(memory->dma_buf, &memory->file)};
    below.pNext = &host;
    below.allocationSize = memory->file.record.size;
    VkResult result = host.pHostPointer ? device->AllocateMemory(device->handle, &below, NULL, handle)
                                        : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (result == VK_SUCCESS) {
        memory->dma_buf_data = host.pHostPointer;
        return result;
    }
    if (host.pHostPointer) external_memory_unmap(host.pHostPointer, &memory->file);
    close(memory->dma_buf);
    return result;
}

/* lavapipe gets a duplicate, since some versions close the descriptor even when the import fails. */
static VkResult import_opaque(Device *device, VkMemoryAllocateInfo below, int imported, VkDeviceMemory *handle) {
    VkImportMemoryFdInfoKHR import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, below.pNext, OPAQUE_FD,
                                      fcntl(imported, F_DUPFD_CLOEXEC, 0)};
    below.pNext = &import;
    struct stat before, after;
    if (fstat(import.fd, &before) != 0) return VK_ERROR_TOO_MANY_OBJECTS;
    VkResult result = device->AllocateMemory(device->handle, &below, NULL, handle);
    if (result != VK_SUCCESS && fstat(import.fd, &after) == 0 && after.st_ino == before.st_ino) close(import.fd);
    return result;
}

static VkResult allocate_on_standin(Device *device, const VkMemoryAllocateInfo *info, const VkImportMemoryFdInfoKHR *import,
                                    Memory *memory, VkDeviceMemory *handle) {
    VkExternalMemoryHandleTypeFlags types = memory->exportable | (import ? import->handleType : 0);
    if (!check_handle_types(device, info, types))
        return import ? VK_ERROR_INVALID_EXTERNAL_HANDLE : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkMemoryAllocateInfo below = *info;
    below.memoryTypeIndex = 0;
    if (!import && types != DMA_BUF) return device->AllocateMemory(device->handle, &below, NULL, handle);

    VkMemoryAllocateFlagsInfo flags;
    below.pNext = NULL;
    RELINK(below.pNext, flags, (VkMemoryAllocateFlagsInfo *)FIND(info->pNext, MEMORY_ALLOCATE_FLAGS_INFO));
    VkResult result = types == DMA_BUF ? allocate_dma_buf(device, below, import ? import->fd : -1, memory, handle)
                                       : import_opaque(device, below, import->fd, handle);
    if (result == VK_SUCCESS && import) memory->consumed = consume(import->fd);
    return result;
}

static void release_memory(Object *object) {
    Memory *memory = (Memory *)object;
    close_consumed(&memory->consumed);
    if (!memory->dma_buf_data) return;
    external_memory_unmap(memory->dma_buf_data, &memory->file);
    close(memory->dma_buf);
}

static VkResult AllocateMemory(VkDevice handle, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *allocator,
                               VkDeviceMemory *out) {
    Device *device = device_of(handle);
    ENTER(device, vkAllocateMemory);
    const VkExportMemoryAllocateInfo *export = FIND(info->pNext, EXPORT_MEMORY_ALLOCATE_INFO);
    const VkImportMemoryFdInfoKHR *import = FIND(info->pNext, IMPORT_MEMORY_FD_INFO_KHR);
    if (import && !import->handleType) import = NULL;
    Resource *resource = dedicated_resource(info);
    Memory memory = {.exportable = export ? export->handleTypes : 0,
                     .dedicated = resource,
                     .imported = import,
                     .type = info->memoryTypeIndex};

    if (import && device->lavapipe && !check_import(device, info, import, &memory.file) && device->options.additions)
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    VkResult result = device->options.additions ? allocate_on_standin(device, info, import, &memory, out)
                                                : device->AllocateMemory(handle, info, allocator, out);
    if (result != VK_SUCCESS) return result;

    if (!import) {
        external_record *record = &memory.file.record;
        if (!memory.dma_buf_data) *record = (external_record){.kind = EXTERNAL_OPAQUE, .size = info->allocationSize};
        record->exporter = EXTERNAL_BY_VULKAN;
        record->dedicated = resource ? EXTERNAL_DEDICATED : EXTERNAL_NOT_DEDICATED;
        record->memory_type = info->memoryTypeIndex;
        memcpy(record->device_uuid, device->uuid, VK_UUID_SIZE);
        if (resource) {
            record->buffer_size = resource->buffer_size;
            record->image = resource->image;
        }
    }
    Memory *tracked = track(MEMORY, ID(*out), device, sizeof memory);
    memcpy((char *)tracked + sizeof(Object), (char *)&memory + sizeof(Object), sizeof memory - sizeof(Object));
    tracked->object.release = release_memory;
    return VK_SUCCESS;
}

static void FreeMemory(VkDevice handle, VkDeviceMemory memory, const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    forget(MEMORY, ID(memory));
    device->FreeMemory(handle, memory, device->options.additions ? NULL : allocator);
}

static VkResult MapMemory(VkDevice handle, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                          VkMemoryMapFlags flags, void **data) {
    Device *device = device_of(handle);
    ENTER(device, vkMapMemory);
    Memory *tracked = lookup(MEMORY, ID(memory));
    if (!device->options.discrete || (tracked && tracked->type != 0))
        return device->MapMemory(handle, memory, offset, size, flags, data);
    violation("vkMapMemory: the memory is not host-visible");
    return VK_ERROR_MEMORY_MAP_FAILED;
}

/* ---- Exporting ---- */

static VkResult export_fd(Device *device, Memory *memory, const VkMemoryGetFdInfoKHR *info, int *fd) {
    VkResult result;
    if (memory->dma_buf_data)
        result = (*fd = fcntl(memory->dma_buf, F_DUPFD_CLOEXEC, 0)) < 0 ? VK_ERROR_TOO_MANY_OBJECTS : VK_SUCCESS;
    else
        result = device->GetMemoryFdKHR(device->handle, info, fd);
    if (result != VK_SUCCESS || memory->imported || !device->lavapipe) return result;

    external_memory file = memory->file;
    if (!memory->dma_buf_data && external_memory_inspect(*fd, &file)) return result;
    file.record = memory->file.record;
    memory->exported = external_memory_describe(*fd, &file);
    return result;
}

static VkResult GetMemoryFdKHR(VkDevice handle, const VkMemoryGetFdInfoKHR *info, int *fd) {
    Device *device = device_of(handle);
    ENTER(device, vkGetMemoryFdKHR);
    Memory *memory = lookup(MEMORY, ID(info->memory));
    if (memory && memory->exportable & info->handleType) return export_fd(device, memory, info, fd);
    violation("vkGetMemoryFdKHR: the memory was not allocated for export as handle type %#x", info->handleType);
    return device->options.additions ? VK_ERROR_TOO_MANY_OBJECTS : device->GetMemoryFdKHR(handle, info, fd);
}

static VkResult GetMemoryFdPropertiesKHR(VkDevice handle, VkExternalMemoryHandleTypeFlagBits type, int fd,
                                         VkMemoryFdPropertiesKHR *properties) {
    Device *device = device_of(handle);
    if (!device->options.additions) return device->GetMemoryFdPropertiesKHR(handle, type, fd, properties);
    external_memory file;
    if (type != DMA_BUF || external_memory_inspect(fd, &file) || file.record.kind != EXTERNAL_DMA_BUF)
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    properties->memoryTypeBits = 1;
    return VK_SUCCESS;
}

/* lavapipe lays out every image alike, so nothing else would show that the two sides disagree. */
static void check_same_image(const external_image *ours, const external_image *theirs) {
    if (ours->format == theirs->format && ours->tiling == theirs->tiling && ours->width == theirs->width &&
        ours->height == theirs->height && ours->depth == theirs->depth && ours->levels == theirs->levels &&
        ours->layers == theirs->layers)
        return;
    violation("vkBindImageMemory: the image is %ux%ux%u, format %u, tiling %u, %u levels; "
              "the exporter's is %ux%ux%u, format %u, tiling %u, %u levels",
              ours->width, ours->height, ours->depth, ours->format, ours->tiling, ours->levels, theirs->width,
              theirs->height, theirs->depth, theirs->format, theirs->tiling, theirs->levels);
}

void note_bound_image(Device *device, Memory *memory, const external_image *image) {
    external_record *record = &memory->file.record;
    if (memory->imported) {
        if (record->kind == EXTERNAL_OPAQUE && record->image.width && record->image.offset == image->offset)
            check_same_image(image, &record->image);
        return;
    }
    record->image = *image;
    VkMemoryGetFdInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, (VkDeviceMemory)memory->object.id, OPAQUE_FD};
    int fd;
    if (memory->exported && export_fd(device, memory, &info, &fd) == VK_SUCCESS) close(fd);
}

const Hook memory_hooks[] = {
    HOOK(AllocateMemory), HOOK(FreeMemory), HOOK(MapMemory), HOOK(GetMemoryFdKHR), HOOK(GetMemoryFdPropertiesKHR), {0},
};
