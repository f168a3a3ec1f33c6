/* Shared by the hip* entry points, which check arguments, add HIP's quirks and translate for the core. */
#pragma once

#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR > 5
#include <hip/amd_detail/amd_hip_gl_interop.h>
#endif
#pragma GCC visibility pop

#include "../../streamed/core/capture.h"
#include "../../streamed/core/memory.h"

extern __thread int device; /* The thread's current one. */

/* Keeps a call's result for hipGetLastError. */
hipError_t remember(Status status);

/* Defines an entry point, whose body follows and returns a Status. */
#define UNPACK(...) __VA_ARGS__
#define API(name, parameters, arguments)                                  \
    static Status name##_body(Call *call_, UNPACK parameters);            \
    EXPORT hipError_t name(UNPACK parameters) {                           \
        LOCKED;                                                           \
        static Call *call;                                                \
        Status status = call_begin(&call, #name);                         \
        if (!status && options.no_device) status = NO_DEVICE;             \
        if (!status) status = capture_allows_call();                      \
        return remember(status ?: name##_body(call, UNPACK arguments));   \
    }                                                                     \
    static Status name##_body(Call *call_, UNPACK parameters)

Status find_stream(hipStream_t handle, Stream **stream);
#define ON_STREAM(handle) \
    Stream *stream;       \
    TRY(find_stream(handle, &stream))

/* An array that a query made for a registered image or a level. The application must destroy it. */
#define VIEW SURFACE
hipArray_t view_create(void *owner);
Status view_of_resource(Object *resource, Memory **array);
Status find_array(hipArray_t handle, Memory **array);
