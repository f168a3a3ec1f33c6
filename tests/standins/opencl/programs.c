/* Programs and kernels: PoCL's device in place of the invented one, and the memory that a launch uses. */
#include "standin.h"

typedef void (*notifier)(cl_program, void *);

typedef struct {
    cl_mem handle;
    uint64_t serial;
} argument;

typedef struct {
    object base;
    argument arguments[128];
} kernel;

static context *program_context(cl_program program) {
    cl_context handle = NULL;
    next.clGetProgramInfo(program, CL_PROGRAM_CONTEXT, sizeof handle, &handle, NULL);
    return find(CONTEXT, handle);
}

static cl_int translate(const char *call, bool own, cl_device_id *device) {
    if (*device && own != (*device == standin_device)) return CL_INVALID_DEVICE;
    if (!own) return CL_SUCCESS;
    *device = pocl_device();
    return enter(call);
}

static cl_int translate_list(const char *call, bool own, cl_uint count, const cl_device_id **devices) {
    static cl_device_id real;
    for (cl_uint i = 0; *devices && i < count; i++)
        if (own != ((*devices)[i] == standin_device) || (own && i)) return CL_INVALID_DEVICE;
    if (!own) return CL_SUCCESS;
    real = pocl_device();
    if (*devices) *devices = &real;
    return enter(call);
}

static cl_program hook_clCreateProgramWithSource(cl_context handle, cl_uint count, const char **strings,
                                                 const size_t *lengths, cl_int *error) {
    if (find(CONTEXT, handle)) TRY_CREATE(enter(CALL));
    return next.clCreateProgramWithSource(handle, count, strings, lengths, error);
}

static cl_program hook_clCreateProgramWithBinary(cl_context handle, cl_uint count, const cl_device_id *devices,
                                                 const size_t *lengths, const unsigned char **binaries,
                                                 cl_int *status, cl_int *error) {
    TRY_CREATE(translate_list(CALL, find(CONTEXT, handle), count, &devices));
    return next.clCreateProgramWithBinary(handle, count, devices, lengths, binaries, status, error);
}

static cl_int hook_clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                                  const char *flags, notifier notify, void *user) {
    TRY(translate_list(CALL, program_context(program), count, &devices));
    return next.clBuildProgram(program, count, devices, flags, notify, user);
}

static cl_int hook_clCompileProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                                    const char *flags, cl_uint header_count, const cl_program *headers,
                                    const char **names, notifier notify, void *user) {
    TRY(translate_list(CALL, program_context(program), count, &devices));
    return next.clCompileProgram(program, count, devices, flags, header_count, headers, names, notify, user);
}

static cl_program hook_clLinkProgram(cl_context handle, cl_uint count, const cl_device_id *devices,
                                     const char *flags, cl_uint input_count, const cl_program *inputs,
                                     notifier notify, void *user, cl_int *error) {
    TRY_CREATE(translate_list(CALL, find(CONTEXT, handle), count, &devices));
    return next.clLinkProgram(handle, count, devices, flags, input_count, inputs, notify, user, error);
}

static cl_int hook_clGetProgramInfo(cl_program program, cl_program_info name, QUERY) {
    if (program_context(program)) {
        TRY(enter(CALL));
        if (name == CL_PROGRAM_DEVICES) return ANSWER(cl_device_id, standin_device);
    }
    return next.clGetProgramInfo(program, name, QUERY_ARGS);
}

static cl_int hook_clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info name,
                                         QUERY) {
    TRY(translate(CALL, program_context(program), &device));
    return next.clGetProgramBuildInfo(program, device, name, QUERY_ARGS);
}

static cl_kernel hook_clCreateKernel(cl_program program, const char *name, cl_int *error) {
    context *owner = program_context(program);
    if (owner) TRY_CREATE(enter(CALL));
    cl_kernel handle = next.clCreateKernel(program, name, error);
    if (owner && handle) track(KERNEL, handle, owner, sizeof(kernel));
    return handle;
}

static cl_int hook_clCreateKernelsInProgram(cl_program program, cl_uint capacity, cl_kernel *handles,
                                            cl_uint *count) {
    context *owner = program_context(program);
    cl_uint made = 0;
    if (owner) TRY(enter(CALL));
    TRY(next.clCreateKernelsInProgram(program, capacity, handles, &made));
    for (cl_uint i = 0; owner && handles && i < made; i++) track(KERNEL, handles[i], owner, sizeof(kernel));
    if (count) *count = made;
    return CL_SUCCESS;
}

static cl_kernel hook_clCloneKernel(cl_kernel source, cl_int *error) {
    kernel *original = find(KERNEL, source);
    if (original) TRY_CREATE(enter(CALL));
    cl_kernel handle = next.clCloneKernel(source, error);
    if (original && handle) {
        kernel *clone = track(KERNEL, handle, original->base.context, sizeof *clone);
        memcpy(clone->arguments, original->arguments, sizeof clone->arguments);
    }
    return handle;
}

static cl_int hook_clGetKernelWorkGroupInfo(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name,
                                            QUERY) {
    TRY(translate(CALL, find(KERNEL, handle), &device));
    return next.clGetKernelWorkGroupInfo(handle, device, name, QUERY_ARGS);
}

static cl_int hook_clGetKernelSubGroupInfo(cl_kernel handle, cl_device_id device, cl_kernel_sub_group_info name,
                                           size_t input_size, const void *input, QUERY) {
    TRY(translate(CALL, find(KERNEL, handle), &device));
    return next.clGetKernelSubGroupInfo(handle, device, name, input_size, input, QUERY_ARGS);
}

static cl_int hook_clSetKernelArg(cl_kernel handle, cl_uint index, size_t size, const void *value) {
    kernel *record = find(KERNEL, handle);
    if (!record) return next.clSetKernelArg(handle, index, size, value);
    LOCKED;
    TRY(enter(CALL));
    if (index >= COUNT(record->arguments)) return CL_INVALID_ARG_INDEX;
    cl_mem candidate = NULL;
    if (value && size == sizeof candidate) memcpy(&candidate, value, size);
    object *used = find(MEMORY, candidate);
    if (used && !used->references && !used->holds) {
        violation(CALL, "the memory object was already released");
        return CL_INVALID_MEM_OBJECT;
    }
    TRY(next.clSetKernelArg(handle, index, size, value));
    record->arguments[index] = used ? (argument){candidate, used->serial} : (argument){0};
    return CL_SUCCESS;
}

static cl_int check_arguments(const command *command, cl_kernel handle) {
    LOCKED;
    kernel *record = find(KERNEL, handle);
    for (size_t i = 0; record && i < COUNT(record->arguments); i++) {
        argument given = record->arguments[i];
        if (!given.handle) continue;
        memory *used = find(MEMORY, given.handle);
        if (!used || used->base.serial != given.serial) {
            violation(command->call, "the memory object was already released");
            return CL_INVALID_MEM_OBJECT;
        }
        if (used->format.image_channel_order) return CL_IMAGE_FORMAT_NOT_SUPPORTED;
        TRY(check_use(command, given.handle));
    }
    return CL_SUCCESS;
}

static cl_int hook_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel handle, cl_uint dimensions,
                                          const size_t *offset, const size_t *global, const size_t *local, WAITS) {
    command command = {CALL, queue, WAITS_ARGS};
    TRY(command_begin(&command));
    cl_int code = check_arguments(&command, handle);
    if (!code) code = next.clEnqueueNDRangeKernel(queue, handle, dimensions, offset, global, local, WAITS_ARGS);
    return command_end(&command, code);
}

static cl_int hook_clEnqueueTask(cl_command_queue queue, cl_kernel handle, WAITS) {
    command command = {CALL, queue, WAITS_ARGS};
    TRY(command_begin(&command));
    cl_int code = check_arguments(&command, handle);
    return command_end(&command, code ? code : next.clEnqueueTask(queue, handle, WAITS_ARGS));
}

HOOKS {
    HOOK(clCreateProgramWithSource), HOOK(clCreateProgramWithBinary);
    HOOK(clBuildProgram), HOOK(clCompileProgram), HOOK(clLinkProgram);
    HOOK(clGetProgramInfo), HOOK(clGetProgramBuildInfo);
    HOOK(clCreateKernel), HOOK(clCreateKernelsInProgram), HOOK(clCloneKernel);
    HOOK(clGetKernelWorkGroupInfo), HOOK(clGetKernelSubGroupInfo);
    HOOK(clSetKernelArg), HOOK(clEnqueueNDRangeKernel), HOOK(clEnqueueTask);
}
