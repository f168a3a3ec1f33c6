/* Imports of descriptors, and the semaphores that Linux lacks. */
#include "../../streamed/linux/descriptors.h"
#include "../runtime/runtime.h"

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
    if (import_memory(device, (Handle){MEMORY_FD, own}, given->size, given->flags, true, &import))
        return close(own), OUT_OF_MEMORY;
    return *handle = import->object.handle, OK;
}

API(hipImportExternalSemaphore, (hipExternalSemaphore_t *handle, const hipExternalSemaphoreHandleDesc *given),
    (handle, given)) {
    return violation(NOT_SUPPORTED, "Linux has no semaphores, and a build with assertions aborts here");
}
