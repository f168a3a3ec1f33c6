/* Start-up, symbol look-up and error names. */
#include <stdio.h>
#include <string.h>

#include "driver.h"

bool initialized;
static bool forked;

static void forget_in_child(void) {
    forked = true;
    initialized = false;
}

CUresult cuInit(unsigned flags) {
    ENTER;
    ONLY_FLAGS(flags, 0);
    if (forked) return CUDA_ERROR_NOT_INITIALIZED;
    if (options.no_device) return CUDA_ERROR_NO_DEVICE;
    if (!initialized) on_fork(forget_in_child);
    initialized = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    ENTER;
    NOT_NULL(version);
    *version = options.version ?: CUDA_VERSION;
    return CUDA_SUCCESS;
}

/* Only for these are both signatures current. Every other function exists in its newest version alone. */
static bool wants_first_version(const char *symbol, int version) {
    if (!strcmp(symbol, "cuCtxGetDevice") || !strcmp(symbol, "cuCtxSynchronize")) return version < 13000;
    return !strcmp(symbol, "cuStreamGetCtx") && version < 12050;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *result) {
    void *self = own_library();
    char second[128];
    snprintf(second, sizeof second, "%s_v2", symbol);
    *function = wants_first_version(symbol, version) ? NULL : library_symbol(self, second);
    if (!*function) *function = library_symbol(self, symbol);
    if (result) *result = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

#define ERROR(name, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, text}

static const struct {
    CUresult code;
    const char *name, *text;
} errors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "success"},
    ERROR(INVALID_VALUE, "an argument is out of range"),
    ERROR(OUT_OF_MEMORY, "memory ran out"),
    ERROR(NOT_INITIALIZED, "the driver is not initialised"),
    ERROR(DEINITIALIZED, "the driver is shutting down"),
    ERROR(STUB_LIBRARY, "the driver is a stub"),
    ERROR(DEVICE_UNAVAILABLE, "the device is busy"),
    ERROR(NO_DEVICE, "there is no device"),
    ERROR(INVALID_DEVICE, "there is no such device"),
    ERROR(INVALID_IMAGE, "the module image is bad"),
    ERROR(INVALID_CONTEXT, "no valid context is current"),
    ERROR(MAP_FAILED, "mapping failed"),
    ERROR(UNMAP_FAILED, "unmapping failed"),
    ERROR(ALREADY_MAPPED, "the resource is mapped already"),
    ERROR(NO_BINARY_FOR_GPU, "the module has no code for this device"),
    ERROR(NOT_MAPPED, "the resource is not mapped"),
    ERROR(NOT_MAPPED_AS_ARRAY, "the resource is not an image"),
    ERROR(NOT_MAPPED_AS_POINTER, "the resource is not a buffer"),
    ERROR(ECC_UNCORRECTABLE, "device memory is corrupt"),
    ERROR(INVALID_PTX, "the PTX is bad"),
    ERROR(INVALID_GRAPHICS_CONTEXT, "the graphics context is unsuitable"),
    ERROR(UNSUPPORTED_PTX_VERSION, "the PTX is too new"),
    ERROR(OPERATING_SYSTEM, "a system call failed"),
    ERROR(INVALID_HANDLE, "the handle is bad"),
    ERROR(ILLEGAL_STATE, "the object is in the wrong state"),
    ERROR(NOT_FOUND, "nothing has that name or address"),
    ERROR(NOT_READY, "the work has not finished"),
    ERROR(ILLEGAL_ADDRESS, "a kernel used a bad address"),
    ERROR(LAUNCH_OUT_OF_RESOURCES, "the launch is too large"),
    ERROR(LAUNCH_TIMEOUT, "the work took too long"),
    ERROR(CONTEXT_IS_DESTROYED, "the context was destroyed"),
    ERROR(ASSERT, "a kernel's assertion failed"),
    ERROR(HOST_MEMORY_ALREADY_REGISTERED, "the host memory is registered already"),
    ERROR(HOST_MEMORY_NOT_REGISTERED, "the host memory is not registered"),
    ERROR(MISALIGNED_ADDRESS, "a kernel used a misaligned address"),
    ERROR(LAUNCH_FAILED, "a kernel failed"),
    ERROR(NOT_PERMITTED, "the operation is forbidden"),
    ERROR(NOT_SUPPORTED, "the operation is unsupported"),
    ERROR(SYSTEM_DRIVER_MISMATCH, "the kernel driver has another version"),
    ERROR(UNKNOWN, "the cause is unknown"),
};

static CUresult explain(CUresult code, bool name, const char **text) {
    NOT_NULL(text);
    *text = NULL;
    for (size_t i = 0; i < COUNT(errors); i++)
        if (errors[i].code == code) *text = name ? errors[i].name : errors[i].text;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
    ENTER;
    return explain(code, true, name);
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    ENTER;
    return explain(code, false, text);
}
