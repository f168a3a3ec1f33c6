/* The loader's entry points, and small shared tools. */
#include "standin.h"

#include <CL/cl_layer.h>
#include <time.h>

cl_icd_dispatch next, hooks;

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

int lock(void) { return pthread_mutex_lock(&mutex); }

void unlock(int *unused) { pthread_mutex_unlock(&mutex); }

cl_int answer(const void *data, size_t length, QUERY) {
    if (value && capacity < length) return CL_INVALID_VALUE;
    if (value && length) memcpy(value, data, length);
    if (size) *size = length;
    return CL_SUCCESS;
}

void *duplicate(const void *data, size_t length) { return memcpy(malloc(length), data, length); }

double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

void spawn(void *(*body)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument)) abort();
    pthread_detach(thread);
}

EXPORT cl_int clGetLayerInfo(cl_layer_info name, QUERY) {
    return name == CL_LAYER_API_VERSION ? ANSWER(cl_layer_api_version, CL_LAYER_API_VERSION_100) : CL_INVALID_VALUE;
}

EXPORT cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                          const cl_icd_dispatch **own) {
    *own_count = sizeof hooks / sizeof(void *);
    *own = &hooks;
    if (count < *own_count) *own_count = count;
    /* A second loader in the process reaches the same PoCL, so the first one's table serves both. */
    if (!next.clGetPlatformIDs) memcpy(&next, target, *own_count * sizeof(void *));
    return CL_SUCCESS;
}

/* ocl-icd 2.3.5 rejects a layer without this. */
EXPORT cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                                        const cl_icd_dispatch **own, const cl_properties *properties) {
    return clInitLayer(count, target, own_count, own);
}
