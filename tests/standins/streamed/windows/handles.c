/* Imports from Win32 handles, which the stand-in GPU of tests/windows/standin makes. */
#include <string.h>

#include "../../../windows/standin/payloads.h"
#include "../core/imports.h"
#include "../core/mesa.h"

static Status open_handle(int device, Handle handle, PayloadKind kind, Payload **payload) {
    if (!kind) return NOT_SUPPORTED;
    REQUIRE(!handle.win32_name, INVALID_VALUE, "there is a name as well as a handle");
    *payload = open_payload(handle.win32, kind);
    REQUIRE(*payload, INVALID_VALUE, "%p is not an open handle of type %d", handle.win32, handle.type);
    return device == GRAPHICS_DEVICE ? OK : UNKNOWN;
}

static PayloadKind memory_kind(int type) {
    switch (type) {
    case MEMORY_NT: return OPAQUE_NT;
    case MEMORY_KMT: return OPAQUE_KMT;
    case MEMORY_D3D12_HEAP: return HEAP;
    case MEMORY_D3D12_RESOURCE: return RESOURCE;
    default: return 0;
    }
}

static PayloadKind semaphore_kind(int type) {
    switch (type) {
    case BINARY_NT: return BINARY;
    case BINARY_KMT: return KMT_BINARY;
    case D3D12_FENCE: return FENCE;
    case TIMELINE_NT: return TIMELINE;
    default: return 0;
    }
}

Status import_memory(int device, Handle handle, uint64_t size, bool dedicated, bool takes_dma_buf,
                     Import **made) {
    Payload *payload;
    TRY(open_handle(device, handle, memory_kind(handle.type), &payload));
    external_record record = {
        .dedicated = payload->dedicated ? EXTERNAL_DEDICATED : EXTERNAL_NOT_DEDICATED,
        .size = payload->size,
        .buffer_size = payload->dedicated && !payload->image.width ? payload->size : 0,
        .image = payload->image,
    };
    TRY(import_check(&record, size, dedicated));
    Import *import = *made = object_new(EXTERNAL_MEMORY, sizeof *import, device, "external_memory");
    import->record = record;
    import->bytes = payload->bytes;
    return OK;
}

Status semaphore_import(int device, Handle handle, Semaphore **made) {
    Payload *payload;
    TRY(open_handle(device, handle, semaphore_kind(handle.type), &payload));
    *made = object_new(SEMAPHORE, sizeof **made, device, "external_semaphore");
    (*made)->shared = &payload->semaphore;
    return OK;
}

Status import_let_go(Import *import) { return OK; }
Status semaphore_let_go(Semaphore *semaphore) { return OK; }

void shared_signal(external_semaphore *shared, uint64_t point) {
    if (point > shared->value) shared->value = point;
}

bool shared_poll(external_semaphore *shared, uint64_t point) { return reach(payload_of(shared), point); }

static bool (*waiting_step)(void);

static void take_step(void) {
    LOCKED;
    bool (*step)(void) = waiting_step;
    if (step && step()) waiting_step = NULL;
}

/* Every waiter is in this process, and asks by itself. */
void keep_calling(bool (*step)(void)) {
    waiting_step = step;
    attach_engine(take_step);
}

void mesa_uuid(unsigned char uuid[16]) { memcpy(uuid, GPU_UUID, 16); }

Status device_luid(int device, char luid[8]) {
    memcpy(luid, GPU_LUID, 8);
    luid[0] += device;
    return OK;
}
