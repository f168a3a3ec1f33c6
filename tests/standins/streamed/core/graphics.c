#include "graphics.h"

#include <stdlib.h>
#include <string.h>

Status graphics_reachable(int device) {
    REQUIRE(gl_context(), INVALID_GRAPHICS_CONTEXT, "no GL context is current");
    if (options.gl_error) return options.gl_error;
    return device == GRAPHICS_DEVICE ? OK : INVALID_GRAPHICS_CONTEXT;
}

static void dispose_resource(void *self) {
    Resource *resource = self;
    release(resource->usable.stream);
    for (unsigned level = 0; level < MAX_LEVELS; level++) free(resource->bytes[level]);
}

Status graphics_register(int device, GLenum target, GLuint name, Intent intent, bool surface,
                         Resource **made) {
    TRY(graphics_reachable(device));
    if (gl_is_embedded()) return NOT_SUPPORTED;
    GlObject gl;
    REQUIRE(gl_describe(target, name, &gl), INVALID_VALUE, "GL has no object %u of target %#x with storage",
            name, target);
    if (!gl.format.bytes || gl.samples) return INVALID_VALUE;

    Resource *resource = *made = object_new(GRAPHICS_RESOURCE, sizeof *resource, device, "graphics_resource");
    resource->object.dispose = dispose_resource;
    resource->context = gl_context();
    resource->gl = gl;
    resource->intent = intent;
    resource->surface = surface;
    for (unsigned level = 0; level < gl.level_count; level++) {
        if ((resource->bytes[level] = garbage(gl.levels[level].size))) continue;
        object_kill(resource);
        return OUT_OF_MEMORY;
    }
    return OK;
}

Status graphics_find(void *handle, int device, Resource **resource) {
    TRY(object_get(GRAPHICS_RESOURCE, handle, device, (void **)resource));
    REQUIRE(gl_context() == (*resource)->context, INVALID_GRAPHICS_CONTEXT,
            "the GL context that registered the resource is not current");
    return OK;
}

static Status check_unchanged(const Resource *resource) {
    const GlObject *then = &resource->gl;
    GlObject now;
    REQUIRE(gl_describe(then->target, then->name, &now), UNKNOWN, "GL object %u was deleted while registered",
            then->name);
    REQUIRE(now.internal_format == then->internal_format && now.samples == then->samples &&
                !memcmp(now.levels, then->levels, then->level_count * sizeof *now.levels),
            UNKNOWN, "GL object %u was respecified while registered", then->name);
    REQUIRE(!now.mapped_by_gl, UNKNOWN, "GL has buffer %u mapped", then->name);
    return OK;
}

Status graphics_unregister(Resource *resource) {
    REQUIRE(!resource->mapped, ALREADY_MAPPED, "the resource is still mapped");
    Status status = check_unchanged(resource);
    object_kill(resource);
    return status;
}

static Status check_list(unsigned count, void *const *handles, int device, bool mapped) {
    REQUIRE(count && handles, INVALID_VALUE, "the list of resources is empty");
    for (unsigned i = 0; i < count; i++) {
        Resource *resource;
        TRY(graphics_find(handles[i], device, &resource));
        for (unsigned j = 0; j < i; j++)
            REQUIRE(handles[j] != handles[i], INVALID_HANDLE, "a resource is listed twice");
        REQUIRE(resource->mapped || !mapped, NOT_MAPPED, "the resource is not mapped");
        REQUIRE(!resource->mapped || mapped, ALREADY_MAPPED, "the resource is already mapped");
    }
    return OK;
}

Status graphics_map(unsigned count, void *const *handles, Stream *stream) {
    TRY(check_list(count, handles, stream->object.device, false));
    for (unsigned i = 0; i < count; i++) TRY(check_unchanged(object_find(GRAPHICS_RESOURCE, handles[i])));
    gl_finish();
    work_submit(work_new(sizeof(Work), NULL), stream);
    for (unsigned i = 0; i < count; i++) {
        Resource *resource = object_find(GRAPHICS_RESOURCE, handles[i]);
        bool discard = resource->intent == WRITE_DISCARD;
        for (unsigned level = 0; level < resource->gl.level_count; level++) {
            if (discard) memset(resource->bytes[level], GARBAGE, resource->gl.levels[level].size);
            else gl_download(&resource->gl, level, resource->bytes[level]);
            resource->written[level] = discard;
        }
        resource->mapped = true;
        resource->map_count++;
        mark_assign(&resource->usable, stream_end(stream));
    }
    return OK;
}

static Status hand_back(Resource *resource) {
    Kind views = resource->gl.target == GL_BUFFER ? LINEAR : ARRAY;
    if (!options.hang && object_children_queued(resource, views))
        violation(OK,
                  "work that uses the resource is still queued on a stream that the unmap does not wait for");
    object_kill_children(resource, views);
    resource->mapped = false;
    TRY(check_unchanged(resource));
    for (unsigned level = 0; level < resource->gl.level_count; level++)
        if (resource->written[level]) gl_upload(&resource->gl, level, resource->bytes[level]);
    return OK;
}

Status graphics_unmap(unsigned count, void *const *handles, Stream *stream) {
    TRY(check_list(count, handles, stream->object.device, true));
    work_submit(work_new(sizeof(Work), NULL), stream);
    /* A real unmap returns at once on a hung device. */
    if (!options.hang) TRY(drain(stream_end(stream)));
    Status status = OK;
    for (unsigned i = 0; i < count; i++) {
        FIND(Resource, resource, GRAPHICS_RESOURCE, handles[i], ANY_DEVICE);
        Status failure = hand_back(resource);
        if (failure) status = failure;
    }
    return status;
}

static Memory *existing_view(Resource *resource, Kind kind, char *bytes) {
    EACH(Memory, view, kind)
        if (view->object.owner == &resource->object && view->bytes == bytes) return view;
    return NULL;
}

static Memory *restrict_view(Memory *view, Resource *resource, unsigned level) {
    view->read_only = resource->intent == READ_ONLY;
    view->written = &resource->written[level];
    mark_assign(&view->usable, resource->usable);
    return view;
}

Status graphics_pointer(Resource *resource, Memory **memory) {
    REQUIRE(resource->mapped, NOT_MAPPED, "the resource is not mapped");
    REQUIRE(resource->gl.target == GL_BUFFER, NOT_MAPPED_AS_POINTER, "the resource is an image");
    char *bytes = resource->bytes[0];
    if (!(*memory = existing_view(resource, LINEAR, bytes)))
        *memory = restrict_view(memory_view(resource, FROM_GRAPHICS, bytes, resource->gl.levels->size, NULL),
                                resource, 0);
    return OK;
}

Status graphics_array(Resource *resource, unsigned index, unsigned level, Memory **array) {
    const GlObject *gl = &resource->gl;
    REQUIRE(resource->mapped, NOT_MAPPED, "the resource is not mapped");
    REQUIRE(gl->target != GL_BUFFER, NOT_MAPPED_AS_ARRAY, "the resource is a buffer");
    REQUIRE(level < gl->level_count, INVALID_VALUE, "there is no level %u", level);
    GlLevel extent = gl->levels[level];
    bool volume = gl->target == GL_TEXTURE_3D;
    REQUIRE(index < (volume ? 1 : extent.depth), INVALID_VALUE, "there is no layer or face %u", index);

    char *bytes = resource->bytes[level] + index * (extent.size / extent.depth);
    Shape shape = {extent.width, extent.height, volume ? extent.depth : 0, gl->format,
                   .surface = resource->surface};
    if ((*array = existing_view(resource, ARRAY, bytes))) return OK;
    *array = restrict_view(array_view(resource, FROM_GRAPHICS, bytes, &shape), resource, level);
    if (index || level) return OK;
    /* A driver may give a new handle or the old one, so maps take turns. The array is new either way. */
    if (resource->map_count % 2 && resource->last_array) (*array)->object.handle = resource->last_array;
    resource->last_array = (*array)->object.handle;
    return OK;
}
