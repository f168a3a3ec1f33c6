/* External memory, and the semaphores that Linux lacks. */
#include "../../streamed/core/imports.h"

#include "runtime.h"

API(hipImportExternalMemory, (hipExternalMemory_t *handle, const hipExternalMemoryHandleDesc *given),
    (handle, given)) {
    CREATES(handle);
    ONLY_FLAGS(given->flags, 1);
    REQUIRE(given->size && given->type == hipExternalMemoryHandleTypeOpaqueFd, INVALID_VALUE,
            "the size is zero, or the type is not a descriptor's");
    /* The descriptor stays the caller's, and a bad one is reported as a lack of memory. */
    int own = fcntl(given->handle.fd, F_DUPFD_CLOEXEC, 0);
    Import *import;
    if (own < 0) return OUT_OF_MEMORY;
    if (import_memory(device, own, given->size, given->flags, true, &import)) return close(own), OUT_OF_MEMORY;
    return *handle = import->object.handle, OK;
}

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
#if HIP_VERSION_MAJOR > 6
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

API(hipImportExternalSemaphore, (hipExternalSemaphore_t *handle, const hipExternalSemaphoreHandleDesc *given),
    (handle, given)) {
    return violation(NOT_SUPPORTED, "Linux has no semaphores, and a build with assertions aborts here");
}
