/* Imports of Win32 handles, and the semaphores that only Windows has. */
#include "../../streamed/core/imports.h"

#include "../runtime/runtime.h"

API(hipImportExternalMemory, (hipExternalMemory_t *handle, const hipExternalMemoryHandleDesc *given),
    (handle, given)) {
    CREATES(handle);
    ONLY_FLAGS(given->flags, 1);
    Import *import;
    TRY(import_memory(device, HANDLE_IN(given), given->size, given->flags, false, &import));
    return *handle = import->object.handle, OK;
}

API(hipImportExternalSemaphore, (hipExternalSemaphore_t *handle, const hipExternalSemaphoreHandleDesc *given),
    (handle, given)) {
    CREATES(handle);
    ONLY_FLAGS(given->flags, 0);
    REQUIRE(given->type <= hipExternalSemaphoreHandleTypeD3D12Fence, INVALID_VALUE, "HIP has no timelines");
    Semaphore *semaphore;
    TRY(semaphore_import(device, HANDLE_IN(given), &semaphore));
    return *handle = semaphore->object.handle, OK;
}

#define OPERATION(Verb, verb)                                                                             \
    API(hip##Verb##ExternalSemaphoresAsync,                                                               \
        (const hipExternalSemaphore_t *handles, const hipExternalSemaphore##Verb##Params *parameters,     \
         unsigned count, hipStream_t handle),                                                             \
        (handles, parameters, count, handle)) {                                                           \
        ON_STREAM(handle);                                                                                \
        for (unsigned i = 0; i < count; i++) {                                                            \
            ONLY_FLAGS(parameters[i].flags, 0);                                                           \
            FIND(Semaphore, semaphore, SEMAPHORE, handles[i], device);                                    \
            TRY(semaphore_##verb(semaphore, parameters[i].params.fence.value, stream));                   \
        }                                                                                                 \
        return OK;                                                                                        \
    }

OPERATION(Signal, signal)
OPERATION(Wait, wait)

API(hipDestroyExternalSemaphore, (hipExternalSemaphore_t handle), (handle)) {
    FIND(Semaphore, semaphore, SEMAPHORE, handle, device);
    return semaphore_destroy(semaphore);
}
