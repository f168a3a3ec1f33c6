/* Shared by the cu* entry points, which only check arguments and translate them for the core. */
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cudaGL.h>
#pragma GCC visibility pop

#include "../../streamed/core/capture.h"
#include "../../streamed/core/memory.h"

extern bool initialized;

Status current_device(int *device);
Status check_device(CUdevice device);
CUcontext context_of(int device);

/* Takes the default streams' handles too, which stand for the streams of device `current`. */
Status find_stream(CUstream handle, int current, int required, Stream **stream);
Status shape_from(const CUDA_ARRAY3D_DESCRIPTOR *descriptor, Shape *shape);

#define ENTER_INITIALIZED                                \
    ENTER;                                               \
    if (!initialized) return CUDA_ERROR_NOT_INITIALIZED; \
    TRY(capture_allows_call())

/* Declares `device`, that of the current context. */
#define ENTER_CONTEXT  \
    ENTER_INITIALIZED; \
    int device;        \
    TRY(current_device(&device))

/* Also declares `stream`, which must belong to the current context. */
#define ENTER_STREAM(handle) \
    ENTER_CONTEXT;           \
    Stream *stream;          \
    TRY(find_stream(handle, device, device, &stream))
