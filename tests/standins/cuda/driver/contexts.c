/* Primary contexts only, so a context and its device are one and the same. */
#include "driver.h"

enum { STACK_DEPTH = 64 };

static int retains[DEVICE_COUNT];
static __thread int stack[STACK_DEPTH], depth;

CUcontext context_of(int device) { return (CUcontext)&retains[device]; }

static Status device_of(CUcontext context, int *device) {
    for (*device = 0; *device < DEVICE_COUNT; ++*device)
        if (context == context_of(*device)) return OK;
    return violation(INVALID_CONTEXT, "%p is not a context", (void *)context);
}

Status current_device(int *device) {
    REQUIRE(depth, INVALID_CONTEXT, "no context is current on this thread");
    *device = stack[depth - 1];
    REQUIRE(retains[*device], CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context was released");
    return OK;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER_INITIALIZED;
    CREATES(context);
    TRY(check_device(device));
    retains[device]++;
    *context = context_of(device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    ENTER_INITIALIZED;
    TRY(check_device(device));
    REQUIRE(retains[device], INVALID_CONTEXT, "the context is not retained");
    if (!--retains[device]) device_reset(device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    ENTER_INITIALIZED;
    TRY(check_device(device));
    NOT_NULL(flags && active);
    *flags = 0;
    *active = retains[device] > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTER_INITIALIZED;
    NOT_NULL(context);
    *context = depth ? context_of(stack[depth - 1]) : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTER_INITIALIZED;
    int device = 0;
    if (context) TRY(device_of(context, &device));
    if (depth) depth--;
    if (context) stack[depth++] = device;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    ENTER_INITIALIZED;
    int device;
    TRY(device_of(context, &device));
    REQUIRE(depth < STACK_DEPTH, INVALID_VALUE, "%d contexts were pushed and never popped", depth);
    stack[depth++] = device;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    ENTER_INITIALIZED;
    REQUIRE(depth, INVALID_CONTEXT, "no context is current on this thread");
    depth--;
    if (context) *context = context_of(stack[depth]);
    return CUDA_SUCCESS;
}

/* Asking is how one learns that there is no context, so that is no violation. */
static Status report_device(CUdevice *device, CUcontext context) {
    NOT_NULL(device);
    if (context) return device_of(context, device);
    return depth ? current_device(device) : INVALID_CONTEXT;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER_INITIALIZED;
    return report_device(device, NULL);
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context) {
    ENTER_INITIALIZED;
    return report_device(device, context);
}

CUresult cuCtxSynchronize(void) {
    ENTER_CONTEXT;
    return host_wait_device(device);
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    ENTER_INITIALIZED;
    int device;
    TRY(context ? device_of(context, &device) : current_device(&device));
    return host_wait_device(device);
}
