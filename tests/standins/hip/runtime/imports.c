/* What is mapped onto external memory. ../linux and ../windows have the imports themselves. */
#include "../../streamed/core/imports.h"

#include "runtime.h"

API(hipExternalMemoryGetMappedBuffer,
    (void **pointer, hipExternalMemory_t handle, const hipExternalMemoryBufferDesc *part), (pointer, handle, part)) {
    CREATES(pointer);
    ONLY_FLAGS(part->flags, 0);
    REQUIRE(!part->offset, INVALID_VALUE, "copies would ignore the offset of this mapping");
    FIND(Import, import, EXTERNAL_MEMORY, handle, device);
    Memory *buffer;
    TRY(import_buffer(import, part->offset, part->size, &buffer));
    return *pointer = (void *)buffer->address, OK;
}

API(hipDestroyExternalMemory, (hipExternalMemory_t handle), (handle)) {
    FIND(Import, import, EXTERNAL_MEMORY, handle, device);
    return import_destroy(import);
}

/* HIP 6 declares this, and on Linux does not export it. */
#if HIP_VERSION_MAJOR > 6 || defined _WIN32
API(hipExternalMemoryGetMappedMipmappedArray,
    (hipMipmappedArray_t *levels, hipExternalMemory_t handle, const hipExternalMemoryMipmappedArrayDesc *image),
    (levels, handle, image)) {
    CREATES(levels);
    ONLY_FLAGS(image->flags, 0);
    FIND(Import, import, EXTERNAL_MEMORY, handle, device);
    hipChannelFormatDesc bits = image->formatDesc;
    Number number = bits.f == hipChannelFormatKindFloat    ? FLOATING
                    : bits.f == hipChannelFormatKindSigned ? SIGNED
                                                           : UNSIGNED;
    Format format = {number, bits.x / 8, (bits.x + bits.y + bits.z + bits.w) / at_least_one(bits.x)};
    Shape shape = {image->extent.width, image->extent.height, image->extent.depth, format};
    Mipmap *mipmap;
    TRY(import_image(import, image->offset, shape, image->numLevels, true, &mipmap));
    return *levels = mipmap->object.handle, OK;
}
#endif

API(hipMipmappedArrayGetLevel, (hipArray_t *array, hipMipmappedArray_t handle, unsigned level),
    (array, handle, level)) {
    CREATES(array);
    FIND(Mipmap, mipmap, MIPMAPPED_ARRAY, handle, device);
    REQUIRE(!level, NOT_SUPPORTED, "the stand-in gives level 0 only");
    return *array = view_create(mipmap), OK;
}

API(hipMipmappedArrayDestroy, (hipMipmappedArray_t handle), (handle)) {
    FIND(Mipmap, mipmap, MIPMAPPED_ARRAY, handle, device);
    if (object_has_children(mipmap, VIEW)) violation(OK, "an array that a query made keeps the image alive");
    return mipmap_destroy(mipmap);
}
