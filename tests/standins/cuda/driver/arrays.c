/* Arrays and surfaces. */
#include "../../streamed/core/kernels.h"
#include "driver.h"

static const struct {
    CUarray_format name;
    Number number;
    unsigned bytes;
} formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, UNSIGNED, 1},  {CU_AD_FORMAT_UNSIGNED_INT16, UNSIGNED, 2},
    {CU_AD_FORMAT_UNSIGNED_INT32, UNSIGNED, 4}, {CU_AD_FORMAT_SIGNED_INT8, SIGNED, 1},
    {CU_AD_FORMAT_SIGNED_INT16, SIGNED, 2},     {CU_AD_FORMAT_SIGNED_INT32, SIGNED, 4},
    {CU_AD_FORMAT_HALF, FLOATING, 2},           {CU_AD_FORMAT_FLOAT, FLOATING, 4},
};

Status shape_from(const CUDA_ARRAY3D_DESCRIPTOR *descriptor, Shape *shape) {
    unsigned flags = descriptor->Flags;
    ONLY_FLAGS(flags, CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP |
                          CUDA_ARRAY3D_TEXTURE_GATHER | CUDA_ARRAY3D_COLOR_ATTACHMENT);
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (formats[i].name != descriptor->Format) continue;
        *shape = (Shape){
            .width = descriptor->Width,
            .height = descriptor->Height,
            .depth = descriptor->Depth,
            .format = {formats[i].number, formats[i].bytes, descriptor->NumChannels},
            .layered = flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP),
            .cube = flags & CUDA_ARRAY3D_CUBEMAP,
            .surface = flags & CUDA_ARRAY3D_SURFACE_LDST,
            .api_flags = flags,
        };
        return OK;
    }
    return violation(INVALID_VALUE, "the stand-in has no array format %#x", descriptor->Format);
}

CUresult cuArray3DCreate(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *descriptor) {
    ENTER_CONTEXT;
    CREATES(handle);
    NOT_NULL(descriptor);
    Shape shape;
    Memory *array;
    TRY(shape_from(descriptor, &shape));
    TRY(array_allocate(device, &shape, &array));
    *handle = array->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray handle) {
    ENTER_CONTEXT;
    NOT_NULL(descriptor);
    FIND(Memory, array, ARRAY, handle, ANY_DEVICE);
    Shape shape = array->shape;
    *descriptor = (CUDA_ARRAY3D_DESCRIPTOR){
        .Width = shape.width,
        .Height = shape.height,
        .Depth = shape.depth,
        .NumChannels = shape.format.channels,
        .Flags = shape.api_flags | (shape.surface ? CUDA_ARRAY3D_SURFACE_LDST : 0),
    };
    for (size_t i = 0; i < COUNT(formats); i++)
        if (formats[i].number == shape.format.number && formats[i].bytes == shape.format.bytes)
            descriptor->Format = formats[i].name;
    return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray handle) {
    ENTER_CONTEXT;
    FIND(Memory, array, ARRAY, handle, ANY_DEVICE);
    REQUIRE(array->origin == ALLOCATED, INVALID_HANDLE, "the array belongs to a mapping");
    return object_destroy(array);
}

CUresult cuSurfObjectCreate(CUsurfObject *handle, const CUDA_RESOURCE_DESC *descriptor) {
    ENTER_CONTEXT;
    CREATES(handle);
    NOT_NULL(descriptor);
    ONLY_FLAGS(descriptor->flags, 0);
    REQUIRE(descriptor->resType == CU_RESOURCE_TYPE_ARRAY, INVALID_VALUE, "a surface needs an array");
    FIND(Memory, array, ARRAY, descriptor->res.array.hArray, device);
    Object *surface;
    TRY(surface_create(array, &surface));
    *handle = (uintptr_t)surface->handle;
    return CUDA_SUCCESS;
}

CUresult cuSurfObjectDestroy(CUsurfObject handle) {
    ENTER_CONTEXT;
    FIND(Object, surface, SURFACE, handle, device);
    return object_destroy(surface);
}
