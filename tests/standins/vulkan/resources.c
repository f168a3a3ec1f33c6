/* Buffers and images. An image with the linear DRM modifier is a linear image to lavapipe. */
#include "standin.h"

#define MODIFIER_TILING VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT

static Resource describe_buffer(const VkBufferCreateInfo *info) {
    const VkExternalMemoryBufferCreateInfo *external = FIND(info->pNext, EXTERNAL_MEMORY_BUFFER_CREATE_INFO);
    return (Resource){.handle_types = external ? external->handleTypes : 0, .buffer_size = info->size};
}

static Resource describe_image(const VkImageCreateInfo *info) {
    const VkExternalMemoryImageCreateInfo *external = FIND(info->pNext, EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    return (Resource){.handle_types = external ? external->handleTypes : 0,
                      .image = {info->format, info->tiling, info->extent.width, info->extent.height, info->extent.depth,
                                info->mipLevels, info->arrayLayers, info->usage}};
}

static void track_resource(Kind kind, uint64_t id, Device *device, Resource resource) {
    Resource *tracked = track(kind, id, device, sizeof resource);
    memcpy((char *)tracked + sizeof(Object), (char *)&resource + sizeof(Object), sizeof resource - sizeof(Object));
}

static VkResult CreateBuffer(VkDevice handle, const VkBufferCreateInfo *info, const VkAllocationCallbacks *allocator,
                             VkBuffer *buffer) {
    Device *device = device_of(handle);
    ENTER(device, vkCreateBuffer);
    VkResult result = device->CreateBuffer(handle, info, allocator, buffer);
    if (result == VK_SUCCESS) track_resource(BUFFER, ID(*buffer), device, describe_buffer(info));
    return result;
}

static void DestroyBuffer(VkDevice handle, VkBuffer buffer, const VkAllocationCallbacks *allocator) {
    forget(BUFFER, ID(buffer));
    device_of(handle)->DestroyBuffer(handle, buffer, allocator);
}

static VkImageCreateInfo for_lavapipe(Device *device, const VkImageCreateInfo *info, VkImageFormatListCreateInfo *formats) {
    VkImageCreateInfo below = *info;
    if (!device->options.additions || (info->tiling != MODIFIER_TILING && !(describe_image(info).handle_types & DMA_BUF)))
        return below;
    if (info->tiling == MODIFIER_TILING) below.tiling = VK_IMAGE_TILING_LINEAR;
    below.pNext = NULL;
    RELINK(below.pNext, *formats, (VkImageFormatListCreateInfo *)FIND(info->pNext, IMAGE_FORMAT_LIST_CREATE_INFO));
    return below;
}

/* lavapipe cannot be told a pitch, so an explicit layout must have the one that it would choose. */
static bool accept_modifier(const VkImageCreateInfo *info, Resource *resource) {
    const VkImageDrmFormatModifierListCreateInfoEXT *list = FIND(info->pNext, IMAGE_DRM_FORMAT_MODIFIER_LIST_CREATE_INFO_EXT);
    const VkImageDrmFormatModifierExplicitCreateInfoEXT *given =
        FIND(info->pNext, IMAGE_DRM_FORMAT_MODIFIER_EXPLICIT_CREATE_INFO_EXT);
    for (uint32_t i = 0; list && i < list->drmFormatModifierCount; i++)
        if (list->pDrmFormatModifiers[i] == LINEAR_MODIFIER) return true;
    if (!given || given->drmFormatModifier != LINEAR_MODIFIER || given->drmFormatModifierPlaneCount != 1) return false;
    resource->plane_offset = given->pPlaneLayouts[0].offset;
    return given->pPlaneLayouts[0].rowPitch == resource->image.row_pitch && resource->plane_offset % 64 == 0;
}

static VkResult CreateImage(VkDevice handle, const VkImageCreateInfo *info, const VkAllocationCallbacks *allocator,
                            VkImage *image) {
    Device *device = device_of(handle);
    ENTER(device, vkCreateImage);
    VkImageFormatListCreateInfo formats;
    VkImageCreateInfo below = for_lavapipe(device, info, &formats);
    VkResult result = device->CreateImage(handle, &below, allocator, image);
    if (result != VK_SUCCESS) return result;

    Resource resource = describe_image(info);
    if (device->lavapipe && (resource.handle_types || info->tiling == MODIFIER_TILING)) {
        VkSubresourceLayout layout;
        device->GetImageSubresourceLayout(handle, *image, &(VkImageSubresource){VK_IMAGE_ASPECT_COLOR_BIT, 0, 0}, &layout);
        resource.image.row_pitch = layout.rowPitch;
        resource.image.slice_pitch = layout.depthPitch ? layout.depthPitch : layout.arrayPitch;
    }
    if (device->options.additions && info->tiling == MODIFIER_TILING && !accept_modifier(info, &resource)) {
        device->DestroyImage(handle, *image, allocator);
        return VK_ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT;
    }
    track_resource(IMAGE, ID(*image), device, resource);
    return VK_SUCCESS;
}

static void DestroyImage(VkDevice handle, VkImage image, const VkAllocationCallbacks *allocator) {
    forget(IMAGE, ID(image));
    device_of(handle)->DestroyImage(handle, image, allocator);
}

static void GetImageSubresourceLayout(VkDevice handle, VkImage image, const VkImageSubresource *subresource,
                                      VkSubresourceLayout *layout) {
    Device *device = device_of(handle);
    Resource *resource = lookup(IMAGE, ID(image));
    VkImageSubresource below = *subresource;
    if (device->options.additions && below.aspectMask == VK_IMAGE_ASPECT_MEMORY_PLANE_0_BIT_EXT)
        below.aspectMask = VK_IMAGE_ASPECT_COLOR_BIT;
    device->GetImageSubresourceLayout(handle, image, &below, layout);
    if (resource) layout->offset += resource->plane_offset;
}

static VkResult GetImageDrmFormatModifierPropertiesEXT(VkDevice handle, VkImage image,
                                                       VkImageDrmFormatModifierPropertiesEXT *properties) {
    Device *device = device_of(handle);
    if (!device->options.additions) return device->GetImageDrmFormatModifierPropertiesEXT(handle, image, properties);
    properties->drmFormatModifier = LINEAR_MODIFIER;
    return VK_SUCCESS;
}

/* ---- Memory requirements ---- */

static bool must_be_dedicated(Device *device, const Resource *resource) {
    return device->options.dedicated_only && resource->handle_types & (OPAQUE_FD | DMA_BUF);
}

static void amend(Device *device, const Resource *resource, VkMemoryRequirements *requirements, void *chain) {
    if (!resource) return;
    requirements->size += resource->plane_offset;
    bool optimal = resource->image.width && resource->image.tiling == VK_IMAGE_TILING_OPTIMAL;
    if (device->options.discrete) requirements->memoryTypeBits = resource->handle_types || optimal ? 1 : 3;
    VkMemoryDedicatedRequirements *dedicated = FIND(chain, MEMORY_DEDICATED_REQUIREMENTS);
    if (dedicated && must_be_dedicated(device, resource))
        dedicated->prefersDedicatedAllocation = dedicated->requiresDedicatedAllocation = VK_TRUE;
}

static void GetBufferMemoryRequirements(VkDevice handle, VkBuffer buffer, VkMemoryRequirements *out) {
    Device *device = device_of(handle);
    device->GetBufferMemoryRequirements(handle, buffer, out);
    amend(device, lookup(BUFFER, ID(buffer)), out, NULL);
}

static void GetImageMemoryRequirements(VkDevice handle, VkImage image, VkMemoryRequirements *out) {
    Device *device = device_of(handle);
    device->GetImageMemoryRequirements(handle, image, out);
    amend(device, lookup(IMAGE, ID(image)), out, NULL);
}

static void GetBufferMemoryRequirements2(VkDevice handle, const VkBufferMemoryRequirementsInfo2 *info,
                                         VkMemoryRequirements2 *out) {
    Device *device = device_of(handle);
    device->GetBufferMemoryRequirements2(handle, info, out);
    amend(device, lookup(BUFFER, ID(info->buffer)), &out->memoryRequirements, out->pNext);
}

static void GetImageMemoryRequirements2(VkDevice handle, const VkImageMemoryRequirementsInfo2 *info,
                                        VkMemoryRequirements2 *out) {
    Device *device = device_of(handle);
    device->GetImageMemoryRequirements2(handle, info, out);
    amend(device, lookup(IMAGE, ID(info->image)), &out->memoryRequirements, out->pNext);
}

static void GetDeviceBufferMemoryRequirements(VkDevice handle, const VkDeviceBufferMemoryRequirements *info,
                                              VkMemoryRequirements2 *out) {
    Device *device = device_of(handle);
    Resource resource = describe_buffer(info->pCreateInfo);
    device->GetDeviceBufferMemoryRequirements(handle, info, out);
    amend(device, &resource, &out->memoryRequirements, out->pNext);
}

static void GetDeviceImageMemoryRequirements(VkDevice handle, const VkDeviceImageMemoryRequirements *info,
                                             VkMemoryRequirements2 *out) {
    Device *device = device_of(handle);
    Resource resource = describe_image(info->pCreateInfo);
    VkImageFormatListCreateInfo formats;
    VkImageCreateInfo image = for_lavapipe(device, info->pCreateInfo, &formats);
    VkDeviceImageMemoryRequirements below = *info;
    below.pCreateInfo = &image;
    device->GetDeviceImageMemoryRequirements(handle, &below, out);
    amend(device, &resource, &out->memoryRequirements, out->pNext);
}

/* ---- Binding ---- */

/* Returns the offset for the driver. */
static VkDeviceSize note_binding(Device *device, Resource *resource, VkDeviceMemory handle, VkDeviceSize offset) {
    Memory *memory = lookup(MEMORY, ID(handle));
    if (!resource || !memory) return offset;
    if (must_be_dedicated(device, resource) && !memory->dedicated)
        violation("an external buffer or image is bound to memory that is not dedicated, on a DEDICATED_ONLY device");
    offset += resource->plane_offset;
    if (resource->image.width) {
        resource->image.offset = offset;
        note_bound_image(device, memory, &resource->image);
    }
    return offset;
}

static VkResult BindBufferMemory(VkDevice handle, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
    Device *device = device_of(handle);
    ENTER(device, vkBindBufferMemory);
    return device->BindBufferMemory(handle, buffer, memory, note_binding(device, lookup(BUFFER, ID(buffer)), memory, offset));
}

static VkResult BindImageMemory(VkDevice handle, VkImage image, VkDeviceMemory memory, VkDeviceSize offset) {
    Device *device = device_of(handle);
    ENTER(device, vkBindImageMemory);
    return device->BindImageMemory(handle, image, memory, note_binding(device, lookup(IMAGE, ID(image)), memory, offset));
}

static VkResult BindBufferMemory2(VkDevice handle, uint32_t count, const VkBindBufferMemoryInfo *infos) {
    Device *device = device_of(handle);
    ENTER(device, vkBindBufferMemory);
    for (uint32_t i = 0; i < count; i++)
        note_binding(device, lookup(BUFFER, ID(infos[i].buffer)), infos[i].memory, infos[i].memoryOffset);
    return device->BindBufferMemory2(handle, count, infos);
}

static VkResult BindImageMemory2(VkDevice handle, uint32_t count, const VkBindImageMemoryInfo *infos) {
    Device *device = device_of(handle);
    ENTER(device, vkBindImageMemory);
    VkBindImageMemoryInfo below[count + 1];
    for (uint32_t i = 0; i < count; i++) {
        below[i] = infos[i];
        below[i].memoryOffset = note_binding(device, lookup(IMAGE, ID(infos[i].image)), infos[i].memory, infos[i].memoryOffset);
    }
    return device->BindImageMemory2(handle, count, below);
}

const Hook resource_hooks[] = {
    HOOK(CreateBuffer),
    HOOK(DestroyBuffer),
    HOOK(CreateImage),
    HOOK(DestroyImage),
    HOOK(GetImageSubresourceLayout),
    ADDED_HOOK(GetImageDrmFormatModifierPropertiesEXT, ADDS_MODIFIERS),
    HOOK(GetBufferMemoryRequirements),
    HOOK(GetImageMemoryRequirements),
    HOOK(GetBufferMemoryRequirements2),
    HOOK(GetImageMemoryRequirements2),
    HOOK(GetDeviceBufferMemoryRequirements),
    HOOK(GetDeviceImageMemoryRequirements),
    HOOK(BindBufferMemory),
    HOOK(BindImageMemory),
    HOOK(BindBufferMemory2),
    HOOK(BindImageMemory2),
    {0},
};
