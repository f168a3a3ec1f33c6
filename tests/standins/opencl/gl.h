/* GL is reached from a private context in the application's share group, on a thread of its own. So the
 * application's state and error flag are never touched, and draws that it has not finished are not seen. */
#ifndef STANDIN_OPENCL_GL_H
#define STANDIN_OPENCL_GL_H

#define GL_GLEXT_PROTOTYPES
#include "standin.h"

#include <GL/gl.h>
#include <GL/glext.h>

/* ---- gl_thread.c ---- */

extern void *(*gl_address)(const char *name);
#define GL(name) ((__typeof__(&name))gl_address(#name))

/* Runs `job` in the private context. False if the application's context is gone. */
bool gl_run(context *context, void (*job)(void *), void *argument);
/* Calls glFinish in the calling thread's own context. False if it has none. */
bool gl_finish_here(context *context);

/* ---- gl_objects.c ---- */

typedef struct {
    GLenum internal, layout, type;
    size_t pixel_size;
    cl_image_format cl;
} gl_format;

typedef struct {
    GLenum target; /* A texture's, or GL_ARRAY_BUFFER, or GL_RENDERBUFFER. */
    GLuint name;
    bool bgra;
    bool first_layer_only; /* The others are read as zeros, and never written. */
    bool mapped;           /* A buffer, when it was described. */
    struct gl_storage {
        GLint64 size[3];
        GLint internal, base_level, max_level, samples;
    } storage;
    gl_format format;
} gl_object;

/* These run in the private context. */
cl_int gl_describe(gl_object *object);
const char *gl_transfer(const gl_object *object, void *bytes, bool store);

#endif
