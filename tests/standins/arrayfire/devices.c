/* Back ends, devices and errors. */
#include "standin.h"

enum { MAX_DEVICES = 32 };

static Device devices[OPENCL + 1][MAX_DEVICES];
static int counts[] = {[CPU] = 1, [CUDA] = 2, [OPENCL] = 1};
static __thread int backend, active[] = {[CUDA] = 1, [OPENCL] = 0};
static __thread const char *last_error = "";

af_err fail(af_err code, const char *message) {
    last_error = message;
    return code;
}

void misuse(const char *message) {
    fprintf(stderr, "ArrayFire stand-in violation: %s\n", message);
    abort();
}

void af_get_last_error(char **text, dim_t *length) {
    *text = strdup(last_error);
    if (length) *length = strlen(last_error);
}

af_err af_free_host(void *pointer) { return free(pointer), 0; }

af_err af_get_active_backend(int *result) {
    if (!backend) backend = getenv("AF_STANDIN_BACKEND") ? atoi(getenv("AF_STANDIN_BACKEND")) : CPU;
    return *result = backend, 0;
}

af_err af_set_backend(int wanted) {
    if (wanted != CPU && wanted != CUDA && wanted != OPENCL) return fail(ERR_ARG, "No such back end");
    return backend = wanted, 0;
}

static af_err find_device(int number, Device **result) {
    af_get_active_backend(&backend);
    if (number < 0 || number >= counts[backend]) return fail(ERR_ARG, "No such device");
    Device *device = *result = &devices[backend][number];
    if (!device->backend) {
        *device = (Device){backend, number};
        open_device(device);
    }
    return 0;
}

Device *active_device(void) {
    Device *device = NULL;
    af_get_active_backend(&backend);
    find_device(active[backend], &device);
    return device;
}

af_err af_get_device(int *result) { return *result = active_device()->number, 0; }

af_err af_set_device(int number) {
    Device *device;
    TRY(find_device(number, &device));
    return active[backend] = number, 0;
}

af_err af_get_device_count(int *result) { return *result = counts[active_device()->backend], 0; }

af_err af_sync(int number) {
    Device *device = active_device();
    if (number != -1) TRY(find_device(number, &device));
    return finish(device), 0;
}

#define ONLY_ON(wanted) \
    if (active_device()->backend != wanted) return fail(ERR_NOT_SUPPORTED, "Another back end is active")

af_err afcu_get_native_id(int *result, int number) {
    ONLY_ON(CUDA);
    return *result = native_number(number), 0;
}

af_err afcu_get_stream(void **result, int number) {
    ONLY_ON(CUDA);
    Device *device;
    TRY(find_device(number, &device));
    return *result = device->queue, 0;
}

af_err afcl_get_queue(void **result, bool retain) {
    ONLY_ON(OPENCL);
    if (retain) misuse("afcl_get_queue: retaining is not modelled");
    return *result = active_device()->queue, 0;
}

af_err afcl_add_device_context(void *cl_device, void *context, void *queue) {
    ONLY_ON(OPENCL);
    if (counts[OPENCL] == MAX_DEVICES) misuse("afcl_add_device_context: there are too many devices");
    Device *device = &devices[OPENCL][counts[OPENCL]];
    *device = (Device){OPENCL, counts[OPENCL], cl_device, context, queue};
    counts[OPENCL]++;
    return keep_opencl_objects(device), 0;
}

af_err afcl_set_device_context(void *cl_device, void *context) {
    ONLY_ON(OPENCL);
    for (Device *device = devices[OPENCL]; device < devices[OPENCL] + counts[OPENCL]; device++)
        if (device->cl_device == cl_device && device->context == context) return af_set_device(device->number);
    return fail(ERR_ARG, "No device has that context");
}
