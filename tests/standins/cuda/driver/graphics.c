#include "driver.h"

#include "../../streamed/core/graphics.h"

enum { INTENT_FLAGS = CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY | CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD };

/* Also declares `resource`. */
#define ENTER_RESOURCE(handle) \
    ENTER_CONTEXT;             \
    Resource *resource;        \
    TRY(graphics_find(handle, device, &resource))

/* The register flags and the map flags agree on these two bits. */
static Status intent_from(unsigned flags, Intent *intent) {
    REQUIRE((flags & INTENT_FLAGS) != INTENT_FLAGS, INVALID_VALUE,
            "read-only and write-discard exclude each other");
    *intent = flags & CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY       ? READ_ONLY
              : flags & CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD ? WRITE_DISCARD
                                                                 : READ_WRITE;
    return OK;
}

static Status register_object(CUgraphicsResource *handle, int device, GLenum target, GLuint name,
                              unsigned flags) {
    Intent intent = READ_WRITE;
    Resource *resource;
    TRY(intent_from(flags, &intent));
    TRY(graphics_register(device, target, name, intent, flags & CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST,
                          &resource));
    *handle = resource->object.handle;
    return OK;
}

CUresult cuGLGetDevices(unsigned *count, CUdevice *devices, unsigned capacity, CUGLDeviceList list) {
    ENTER_INITIALIZED;
    NOT_NULL(count);
    REQUIRE(list >= CU_GL_DEVICE_LIST_ALL && list <= CU_GL_DEVICE_LIST_NEXT_FRAME, INVALID_VALUE,
            "%d is not a device list", list);
    *count = 0;
    if (options.no_device) return CUDA_ERROR_NO_DEVICE;
    TRY(graphics_reachable(GRAPHICS_DEVICE));
    *count = 1;
    if (capacity && devices) devices[0] = GRAPHICS_DEVICE;
    return CUDA_SUCCESS;
}

CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *handle, GLuint name, unsigned flags) {
    ENTER_CONTEXT;
    CREATES(handle);
    ONLY_FLAGS(flags, INTENT_FLAGS);
    return register_object(handle, device, GL_BUFFER, name, flags);
}

CUresult cuGraphicsGLRegisterImage(CUgraphicsResource *handle, GLuint name, GLenum target, unsigned flags) {
    ENTER_CONTEXT;
    CREATES(handle);
    ONLY_FLAGS(flags, INTENT_FLAGS | CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST |
                          CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER);
    switch (target) {
    case GL_TEXTURE_2D:
    case GL_TEXTURE_RECTANGLE:
    case GL_TEXTURE_CUBE_MAP:
    case GL_TEXTURE_3D:
    case GL_TEXTURE_2D_ARRAY:
    case GL_RENDERBUFFER: return register_object(handle, device, target, name, flags);
    default: return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGraphicsUnregisterResource(CUgraphicsResource handle) {
    ENTER_RESOURCE(handle);
    return graphics_unregister(resource);
}

CUresult cuGraphicsResourceSetMapFlags(CUgraphicsResource handle, unsigned flags) {
    ENTER_RESOURCE(handle);
    ONLY_FLAGS(flags, INTENT_FLAGS);
    REQUIRE(!resource->mapped, ALREADY_MAPPED, "the resource is mapped");
    return intent_from(flags, &resource->intent);
}

CUresult cuGraphicsMapResources(unsigned count, CUgraphicsResource *handles, CUstream stream_handle) {
    ENTER_STREAM(stream_handle);
    return graphics_map(count, (void **)handles, stream);
}

CUresult cuGraphicsUnmapResources(unsigned count, CUgraphicsResource *handles, CUstream stream_handle) {
    ENTER_STREAM(stream_handle);
    return graphics_unmap(count, (void **)handles, stream);
}

CUresult cuGraphicsResourceGetMappedPointer(CUdeviceptr *pointer, size_t *size, CUgraphicsResource handle) {
    ENTER_RESOURCE(handle);
    CREATES(pointer);
    Memory *memory;
    TRY(graphics_pointer(resource, &memory));
    *pointer = memory->address;
    if (size) *size = memory->size;
    return CUDA_SUCCESS;
}

CUresult cuGraphicsSubResourceGetMappedArray(CUarray *array_handle, CUgraphicsResource handle, unsigned index,
                                             unsigned level) {
    ENTER_RESOURCE(handle);
    CREATES(array_handle);
    Memory *array;
    TRY(graphics_array(resource, index, level, &array));
    *array_handle = array->object.handle;
    return CUDA_SUCCESS;
}
