/* cl_khr_semaphore and cl_khr_external_semaphore_opaque_fd: binary semaphores. */
#include "standin.h"

#include "../external.h"

#define FLUSH_SECONDS 2.0 /* How long a signal that is waited for may stay unflushed. */
#define NAP_NS 20000000

typedef struct {
    object base;
    external_semaphore *state;
    int exportable; /* A descriptor, or -1. */
    descriptor imported;
    cl_semaphore_properties_khr *properties;
    size_t properties_size;
} semaphore;

typedef struct {
    semaphore *semaphore;
    uint64_t value;
    point point;
    cl_event marker;
} operation;

static void released(object *base, const char *call) {
    semaphore *record = (semaphore *)base;
    descriptor_close(&record->imported, call);
    if (record->exportable >= 0) close(record->exportable);
}

static void dispose(object *base) {
    external_semaphore_unmap(((semaphore *)base)->state);
    free(((semaphore *)base)->properties);
    base->dispose = NULL;
}

static semaphore *find_semaphore(const char *call, cl_semaphore_khr handle) {
    semaphore *record = find(SEMAPHORE, handle);
    if (record && record->base.references) return record;
    violation(call, "the handle is not a live semaphore");
    return NULL;
}

typedef struct {
    bool typed, exports, imports;
    int fd;
    size_t size;
} request;

static cl_int parse(const cl_semaphore_properties_khr *properties, request *request) {
    const cl_semaphore_properties_khr *at = properties;
    for (; at && *at; at++) {
        switch (*at++) {
        case CL_SEMAPHORE_TYPE_KHR:
            if (request->typed || *at != CL_SEMAPHORE_TYPE_BINARY_KHR) return CL_INVALID_PROPERTY;
            request->typed = true;
            break;
        case SEMAPHORE_DEVICE_HANDLE_LIST:
            if ((cl_device_id)*at != standin_device || *++at) return CL_INVALID_DEVICE;
            break;
        case CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR:
            if (!*at) break;
            if (*at != CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR) return CL_INVALID_PROPERTY;
            if (*++at) return CL_INVALID_VALUE;
            request->exports = true;
            break;
        case CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR:
            if (request->imports) return CL_INVALID_PROPERTY;
            request->imports = true;
            request->fd = (int)*at;
            break;
        default: return CL_INVALID_PROPERTY;
        }
    }
    if (!request->typed) return CL_INVALID_VALUE;
    request->size = (at - properties + 1) * sizeof *at;
    return request->imports && request->exports ? CL_INVALID_OPERATION : CL_SUCCESS;
}

static cl_semaphore_khr hook_clCreateSemaphoreWithPropertiesKHR(cl_context handle,
                                                                const cl_semaphore_properties_khr *properties,
                                                                cl_int *error) {
    LOCKED;
    TRY_CREATE(enter_extension(CALL, options.semaphores));
    context *context = find(CONTEXT, handle);
    if (!context) return refuse(CL_INVALID_CONTEXT, error);
    request request = {0};
    TRY_CREATE(parse(properties, &request));
    if (request.imports && !descriptor_usable(CALL, request.fd)) return refuse(CL_INVALID_PROPERTY, error);
    int fd = request.imports ? request.fd : external_semaphore_create(EXTERNAL_BINARY, 0);
    external_semaphore *state = external_semaphore_map(fd);
    if (!state) return refuse(CL_INVALID_PROPERTY, error);
    if (state->type != EXTERNAL_BINARY) {
        violation(CALL, "a timeline semaphore is imported as a binary one");
        external_semaphore_unmap(state);
        return refuse(CL_INVALID_PROPERTY, error);
    }

    semaphore *record = track(SEMAPHORE, NULL, context, sizeof *record);
    record->base.released = released;
    record->base.dispose = dispose;
    record->state = state;
    record->exportable = request.exports ? fd : -1;
    record->properties = duplicate(properties, record->properties_size = request.size);
    if (request.imports) record->imported = descriptor_take(fd);
    else if (!request.exports) close(fd);
    if (error) *error = CL_SUCCESS;
    return record->base.handle;
}

static cl_int hook_clRetainSemaphoreKHR(cl_semaphore_khr handle) {
    LOCKED;
    TRY(enter(CALL));
    semaphore *record = find_semaphore(CALL, handle);
    if (record) record->base.references++;
    return record ? CL_SUCCESS : CL_INVALID_SEMAPHORE_KHR;
}

static cl_int hook_clReleaseSemaphoreKHR(cl_semaphore_khr handle) {
    LOCKED;
    TRY(enter(CALL));
    semaphore *record = find_semaphore(CALL, handle);
    if (record) unreference(&record->base, CALL);
    return record ? CL_SUCCESS : CL_INVALID_SEMAPHORE_KHR;
}

static cl_int hook_clGetSemaphoreHandleForTypeKHR(cl_semaphore_khr handle, cl_device_id device, cl_uint type, QUERY) {
    LOCKED;
    TRY(enter(CALL));
    semaphore *record = find_semaphore(CALL, handle);
    if (!record) return CL_INVALID_SEMAPHORE_KHR;
    if (device && device != standin_device) return CL_INVALID_DEVICE;
    if (type != CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR || record->exportable < 0) return CL_INVALID_VALUE;
    bool wanted = value && capacity >= sizeof(int);
    return ANSWER(int, wanted ? fcntl(record->exportable, F_DUPFD_CLOEXEC, 0) : -1);
}

static cl_int hook_clGetSemaphoreInfoKHR(cl_semaphore_khr handle, cl_uint name, QUERY) {
    LOCKED;
    TRY(enter(CALL));
    semaphore *record = find_semaphore(CALL, handle);
    if (!record) return CL_INVALID_SEMAPHORE_KHR;
    cl_uint type = CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR;
    switch (name) {
    case CL_SEMAPHORE_CONTEXT_KHR: return ANSWER(cl_context, record->base.context->base.handle);
    case CL_SEMAPHORE_REFERENCE_COUNT_KHR: return ANSWER(cl_uint, record->base.references);
    case CL_SEMAPHORE_PROPERTIES_KHR: return answer(record->properties, record->properties_size, QUERY_ARGS);
    case CL_SEMAPHORE_TYPE_KHR: return ANSWER(cl_uint, CL_SEMAPHORE_TYPE_BINARY_KHR);
    case CL_SEMAPHORE_PAYLOAD_KHR:
        return ANSWER(cl_ulong, external_semaphore_value(record->state) > record->state->waits_issued);
    case SEMAPHORE_DEVICE_HANDLE_LIST: return ANSWER(cl_device_id, standin_device);
    case SEMAPHORE_EXPORTABLE: return ANSWER(cl_bool, record->exportable >= 0);
    case CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR:
        return answer(&type, record->exportable >= 0 ? sizeof type : 0, QUERY_ARGS);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int begin(command *command, cl_uint count, const cl_semaphore_khr *handles) {
    if (!find(QUEUE, command->handle)) return CL_INVALID_COMMAND_QUEUE;
    TRY(command_begin(command));
    if (!count || !handles) return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++) {
        semaphore *record = find_semaphore(command->call, handles[i]);
        if (!record) return CL_INVALID_SEMAPHORE_KHR;
        if (record->base.context != command->point.queue->base.context) return CL_INVALID_CONTEXT;
    }
    return composite_begin(command);
}

/* NULL if the operation breaks the contract: it is then left out, so that nothing hangs. */
static operation *issue(const command *command, cl_semaphore_khr handle,
                        const char *(*check)(external_semaphore *, uint64_t *)) {
    operation operation = {find(SEMAPHORE, handle), .point = command->point};
    const char *problem = check(operation.semaphore->state, &operation.value);
    if (problem) {
        violation(command->call, "%s", problem);
        return NULL;
    }
    hold(operation.semaphore);
    return duplicate(&operation, sizeof operation);
}

static void carry_out_wait(point here, void *argument) {
    operation *wait = argument;
    external_semaphore_wait(wait->semaphore->state, wait->value, EXTERNAL_FOREVER);
    drop(wait->semaphore);
    free(wait);
}

static cl_int hook_clEnqueueWaitSemaphoresKHR(cl_command_queue queue, cl_uint count, const cl_semaphore_khr *handles,
                                              const cl_ulong *payloads, WAITS) {
    LOCKED;
    command command = {CALL, queue, WAITS_ARGS};
    TRY(begin(&command, count, handles));
    command.point.queue->dependent = command.point.index;
    for (cl_uint i = 0; i < count; i++) {
        operation *wait = issue(&command, handles[i], external_semaphore_issue_wait);
        if (!wait) continue;
        /* If the signal is this driver's own, the wait orders queues as its event would. */
        for (effect *at = effects; at; at = at->chain)
            if (at->target == wait->semaphore && at->amount == wait->value) follow(&command, at->witnesses[0]);
        run_in_queue(&command, carry_out_wait, wait);
    }
    return composite_end(&command, CL_COMMAND_SEMAPHORE_WAIT_KHR);
}

static void carry_out_signal(effect *effect) {
    external_semaphore_signal(((semaphore *)effect->target)->state, effect->amount);
    drop(effect->target);
}

static bool flushed(point point) {
    LOCKED;
    return point.index <= point.queue->flushed;
}

/* Someone else's wait for the semaphore counts as the host's wait for the signal. */
static void *attend_signal(void *argument) {
    operation *signal = argument;
    external_semaphore *state = signal->semaphore->state;
    while (external_semaphore_value(state) < signal->value) {
        if (!external_semaphore_wait_until_wanted(state, signal->value, NAP_NS)) continue;
        for (double start = seconds(); !flushed(signal->point) && seconds() - start < FLUSH_SECONDS;) usleep(1000);
        if (!flushed(signal->point))
            violation("clEnqueueSignalSemaphoresKHR", "a signal that is waited for was never flushed");
        wait_for_point(signal->point, signal->marker);
        break;
    }
    next.clReleaseEvent(signal->marker);
    drop(signal->semaphore);
    free(signal);
    return NULL;
}

static cl_int hook_clEnqueueSignalSemaphoresKHR(cl_command_queue queue, cl_uint count,
                                                const cl_semaphore_khr *handles, const cl_ulong *payloads, WAITS) {
    LOCKED;
    command command = {CALL, queue, WAITS_ARGS};
    TRY(begin(&command, count, handles));
    for (cl_uint i = 0; i < count; i++) {
        operation *signal = issue(&command, handles[i], external_semaphore_issue_signal);
        if (!signal) continue;
        effect *arrival = effect_add(&command, OTHER, NULL);
        arrival->apply = carry_out_signal;
        arrival->target = signal->semaphore;
        arrival->amount = signal->value;
        hold(signal->semaphore);
        if (next.clEnqueueMarkerWithWaitList(queue, 0, NULL, &signal->marker)) abort();
        spawn(attend_signal, signal);
    }
    return composite_end(&command, CL_COMMAND_SEMAPHORE_SIGNAL_KHR);
}

HOOKS {
    EXTENSION(clCreateSemaphoreWithPropertiesKHR), EXTENSION(clRetainSemaphoreKHR), EXTENSION(clReleaseSemaphoreKHR);
    EXTENSION(clGetSemaphoreHandleForTypeKHR), EXTENSION(clGetSemaphoreInfoKHR);
    EXTENSION(clEnqueueWaitSemaphoresKHR), EXTENSION(clEnqueueSignalSemaphoresKHR);
}
