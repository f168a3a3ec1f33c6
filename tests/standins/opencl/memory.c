/* Memory objects: creation, queries, and whether a command may use one. */
#include "standin.h"

static void memory_released(object *base, const char *call) {
    memory *record = (memory *)base;
    if (record->acquired) violation(call, "the memory object is still acquired");
    record->acquired = false;
    for (mapping *map; (map = record->mappings); free(map)) record->mappings = map->chain;
    /* The application may now free the host memory. */
    for (effect *at = effects; at; at = at->chain)
        if (at->memory == record && at->role == MAP) at->apply = NULL;
    if (record->owner && record->owner->released) record->owner->released(record, call);
}

static void dispose_memory(object *base) {
    memory *record = (memory *)base;
    if (record->owner && record->owner->dispose) record->owner->dispose(record);
    free(record->foreign);
    free(record->seen);
    drop(record->parent);
    drop(base->context);
    base->dispose = NULL;
}

memory *track_memory(cl_mem handle, context *context, memory *parent) {
    LOCKED;
    memory *record = track(MEMORY, handle, context, sizeof *record);
    record->base.released = memory_released;
    record->base.dispose = dispose_memory;
    record->parent = parent;
    next.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof record->size, &record->size, NULL);
    hold(parent);
    hold(context);
    return record;
}

cl_int check_use(const command *command, cl_mem handle) {
    if (!command->point.queue) return CL_SUCCESS;
    LOCKED;
    memory *record = find(MEMORY, handle);
    if (!record) return CL_SUCCESS;
    if (!record->base.references) {
        violation(command->call, "the memory object was already released");
        return CL_INVALID_MEM_OBJECT;
    }
    if (record->base.context != command->point.queue->base.context) {
        violation(command->call, "the memory object belongs to another context");
        return CL_INVALID_CONTEXT;
    }
    bool unmapping = !strcmp(command->call, "clEnqueueUnmapMemObject");
    for (; record; record = record->parent) {
        for (mapping *map = record->mappings; map && !unmapping; map = map->chain)
            if (map->writes && map->size == record->size)
                violation(command->call, "the memory object is mapped for writing");
        if (!record->owner) continue;
        if (!record->acquired) violation(command->call, "the shared memory object is not acquired");
        else if (overtakes(command, record, ACQUIRE))
            violation(command->call, "nothing orders this use after the acquire on another queue");
        effect_add(command, USE, record);
    }
    return CL_SUCCESS;
}

static cl_mem adopt(context *context, cl_mem handle, cl_mem parent) {
    if (!context || !handle) return forget(MEMORY, handle);
    track_memory(handle, context, find(MEMORY, parent));
    return handle;
}

static cl_mem create_buffer(context *context, cl_mem_flags flags, size_t size, void *host, cl_int *error) {
    bool cached = flags & CL_MEM_USE_HOST_PTR;
    if (cached && flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) return refuse(CL_INVALID_VALUE, error);
    if (cached) flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    cl_mem handle = next.clCreateBuffer(context->base.handle, flags, size, host, error);
    if (handle) track_memory(handle, context, NULL)->host = cached ? host : NULL;
    return handle;
}

static cl_mem hook_clCreateBuffer(cl_context handle, cl_mem_flags flags, size_t size, void *host, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (!context) return forget(MEMORY, next.clCreateBuffer(handle, flags, size, host, error));
    TRY_CREATE(enter(CALL));
    return create_buffer(context, flags, size, host, error);
}

static cl_mem hook_clCreateBufferWithProperties(cl_context handle, const cl_mem_properties *properties,
                                                cl_mem_flags flags, size_t size, void *host, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (!context)
        return forget(MEMORY, next.clCreateBufferWithProperties(handle, properties, flags, size, host, error));
    TRY_CREATE(enter(CALL));
    if (properties && *properties) return import_buffer(CALL, context, properties, flags, size, host, error);
    return create_buffer(context, flags, size, host, error);
}

static cl_mem hook_clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                                     const void *region, cl_int *error) {
    memory *parent = find(MEMORY, buffer);
    if (!parent) return forget(MEMORY, next.clCreateSubBuffer(buffer, flags, type, region, error));
    TRY_CREATE(enter(CALL));
    cl_mem handle = next.clCreateSubBuffer(buffer, flags, type, region, error);
    if (!handle) return NULL;
    memory *record = track_memory(handle, parent->base.context, parent);
    if (parent->host) record->host = parent->host + ((const cl_buffer_region *)region)->origin;
    return handle;
}

static cl_mem hook_clCreateImage(cl_context handle, cl_mem_flags flags, const cl_image_format *format,
                                 const cl_image_desc *shape, void *host, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (context) TRY_CREATE(enter(CALL));
    cl_mem image = next.clCreateImage(handle, flags, format, shape, host, error);
    return adopt(context, image, image ? shape->buffer : NULL);
}

static cl_mem hook_clCreateImageWithProperties(cl_context handle, const cl_mem_properties *properties,
                                               cl_mem_flags flags, const cl_image_format *format,
                                               const cl_image_desc *shape, void *host, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (context) TRY_CREATE(enter(CALL));
    if (context && properties && *properties) return refuse(CL_INVALID_PROPERTY, error);
    cl_mem image = next.clCreateImageWithProperties(handle, properties, flags, format, shape, host, error);
    return adopt(context, image, image ? shape->buffer : NULL);
}

static cl_mem hook_clCreateImage2D(cl_context handle, cl_mem_flags flags, const cl_image_format *format,
                                   size_t width, size_t height, size_t row, void *host, cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (context) TRY_CREATE(enter(CALL));
    return adopt(context, next.clCreateImage2D(handle, flags, format, width, height, row, host, error), NULL);
}

static cl_mem hook_clCreateImage3D(cl_context handle, cl_mem_flags flags, const cl_image_format *format,
                                   size_t width, size_t height, size_t depth, size_t row, size_t slice, void *host,
                                   cl_int *error) {
    context *context = find(CONTEXT, handle);
    if (context) TRY_CREATE(enter(CALL));
    cl_mem image = next.clCreateImage3D(handle, flags, format, width, height, depth, row, slice, host, error);
    return adopt(context, image, NULL);
}

static void *hook_clSVMAlloc(cl_context handle, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    if (!find(CONTEXT, handle)) return next.clSVMAlloc(handle, flags, size, alignment);
    enter(CALL);
    return NULL;
}

static cl_int hook_clGetMemObjectInfo(cl_mem handle, cl_mem_info name, QUERY) {
    memory *record = find(MEMORY, handle);
    if (record) TRY(enter(CALL));
    if (record && !record->base.references && !record->base.holds) {
        violation(CALL, "the memory object was already released");
        return CL_INVALID_MEM_OBJECT;
    }
    if (record && record->half_size && name == CL_MEM_SIZE) return ANSWER(size_t, record->size / 2);
    if (!record || !record->host) return next.clGetMemObjectInfo(handle, name, QUERY_ARGS);
    if (name == CL_MEM_HOST_PTR) return ANSWER(void *, record->host);
    TRY(next.clGetMemObjectInfo(handle, name, QUERY_ARGS));
    cl_mem_flags *flags = name == CL_MEM_FLAGS ? value : NULL;
    if (flags) *flags = (*flags & ~CL_MEM_COPY_HOST_PTR) | CL_MEM_USE_HOST_PTR;
    return CL_SUCCESS;
}

static cl_int hook_clGetImageInfo(cl_mem handle, cl_image_info name, QUERY) {
    memory *record = find(MEMORY, handle);
    if (record) TRY(enter(CALL));
    if (record && record->format.image_channel_order && name == CL_IMAGE_FORMAT)
        return answer(&record->format, sizeof record->format, QUERY_ARGS);
    if (record && record->half_size && name == CL_IMAGE_WIDTH) return ANSWER(size_t, record->region[0] / 2);
    TRY(next.clGetImageInfo(handle, name, QUERY_ARGS));
    bool rusticl = options.runtime == RUSTICL || options.runtime == RUSTICL_ON_ZINK;
    size_t *layers = name == CL_IMAGE_DEPTH || name == CL_IMAGE_ARRAY_SIZE ? value : NULL;
    if (record && rusticl && layers && !*layers) *layers = 1;
    return CL_SUCCESS;
}

HOOKS {
    HOOK(clCreateBuffer), HOOK(clCreateBufferWithProperties), HOOK(clCreateSubBuffer), HOOK(clSVMAlloc);
    HOOK(clCreateImage), HOOK(clCreateImageWithProperties), HOOK(clCreateImage2D), HOOK(clCreateImage3D);
    HOOK(clGetMemObjectInfo), HOOK(clGetImageInfo);
}
