/* cl_khr_gl_sharing and cl_khr_gl_event. */
#include "gl.h"

cl_int parse_context_properties(const char *call, const cl_context_properties *properties, gl_identity *gl) {
    *gl = (gl_identity){0};
    for (const cl_context_properties *at = properties; at && *at; at += 2) {
        for (const cl_context_properties *earlier = properties; earlier < at; earlier += 2)
            if (*earlier == *at) return CL_INVALID_PROPERTY;
        void *value = (void *)at[1];
        switch (*at) {
        case CL_CONTEXT_PLATFORM:
            if (value != standin_platform) return CL_INVALID_PLATFORM;
            continue;
        case CL_CONTEXT_INTEROP_USER_SYNC: continue;
        case CL_GL_CONTEXT_KHR: gl->context = value; break;
        case CL_EGL_DISPLAY_KHR:
        case CL_GLX_DISPLAY_KHR:
            if (!value) break;
            if (gl->display) return CL_INVALID_OPERATION;
            gl->display = value;
            gl->glx = *at == CL_GLX_DISPLAY_KHR;
            break;
        case CL_WGL_HDC_KHR:
        case CL_CGL_SHAREGROUP_KHR:
            if (value) return CL_INVALID_OPERATION;
            break;
        default: return CL_INVALID_PROPERTY;
        }
        if (options.gl_sharing) continue;
        violation(call, "GL properties are given, but cl_khr_gl_sharing is not advertised");
        return CL_INVALID_PROPERTY;
    }
    if (gl->context && (!gl->display || options.foreign_gl)) return CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;
    return gl->context ? find_gl(call, gl) : CL_SUCCESS;
}

static cl_int hook_clGetGLContextInfoKHR(const cl_context_properties *properties, cl_gl_context_info name, QUERY) {
    const cl_context_properties *at = properties;
    while (at && *at && *at != CL_CONTEXT_PLATFORM) at += 2;
    if (!at || !*at || (cl_platform_id)at[1] != standin_platform)
        return next.clGetGLContextInfoKHR(properties, name, QUERY_ARGS);
    LOCKED;
    TRY(enter_extension(CALL, options.gl_sharing));
    context trial = {0};
    TRY(parse_context_properties(CALL, properties, &trial.gl));
    if (!trial.gl.context) return CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;
    TRY(gl_attach(&trial));
    gl_detach(&trial);
    if (name != CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR && name != CL_DEVICES_FOR_GL_CONTEXT_KHR)
        return CL_INVALID_VALUE;
    return answer(&standin_device, options.hidden ? 0 : sizeof standin_device, QUERY_ARGS);
}

typedef struct {
    gl_object *object;
    void *bytes;
    bool store;
    const char *problem;
    cl_int code;
} job;

static void run_describe(void *argument) {
    job *job = argument;
    job->code = gl_describe(job->object);
}

static void run_transfer(void *argument) {
    job *job = argument;
    job->problem = gl_transfer(job->object, job->bytes, job->store);
}

static const char *transfer(memory *record, void *bytes, bool store) {
    job job = {record->foreign, bytes, store};
    return gl_run(record->base.context, run_transfer, &job) ? job.problem : "the GL context was destroyed";
}

static const char *fetch(memory *record, void *bytes) { return transfer(record, bytes, false); }

static const char *store(memory *record, const void *bytes) { return transfer(record, (void *)bytes, true); }

static const owner gl_owner = {"gl_objects", CL_INVALID_GL_OBJECT, fetch, store};

static bool pocl_supports(cl_context handle, cl_mem_object_type type, cl_image_format format) {
    cl_image_format formats[256];
    cl_uint count = 0;
    next.clGetSupportedImageFormats(handle, CL_MEM_READ_WRITE, type, COUNT(formats), formats, &count);
    for (cl_uint i = 0; i < count && i < COUNT(formats); i++)
        if (!memcmp(&formats[i], &format, sizeof format)) return true;
    return false;
}

static cl_image_format format_of_size(size_t size) {
    return (cl_image_format){size == 8 ? CL_RGBA : CL_R, size == 4 ? CL_UNSIGNED_INT32 : CL_UNSIGNED_INT16};
}

static memory *create_image(context *context, cl_mem_flags flags, const gl_object *object, cl_int *error) {
    const GLint64 *size = object->storage.size;
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, size[0], size[1]};
    if (object->target == GL_TEXTURE_3D) shape.image_type = CL_MEM_OBJECT_IMAGE3D, shape.image_depth = size[2];
    if (object->target == GL_TEXTURE_2D_ARRAY)
        shape.image_type = CL_MEM_OBJECT_IMAGE2D_ARRAY, shape.image_array_size = size[2];
    bool supported = pocl_supports(context->base.handle, shape.image_type, object->format.cl);
    cl_image_format format = supported ? object->format.cl : format_of_size(object->format.pixel_size);
    cl_mem handle = next.clCreateImage(context->base.handle, flags, &format, &shape, NULL, error);
    if (!handle) return NULL;
    memory *record = track_memory(handle, context, NULL);
    if (!supported) record->format = object->format.cl;
    record->size = object->format.pixel_size;
    for (int axis = 0; axis < 3; axis++) record->size *= record->region[axis] = size[axis];
    return record;
}

static cl_int enter_sharing(const char *call, context *context) {
    TRY(enter_extension(call, options.gl_sharing || context->gl.context));
    if (options.runtime == EARLY_INTEL) {
        violation(call, "Intel's runtime before 24.13 calls a null pointer, or takes the bound texture's size");
        return CL_INVALID_GL_OBJECT;
    }
    return context->gl.context ? CL_SUCCESS : CL_INVALID_CONTEXT;
}

static cl_mem share(context *context, cl_mem_flags flags, GLenum target, GLuint name, cl_int *error) {
    LOCKED;
    if (flags != CL_MEM_READ_WRITE && flags != CL_MEM_READ_ONLY && flags != CL_MEM_WRITE_ONLY && flags)
        return refuse(CL_INVALID_VALUE, error);
    gl_object object = {target, name, options.bgra, options.runtime == RUSTICL_ON_ZINK};
    job job = {&object};
    if (!gl_run(context, run_describe, &job)) return refuse(CL_INVALID_CONTEXT, error);
    TRY_CREATE(job.code);
    if (object.mapped && (options.moves_buffers || options.runtime != PLAIN))
        violation("clCreateFromGLBuffer", "the buffer is mapped, and Mesa may move it from its mapping");

    memory *record;
    if (target == GL_ARRAY_BUFFER) {
        cl_mem handle = next.clCreateBuffer(context->base.handle, flags, object.storage.size[0], NULL, error);
        record = handle ? track_memory(handle, context, NULL) : NULL;
    } else {
        record = create_image(context, flags, &object, error);
    }
    if (!record) return NULL;
    record->owner = &gl_owner;
    record->half_size = options.half_size;
    record->foreign = duplicate(&object, sizeof object);
    return record->base.handle;
}

static cl_mem hook_clCreateFromGLBuffer(cl_context handle, cl_mem_flags flags, cl_GLuint name, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (!context) return next.clCreateFromGLBuffer(handle, flags, name, error);
    TRY_CREATE(enter_sharing(CALL, context));
    return share(context, flags, GL_ARRAY_BUFFER, name, error);
}

static cl_mem hook_clCreateFromGLRenderbuffer(cl_context handle, cl_mem_flags flags, cl_GLuint name, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (!context) return next.clCreateFromGLRenderbuffer(handle, flags, name, error);
    TRY_CREATE(enter_sharing(CALL, context));
    return share(context, flags, GL_RENDERBUFFER, name, error);
}

static cl_mem hook_clCreateFromGLTexture(cl_context handle, cl_mem_flags flags, cl_GLenum target, cl_GLint level,
                                         cl_GLuint name, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (!context) return next.clCreateFromGLTexture(handle, flags, target, level, name, error);
    TRY_CREATE(enter_sharing(CALL, context));
    switch (target) {
    case GL_TEXTURE_2D:
    case GL_TEXTURE_RECTANGLE:
    case GL_TEXTURE_3D:
    case GL_TEXTURE_2D_ARRAY:
    case GL_TEXTURE_CUBE_MAP_POSITIVE_X ... GL_TEXTURE_CUBE_MAP_NEGATIVE_Z:
        return level ? refuse(CL_INVALID_MIP_LEVEL, error) : share(context, flags, target, name, error);
    default: return refuse(CL_INVALID_VALUE, error);
    }
}

static cl_int hook_clGetGLObjectInfo(cl_mem handle, cl_gl_object_type *type, cl_GLuint *name) {
    memory *record = find(MEMORY, handle);
    if (!record) return next.clGetGLObjectInfo(handle, type, name);
    TRY(enter(CALL));
    if (record->owner != &gl_owner || !record->base.references) return CL_INVALID_GL_OBJECT;
    const gl_object *object = record->foreign;
    if (name) *name = object->name;
    if (type)
        *type = object->target == GL_ARRAY_BUFFER       ? CL_GL_OBJECT_BUFFER
                : object->target == GL_RENDERBUFFER     ? CL_GL_OBJECT_RENDERBUFFER
                : object->target == GL_TEXTURE_3D       ? CL_GL_OBJECT_TEXTURE3D
                : object->target == GL_TEXTURE_2D_ARRAY ? CL_GL_OBJECT_TEXTURE2D_ARRAY
                                                        : CL_GL_OBJECT_TEXTURE2D;
    return CL_SUCCESS;
}

static cl_int hook_clGetGLTextureInfo(cl_mem handle, cl_gl_texture_info name, QUERY) {
    memory *record = find(MEMORY, handle);
    if (!record) return next.clGetGLTextureInfo(handle, name, QUERY_ARGS);
    TRY(enter(CALL));
    if (record->owner != &gl_owner || !record->base.references) return CL_INVALID_GL_OBJECT;
    GLenum target = ((gl_object *)record->foreign)->target;
    if (target == GL_ARRAY_BUFFER || target == GL_RENDERBUFFER) return CL_INVALID_GL_OBJECT;
    if (name == CL_GL_TEXTURE_TARGET) return ANSWER(GLenum, target);
    return name == CL_GL_MIPMAP_LEVEL ? ANSWER(GLint, 0) : CL_INVALID_VALUE;
}

static cl_int begin(command *command, cl_uint count, const cl_mem *handles) {
    TRY(command_begin(command));
    if (!command->point.queue->base.context->gl.context) return CL_INVALID_CONTEXT;
    TRY(check_handover(command, &gl_owner, count, handles));
    return composite_begin(command);
}

static cl_int hook_clEnqueueAcquireGLObjects(cl_command_queue handle, cl_uint count, const cl_mem *handles, WAITS) {
    if (!find(QUEUE, handle)) return next.clEnqueueAcquireGLObjects(handle, count, handles, WAITS_ARGS);
    LOCKED;
    command command = {CALL, handle, WAITS_ARGS};
    TRY(begin(&command, count, handles));
    context *context = command.point.queue->base.context;
    if (options.gl_event) gl_finish_here(context);
    bool taken[count + 1];
    for (cl_uint i = 0; i < count; i++) {
        memory *record = find(MEMORY, handles[i]);
        taken[i] = acquire(&command, record, release_pending(&gl_owner, record));
    }
    /* If finishing GL's work changes the bytes, the application had not finished it. */
    if (!options.gl_event && gl_finish_here(context))
        for (cl_uint i = 0; i < count; i++)
            if (taken[i] && owner_changed(find(MEMORY, handles[i]), CALL))
                violation(CALL, "GL work that writes the object had not finished");
    return composite_end(&command, CL_COMMAND_ACQUIRE_GL_OBJECTS);
}

static cl_int hook_clEnqueueReleaseGLObjects(cl_command_queue handle, cl_uint count, const cl_mem *handles, WAITS) {
    if (!find(QUEUE, handle)) return next.clEnqueueReleaseGLObjects(handle, count, handles, WAITS_ARGS);
    command command = {CALL, handle, WAITS_ARGS};
    cl_event marker;
    {
        LOCKED;
        TRY(begin(&command, count, handles));
        for (cl_uint i = 0; i < count; i++) release(&command, find(MEMORY, handles[i]));
        TRY(composite_end(&command, CL_COMMAND_RELEASE_GL_OBJECTS));
        if (!options.gl_event || !gl_finish_here(command.point.queue->base.context)) return CL_SUCCESS;
        TRY(next.clEnqueueMarkerWithWaitList(handle, 0, NULL, &marker));
    }
    /* llvmpipe cannot be made to wait, so the host does. */
    cl_int code = wait_for_point(command.point, marker);
    next.clReleaseEvent(marker);
    return code;
}

static void run_wait(void *argument) {
    job *job = argument;
    if (!GL(glIsSync)(job->bytes)) job->code = CL_INVALID_GL_OBJECT;
    else GL(glClientWaitSync)(job->bytes, 0, GL_TIMEOUT_IGNORED);
}

static cl_event hook_clCreateEventFromGLsyncKHR(cl_context handle, cl_GLsync sync, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (!context) return next.clCreateEventFromGLsyncKHR(handle, sync, error);
    TRY_CREATE(enter_extension(CALL, options.gl_event));
    job job = {.bytes = sync};
    if (!context->gl.context || !gl_run(context, run_wait, &job)) return refuse(CL_INVALID_CONTEXT, error);
    TRY_CREATE(job.code);
    cl_event event = next.clCreateUserEvent(handle, error);
    if (event) next.clSetUserEventStatus(event, CL_COMPLETE);
    return event;
}

#define BOTH(name) (hooks.name = hook_##name, EXTENSION(name))

HOOKS {
    BOTH(clGetGLContextInfoKHR), BOTH(clCreateEventFromGLsyncKHR), BOTH(clGetGLObjectInfo), BOTH(clGetGLTextureInfo);
    BOTH(clCreateFromGLBuffer), BOTH(clCreateFromGLRenderbuffer), BOTH(clCreateFromGLTexture);
    BOTH(clEnqueueAcquireGLObjects), BOTH(clEnqueueReleaseGLObjects);
}
