/* Memory, arrays, copies and kernels. */
#include "../../streamed/core/copies.h"
#include "../../streamed/core/imports.h"
#include "../../streamed/core/kernels.h"
#include "runtime.h"

static Status allocate(void **pointer, size_t size, Origin origin) {
    Memory *memory;
    TRY(memory_allocate(device, size, origin, &memory));
    return *pointer = (void *)memory->address, OK;
}

static Status destroy(void *pointer, Origin origin) {
    Memory *memory = memory_starting_at((uintptr_t)pointer, origin);
    REQUIRE(memory, INVALID_VALUE, "%p is not the start of live memory of this kind", pointer);
    return object_destroy(memory);
}

API(hipMalloc, (void **pointer, size_t size), (pointer, size)) {
    CREATES(pointer);
    return allocate(pointer, size, ALLOCATED);
}

API(hipFree, (void *pointer), (pointer)) {
    TRY(destroy(pointer, memory_starting_at((uintptr_t)pointer, FROM_EXTERNAL) ? FROM_EXTERNAL : ALLOCATED));
    return host_wait_device(device);
}

/* HIP gives no start for memory that it did not allocate. */
API(hipMemGetAddressRange, (hipDeviceptr_t *start, size_t *size, hipDeviceptr_t pointer), (start, size, pointer)) {
    Memory *memory = memory_at((uintptr_t)pointer);
    if (!memory) return NOT_FOUND;
    return *start = memory->origin == ALLOCATED ? (void *)memory->address : NULL, *size = memory->size, OK;
}

API(hipHostMalloc, (void **pointer, size_t size, unsigned flags), (pointer, size, flags)) {
    CREATES(pointer);
    ONLY_FLAGS(flags, hipHostMallocPortable | hipHostMallocMapped);
    return allocate(pointer, size, HOST_ALLOCATED);
}

API(hipHostFree, (void *pointer), (pointer)) { return destroy(pointer, HOST_ALLOCATED); }

API(hipHostRegister, (void *pointer, size_t size, unsigned flags), (pointer, size, flags)) {
    ONLY_FLAGS(flags, hipHostRegisterPortable | hipHostRegisterMapped);
    return memory_register(device, pointer, size, &(Memory *){NULL});
}

API(hipHostUnregister, (void *pointer), (pointer)) { return destroy(pointer, HOST_REGISTERED); }

API(hipHostGetDevicePointer, (void **pointer, void *host, unsigned flags), (pointer, host, flags)) {
    CREATES(pointer);
    ONLY_FLAGS(flags, 0);
    Memory *memory = memory_at((uintptr_t)host);
    return memory && is_host(memory) ? (*pointer = host, OK) : INVALID_VALUE;
}

API(hipPointerGetAttribute, (void *data, hipPointer_attribute which, hipDeviceptr_t pointer),
    (data, which, pointer)) {
    if (which != HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return NOT_SUPPORTED;
    Memory *memory = memory_at((uintptr_t)pointer);
    *(int *)data = memory ? memory->object.device : -2;
    return memory ? OK : INVALID_VALUE;
}

static Status format_from(enum hipArray_Format name, unsigned channels, Format *format) {
    switch (name) {
    case HIP_AD_FORMAT_UNSIGNED_INT8: return *format = (Format){UNSIGNED, 1, channels}, OK;
    case HIP_AD_FORMAT_UNSIGNED_INT16: return *format = (Format){UNSIGNED, 2, channels}, OK;
    case HIP_AD_FORMAT_UNSIGNED_INT32: return *format = (Format){UNSIGNED, 4, channels}, OK;
    case HIP_AD_FORMAT_SIGNED_INT8: return *format = (Format){SIGNED, 1, channels}, OK;
    case HIP_AD_FORMAT_SIGNED_INT16: return *format = (Format){SIGNED, 2, channels}, OK;
    case HIP_AD_FORMAT_SIGNED_INT32: return *format = (Format){SIGNED, 4, channels}, OK;
    case HIP_AD_FORMAT_HALF: return *format = (Format){FLOATING, 2, channels}, OK;
    case HIP_AD_FORMAT_FLOAT: return *format = (Format){FLOATING, 4, channels}, OK;
    }
    return violation(INVALID_VALUE, "%#x is not an array format", name);
}

API(hipArray3DCreate, (hipArray_t *handle, const HIP_ARRAY3D_DESCRIPTOR *wanted), (handle, wanted)) {
    CREATES(handle);
    ONLY_FLAGS(wanted->Flags, 0);
    Shape shape = {wanted->Width, wanted->Height, wanted->Depth};
    Memory *array;
    TRY(format_from(wanted->Format, wanted->NumChannels, &shape.format));
    TRY(array_allocate(device, &shape, &array));
    return *handle = array->object.handle, OK;
}

hipArray_t view_create(void *owner) {
    return ((Object *)object_child(VIEW, sizeof(Object), owner, "array_view"))->handle;
}

Status find_array(hipArray_t handle, Memory **array) {
    Object *view = object_find(VIEW, handle);
    if (!view) return object_get(ARRAY, handle, device, (void **)array);
    REQUIRE(view->owner->alive, INVALID_HANDLE, "the array's image is gone");
    if (view->owner->kind == MIPMAPPED_ARRAY) return mipmap_level((Mipmap *)view->owner, 0, array);
    return view_of_resource(view->owner, array);
}

/* The format is always that of bytes, as the real one is for a registered image of half floats. */
API(hipArray3DGetDescriptor, (HIP_ARRAY3D_DESCRIPTOR *out, hipArray_t handle), (out, handle)) {
    Memory *array;
    TRY(find_array(handle, &array));
    Shape shape = array->shape;
    *out = (HIP_ARRAY3D_DESCRIPTOR){shape.width, shape.height, at_least_one(shape.depth),
                                    HIP_AD_FORMAT_UNSIGNED_INT8, shape.format.channels};
    return OK;
}

API(hipArrayDestroy, (hipArray_t handle), (handle)) {
    FIND(Object, array, object_find(VIEW, handle) ? VIEW : ARRAY, handle, device);
    return object_destroy(array);
}

API(hipMemsetD8Async, (hipDeviceptr_t pointer, unsigned char byte, size_t size, hipStream_t handle),
    (pointer, byte, size, handle)) {
    ON_STREAM(handle);
    return fill((uintptr_t)pointer, byte, size, stream, true);
}

API(hipMemcpyAsync, (void *to, const void *from, size_t size, hipMemcpyKind kind, hipStream_t handle),
    (to, from, size, kind, handle)) {
    ON_STREAM(handle);
    REQUIRE(kind == hipMemcpyDefault, NOT_SUPPORTED, "the stand-in infers every copy's direction");
    Place ends[] = {{IN_EITHER, (uintptr_t)to}, {IN_EITHER, (uintptr_t)from}};
    return copy(ends[0], ends[1], (Extent){size, 1, 1}, stream, true);
}

static Status locate(Place *place, hipMemoryType type, const void *host, void *linear, hipArray_t handle) {
    if (type == hipMemoryTypeHost) return place->space = IN_HOST, place->address = (uintptr_t)host, OK;
    if (type == hipMemoryTypeDevice) return place->space = IN_DEVICE, place->address = (uintptr_t)linear, OK;
    REQUIRE(type == hipMemoryTypeArray, INVALID_VALUE, "%d is not a memory type of this version", type);
    Memory *array;
    TRY(find_array(handle, &array));
    return place->space = IN_ARRAY, place->address = (uintptr_t)array->object.handle, OK;
}

#define END(job, end) {.x = job->end##XInBytes, job->end##Y, job->end##Z, job->end##Pitch, job->end##Height}

API(hipDrvMemcpy3DAsync, (const HIP_MEMCPY3D *job, hipStream_t handle), (job, handle)) {
    ON_STREAM(handle);
    Place to = END(job, dst), from = END(job, src);
    TRY(locate(&to, job->dstMemoryType, job->dstHost, job->dstDevice, job->dstArray));
    TRY(locate(&from, job->srcMemoryType, job->srcHost, job->srcDevice, job->srcArray));
    if (HIP_VERSION_MAJOR == 6 && to.space == IN_HOST && memory_at(to.address))
        REQUIRE(job->dstDevice == job->dstHost, INVALID_VALUE, "6.1 reads a pinned target from dstDevice");
    if (HIP_VERSION < 60200000 && (to.space == IN_ARRAY) != (from.space == IN_ARRAY)) {
        uintptr_t linear = (to.space == IN_ARRAY ? from : to).address;
        Memory *memory = memory_at(linear);
        REQUIRE(!memory || memory->address == linear, INVALID_VALUE, "this version ignores the pointer's offset");
    }
    return copy(to, from, (Extent){job->WidthInBytes, job->Height, job->Depth}, stream, true);
}

API(hipModuleLoadData, (hipModule_t *handle, const void *image), (handle, image)) {
    CREATES(handle);
    Module *module;
    TRY(module_load(device, image, &module));
    return *handle = module->object.handle, OK;
}

API(hipModuleGetFunction, (hipFunction_t *handle, hipModule_t from, const char *name), (handle, from, name)) {
    CREATES(handle);
    FIND(Module, module, MODULE, from, device);
    Function *function;
    TRY(module_function(module, name, &function));
    return *handle = function->object.handle, OK;
}

API(hipModuleLaunchKernel,
    (hipFunction_t kernel, unsigned across, unsigned down, unsigned deep, unsigned x, unsigned y, unsigned z,
     unsigned shared_bytes, hipStream_t handle, void **arguments, void **extra),
    (kernel, across, down, deep, x, y, z, shared_bytes, handle, arguments, extra)) {
    ON_STREAM(handle);
    FIND(Function, function, FUNCTION, kernel, device);
    REQUIRE(!extra && !shared_bytes, NOT_SUPPORTED, "the stand-in has no packed arguments or shared memory");
    REQUIRE((uint64_t)across * x <= UINT32_MAX, INVALID_VALUE, "HIP counts a row of threads in 32 bits");
    return launch(function, (unsigned[]){across, down, deep}, (unsigned[]){x, y, z}, arguments, stream);
}
