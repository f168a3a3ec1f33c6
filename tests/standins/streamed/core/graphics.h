/* Registered GL objects. Mapping copies their bytes out, and unmapping copies them back. */
#pragma once

#include "gl.h"

typedef enum { READ_WRITE, READ_ONLY, WRITE_DISCARD } Intent;

typedef struct {
    Object object;
    void *context;
    GlObject gl;
    Intent intent;
    bool surface, mapped;
    Mark usable;
    unsigned map_count;
    void *last_array; /* The handle that the first layer's first level had in the map before. */
    char *bytes[MAX_LEVELS];
    bool written[MAX_LEVELS];
} Resource;

/* Whether the current GL context can share with `device`. */
Status graphics_reachable(int device);

Status graphics_register(int device, GLenum target, GLuint name, Intent intent, bool surface,
                         Resource **resource);
Status graphics_unregister(Resource *resource);

/* Finds a resource, and checks that its GL context is current. */
Status graphics_find(void *handle, int device, Resource **resource);

Status graphics_map(unsigned count, void *const *handles, Stream *stream);
Status graphics_unmap(unsigned count, void *const *handles, Stream *stream);
Status graphics_pointer(Resource *resource, Memory **memory);
Status graphics_array(Resource *resource, unsigned index, unsigned level, Memory **array);
