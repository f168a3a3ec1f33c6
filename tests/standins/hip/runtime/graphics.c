/* Sharing with OpenGL, which is set up once per process. */
#include "../../streamed/core/graphics.h"

#include "runtime.h"

#ifdef _WIN32
static bool finds_interop(void) { return true; }
#else
#include <dlfcn.h>

static bool finds_interop(void) {
    return dlsym(RTLD_DEFAULT, "MesaGLInteropGLXQueryDeviceInfo") &&
           dlsym(RTLD_DEFAULT, "MesaGLInteropGLXExportObject");
}
#endif

/* What the first hipGLGetDevices found. `context` stays null if it failed. */
static struct {
    bool tried;
    int device;
    void *context;
} joined;

static bool is_joined(void) { return joined.context && joined.device == device; }

API(hipGLGetDevices, (unsigned *count, int *devices, unsigned capacity, hipGLDeviceList list),
    (count, devices, capacity, list)) {
    void *context = gl_context();
    bool first = !joined.tried;
    joined.tried = true;
    REQUIRE(context && !gl_is_egl(), INVALID_VALUE, "no GLX context is current, and HIP will not try again");
    if (first) joined.device = device, joined.context = device == GRAPHICS_DEVICE ? context : NULL;
    REQUIRE(finds_interop(), UNKNOWN, "Mesa's interop symbols are not global, so HIP would crash here");
    REQUIRE(list == hipGLDeviceListAll, NOT_SUPPORTED, "the stand-in has no list %d", list);
    REQUIRE(capacity >= DEVICE_COUNT, INVALID_VALUE, "a capacity of %u leaves devices unsearched", capacity);
    if (!is_joined()) return INVALID_VALUE;
    REQUIRE(context == joined.context, INVALID_VALUE, "HIP was set up for another GL context");
    TRY(graphics_reachable(device));
    return *count = 1, *devices = GRAPHICS_DEVICE, OK;
}

static Status register_object(hipGraphicsResource_t *handle, GLenum target, GLuint name, unsigned flags) {
    if (!is_joined()) return INVALID_VALUE;
    REQUIRE(gl_context() == joined.context, INVALID_VALUE, "HIP would take another context's object %u", name);
    REQUIRE(!flags, INVALID_VALUE, "HIP reads the flags %#x as OpenCL's", flags);
    Resource *resource;
    TRY(graphics_register(device, target, name, READ_WRITE, false, &resource));
    return *handle = resource->object.handle, OK;
}

API(hipGraphicsGLRegisterBuffer, (hipGraphicsResource_t *handle, GLuint name, unsigned flags),
    (handle, name, flags)) {
    CREATES(handle);
    return register_object(handle, GL_BUFFER, name, flags);
}

API(hipGraphicsGLRegisterImage, (hipGraphicsResource_t *handle, GLuint name, GLenum target, unsigned flags),
    (handle, name, target, flags)) {
    CREATES(handle);
    bool known = target == GL_TEXTURE_2D || target == GL_TEXTURE_RECTANGLE || target == GL_TEXTURE_3D;
    return known ? register_object(handle, target, name, flags) : INVALID_VALUE;
}

#define ON_RESOURCE(handle) \
    Resource *resource;     \
    TRY(graphics_find(handle, device, &resource))

API(hipGraphicsUnregisterResource, (hipGraphicsResource_t handle), (handle)) {
    ON_RESOURCE(handle);
    if (object_has_children(resource, VIEW)) violation(OK, "an array that a query made keeps the image alive");
    return graphics_unregister(resource);
}

API(hipGraphicsMapResources, (int count, hipGraphicsResource_t *handles, hipStream_t handle),
    (count, handles, handle)) {
    ON_STREAM(handle);
    count_host_wait(); /* Its glFinish. */
    return graphics_map(count, (void **)handles, stream);
}

API(hipGraphicsUnmapResources, (int count, hipGraphicsResource_t *handles, hipStream_t handle),
    (count, handles, handle)) {
    ON_STREAM(handle);
    REQUIRE(HIP_VERSION_MAJOR < 7 || count < 256, UNKNOWN, "HIP counts the resources in 8 bits");
    TRY(host_wait(stream_end(stream)));
    return graphics_unmap(count, (void **)handles, stream);
}

API(hipGraphicsResourceGetMappedPointer, (void **pointer, size_t *size, hipGraphicsResource_t handle),
    (pointer, size, handle)) {
    CREATES(pointer);
    NOT_NULL(size);
    ON_RESOURCE(handle);
    Memory *memory;
    TRY(graphics_pointer(resource, &memory));
    return *pointer = (void *)memory->address, *size = memory->size, OK;
}

Status view_of_resource(Object *resource, Memory **array) {
    return graphics_array((Resource *)resource, 0, 0, array);
}

API(hipGraphicsSubResourceGetMappedArray,
    (hipArray_t *array, hipGraphicsResource_t handle, unsigned layer, unsigned level),
    (array, handle, layer, level)) {
    CREATES(array);
    ON_RESOURCE(handle);
    REQUIRE(!layer && !level, INVALID_VALUE, "HIP maps level 0 of layer 0 only");
    TRY(view_of_resource(&resource->object, &(Memory *){NULL}));
    return *array = view_create(resource), OK;
}
