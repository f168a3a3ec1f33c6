/* The version, errors, devices, streams and events. */
#include <stdio.h>
#include <string.h>

#include "../../streamed/core/imports.h"
#include "../../streamed/core/mesa.h"
#include "runtime.h"

__thread int device;
static __thread Status last_error;

hipError_t remember(Status status) {
    /* Before 7 the next call overwrites an error. From 7 it stays until someone takes it. */
    if (HIP_VERSION_MAJOR < 7 || (status && status != NOT_READY)) last_error = status;
    return (hipError_t)status;
}

hipError_t hipPeekAtLastError(void) { return (hipError_t)last_error; }

hipError_t hipGetLastError(void) {
    hipError_t error = hipPeekAtLastError();
    last_error = OK;
    return error;
}

const char *hipGetErrorName(hipError_t error) {
    return error == hipErrorNoDevice ? "hipErrorNoDevice" : "hipErrorOfTheStandIn";
}

/* Debian 12's headers are 5.2's, whose structures are those of 5.7. */
static int version(void) { return options.version ?: HIP_VERSION < 50700000 ? 50700000 : HIP_VERSION; }

hipError_t hipRuntimeGetVersion(int *result) {
    *result = version();
    return hipSuccess;
}

static Status check_device(int ordinal) { return ordinal >= 0 && ordinal < DEVICE_COUNT ? OK : INVALID_DEVICE; }

API(hipGetDeviceCount, (int *count), (count)) { return *count = DEVICE_COUNT, OK; }

API(hipGetDevice, (int *result), (result)) { return *result = device, OK; }

API(hipSetDevice, (int ordinal), (ordinal)) {
    TRY(check_device(ordinal));
    return device = ordinal, OK;
}

static Status describe(hipDeviceProp_t *properties, int ordinal) {
    TRY(check_device(ordinal));
    *properties = (hipDeviceProp_t){.totalGlobalMem = DEVICE_MEMORY_SIZE, .gcnArchName = ARCHITECTURE};
    snprintf(properties->name, sizeof properties->name, "HIP stand-in %d", ordinal);
    return OK;
}

#if HIP_VERSION_MAJOR == 5
API(hipGetDeviceProperties, (hipDeviceProp_t *out, int ordinal), (out, ordinal)) { return describe(out, ordinal); }
#else
API(hipGetDevicePropertiesR0600, (hipDeviceProp_t *out, int ordinal), (out, ordinal)) {
    TRY(describe(out, ordinal));
    device_luid(ordinal, out->luid); /* On Linux it stays zero. */
    return OK;
}
#endif

API(hipDeviceGetAttribute, (int *value, hipDeviceAttribute_t which, int ordinal), (value, which, ordinal)) {
    TRY(check_device(ordinal));
    *value = which == hipDeviceAttributeIntegrated ? options.integrated : which == hipDeviceAttributeCanMapHostMemory;
    return OK;
}

API(hipDeviceGetUuid, (hipUUID *uuid, hipDevice_t ordinal), (uuid, ordinal)) {
    TRY(check_device(ordinal));
    memcpy(uuid->bytes, "0123456789abcde", 15);
    uuid->bytes[15] = '0' + ordinal;
    return OK;
}

/* Mesa's UUID for an AMD GPU is the four numbers of its PCI address. Device 0 gives those of llvmpipe's,
 * except on Windows, where only its LUID can match. */
API(hipDeviceGetPCIBusId, (char *text, int size, int ordinal), (text, size, ordinal)) {
    TRY(check_device(ordinal));
    unsigned address[4] = {0, ordinal + 3};
#ifndef _WIN32
    if (ordinal == GRAPHICS_DEVICE && options.has_uuid) memcpy(address, options.uuid, sizeof address);
    else if (ordinal == GRAPHICS_DEVICE) mesa_uuid((unsigned char *)address);
#endif
    int length = snprintf(text, size, "%04x:%02x:%02x.%01x", address[0], address[1], address[2], address[3]);
    return length < size ? OK : INVALID_VALUE;
}

hipError_t hipDeviceSynchronize(void) {
    ENTER;
    return remember(capture_allows_call() ?: host_wait_device(device));
}

static Status find_any_stream(hipStream_t handle, int required, Stream **stream) {
    bool legacy = !handle || (handle == (hipStream_t)1 && version() >= 60200000);
    if (legacy) *stream = stream_legacy(device);
    else if (handle == hipStreamPerThread) *stream = stream_per_thread(device);
    else TRY(object_get(STREAM, handle, required, (void **)stream));
    return capture_allows_stream(*stream);
}

Status find_stream(hipStream_t handle, Stream **stream) { return find_any_stream(handle, device, stream); }

#define ON_ANY_STREAM(handle) \
    Stream *stream;           \
    TRY(find_any_stream(handle, ANY_DEVICE, &stream))

API(hipStreamCreateWithFlags, (hipStream_t *handle, unsigned flags), (handle, flags)) {
    CREATES(handle);
    ONLY_FLAGS(flags, hipStreamNonBlocking);
    return *handle = stream_create(device, !flags)->object.handle, OK;
}

API(hipStreamDestroy, (hipStream_t handle), (handle)) {
    FIND(Stream, stream, STREAM, handle, ANY_DEVICE);
    return stream_destroy(stream), OK;
}

API(hipStreamGetDevice, (hipStream_t handle, hipDevice_t *ordinal), (handle, ordinal)) {
    ON_ANY_STREAM(handle);
    return *ordinal = stream->object.device, OK;
}

API(hipStreamQuery, (hipStream_t handle), (handle)) {
    ON_ANY_STREAM(handle);
    return host_poll(stream, stream_end(stream));
}

API(hipStreamSynchronize, (hipStream_t handle), (handle)) {
    ON_ANY_STREAM(handle);
    return host_wait(stream_end(stream));
}

API(hipStreamWaitEvent, (hipStream_t handle, hipEvent_t mark, unsigned flags), (handle, mark, flags)) {
    ON_ANY_STREAM(handle);
    ONLY_FLAGS(flags, 0);
    FIND(Event, event, EVENT, mark, ANY_DEVICE);
    return stream_depend(stream, event->mark), OK;
}

API(hipEventCreateWithFlags, (hipEvent_t *handle, unsigned flags), (handle, flags)) {
    CREATES(handle);
    ONLY_FLAGS(flags, hipEventDisableTiming);
    return *handle = event_create(device)->object.handle, OK;
}

API(hipEventRecord, (hipEvent_t mark, hipStream_t handle), (mark, handle)) {
    ON_ANY_STREAM(handle);
    FIND(Event, event, EVENT, mark, stream->object.device);
    return event_record(event, stream), OK;
}

API(hipEventQuery, (hipEvent_t mark), (mark)) {
    FIND(Event, event, EVENT, mark, ANY_DEVICE);
    if (HIP_VERSION_MAJOR > 5)
        TRY(capture_spoil(event->mark.stream, CAPTURED_EVENT, "the event's stream has begun to capture"));
    return host_poll(event, event->mark);
}
