/* Streams and events. */
#include "driver.h"

Status find_stream(CUstream handle, int current, int required, Stream **stream) {
    if (!handle || handle == CU_STREAM_LEGACY) *stream = stream_legacy(current);
    else if (handle == CU_STREAM_PER_THREAD) *stream = stream_per_thread(current);
    else TRY(object_get(STREAM, handle, required, (void **)stream));
    return capture_allows_stream(*stream);
}

#define ENTER_ANY_STREAM(handle) \
    ENTER_CONTEXT;               \
    Stream *stream;              \
    TRY(find_stream(handle, device, ANY_DEVICE, &stream))

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
    ENTER_CONTEXT;
    CREATES(handle);
    ONLY_FLAGS(flags, CU_STREAM_NON_BLOCKING);
    *handle = stream_create(device, !flags)->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) {
    ENTER_CONTEXT;
    FIND(Stream, stream, STREAM, handle, ANY_DEVICE);
    stream_destroy(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
    ENTER_ANY_STREAM(handle);
    return host_poll(stream, stream_end(stream));
}

CUresult cuStreamSynchronize(CUstream handle) {
    ENTER_ANY_STREAM(handle);
    return host_wait(stream_end(stream));
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags) {
    ENTER_ANY_STREAM(handle);
    ONLY_FLAGS(flags, 0);
    FIND(Event, event, EVENT, event_handle, ANY_DEVICE);
    stream_depend(stream, event->mark);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags) {
    ENTER_ANY_STREAM(handle);
    NOT_NULL(flags);
    *flags = stream->blocking || stream->legacy ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

static Status report_context(CUstream handle, CUcontext *context) {
    NOT_NULL(context);
    int current = 0;
    Stream *stream;
    if ((uintptr_t)handle <= (uintptr_t)CU_STREAM_PER_THREAD) TRY(current_device(&current));
    TRY(find_stream(handle, current, ANY_DEVICE, &stream));
    *context = context_of(stream->object.device);
    return OK;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
    ENTER_INITIALIZED;
    return report_context(handle, context);
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green) {
    ENTER_INITIALIZED;
    if (green) *green = NULL;
    return report_context(handle, context);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
    ENTER_CONTEXT;
    CREATES(handle);
    ONLY_FLAGS(flags, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
    *handle = event_create(device)->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
    ENTER_ANY_STREAM(stream_handle);
    FIND(Event, event, EVENT, handle, stream->object.device);
    event_record(event, stream);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle) {
    ENTER_INITIALIZED;
    FIND(Event, event, EVENT, handle, ANY_DEVICE);
    return host_poll(event, event->mark);
}

CUresult cuEventSynchronize(CUevent handle) {
    ENTER_CONTEXT;
    FIND(Event, event, EVENT, handle, ANY_DEVICE);
    return host_wait(event->mark);
}

CUresult cuEventDestroy(CUevent handle) {
    ENTER_CONTEXT;
    FIND(Event, event, EVENT, handle, ANY_DEVICE);
    return object_destroy(event);
}
