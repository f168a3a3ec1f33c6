/* Contexts and command queues. */
#include "standin.h"

typedef void (*notifier)(const char *, const void *, size_t, void *);

static cl_platform_id named_platform(const cl_context_properties *properties) {
    for (; properties && *properties; properties += 2)
        if (*properties == CL_CONTEXT_PLATFORM) return (cl_platform_id)properties[1];
    return NULL;
}

static void dispose_context(object *record) { gl_detach((context *)record); }

static cl_context create_context(const char *call, const cl_context_properties *properties, notifier notify,
                                 void *user, cl_int *error) {
    LOCKED;
    gl_identity gl;
    TRY_CREATE(parse_context_properties(call, properties, &gl));
    cl_device_id device = pocl_device();
    cl_context handle = next.clCreateContext(NULL, 1, &device, notify, user, error);
    if (!handle) return NULL;

    context *record = track(CONTEXT, handle, NULL, sizeof *record);
    record->base.dispose = dispose_context;
    record->gl = gl;
    if (properties) {
        size_t count = 0;
        while (properties[count]) count += 2;
        record->properties_size = (count + 1) * sizeof *properties;
        record->properties = duplicate(properties, record->properties_size);
    }
    cl_int code = gl.context ? gl_attach(record) : CL_SUCCESS;
    if (!code) return handle;
    unreference(&record->base, call);
    next.clReleaseContext(handle);
    return refuse(code, error);
}

static cl_context hook_clCreateContext(const cl_context_properties *properties, cl_uint count,
                                       const cl_device_id *devices, notifier notify, void *user, cl_int *error) {
    cl_uint own = 0;
    for (cl_uint i = 0; devices && i < count; i++) own += devices[i] == standin_device;
    if (!own && named_platform(properties) != standin_platform)
        return forget(CONTEXT, next.clCreateContext(properties, count, devices, notify, user, error));
    TRY_CREATE(enter(CALL));
    if (!devices || !count) return refuse(CL_INVALID_VALUE, error);
    if (own != count) return refuse(CL_INVALID_DEVICE, error);
    return create_context(CALL, properties, notify, user, error);
}

static cl_context hook_clCreateContextFromType(const cl_context_properties *properties, cl_device_type type,
                                               notifier notify, void *user, cl_int *error) {
    if (named_platform(properties) != standin_platform)
        return forget(CONTEXT, next.clCreateContextFromType(properties, type, notify, user, error));
    TRY_CREATE(enter(CALL));
    if (options.hidden || !(type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)))
        return refuse(CL_DEVICE_NOT_FOUND, error);
    return create_context(CALL, properties, notify, user, error);
}

static cl_int hook_clGetContextInfo(cl_context handle, cl_context_info name, QUERY) {
    context *record = find(CONTEXT, handle);
    if (record) {
        TRY(enter(CALL));
        if (name == CL_CONTEXT_DEVICES) return ANSWER(cl_device_id, standin_device);
        if (name == CL_CONTEXT_PROPERTIES) return answer(record->properties, record->properties_size, QUERY_ARGS);
    }
    return next.clGetContextInfo(handle, name, QUERY_ARGS);
}

/* Replaces *device by the one to give PoCL. */
static cl_int check_queue(const char *call, cl_context handle, cl_device_id *device, cl_bitfield flags) {
    bool own = find(CONTEXT, handle);
    if (own != (*device == standin_device)) return CL_INVALID_DEVICE;
    if (!own) return CL_SUCCESS;
    TRY(enter(call));
    *device = pocl_device();
    return flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE ? CL_INVALID_QUEUE_PROPERTIES : CL_SUCCESS;
}

static cl_command_queue adopt_queue(cl_context context_handle, cl_command_queue handle) {
    context *owner = find(CONTEXT, context_handle);
    if (!owner || !handle) return forget(QUEUE, handle);
    track(QUEUE, handle, owner, sizeof(queue));
    return handle;
}

static cl_command_queue hook_clCreateCommandQueue(cl_context handle, cl_device_id device,
                                                  cl_command_queue_properties flags, cl_int *error) {
    TRY_CREATE(check_queue(CALL, handle, &device, flags));
    return adopt_queue(handle, next.clCreateCommandQueue(handle, device, flags, error));
}

static cl_command_queue hook_clCreateCommandQueueWithProperties(cl_context handle, cl_device_id device,
                                                                const cl_queue_properties *properties,
                                                                cl_int *error) {
    cl_bitfield flags = 0;
    for (const cl_queue_properties *at = properties; at && *at; at += 2)
        if (*at == CL_QUEUE_PROPERTIES) flags = at[1];
    TRY_CREATE(check_queue(CALL, handle, &device, flags));
    return adopt_queue(handle, next.clCreateCommandQueueWithProperties(handle, device, properties, error));
}

static cl_int hook_clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info name, QUERY) {
    if (find(QUEUE, handle)) {
        TRY(enter(CALL));
        if (name == CL_QUEUE_DEVICE) return ANSWER(cl_device_id, standin_device);
    }
    return next.clGetCommandQueueInfo(handle, name, QUERY_ARGS);
}

HOOKS {
    HOOK(clCreateContext), HOOK(clCreateContextFromType), HOOK(clGetContextInfo);
    HOOK(clCreateCommandQueue), HOOK(clCreateCommandQueueWithProperties), HOOK(clGetCommandQueueInfo);
}
