/* Moves bytes to and from real GL objects. It changes no GL state, and neither raises nor reads an error. */
#pragma once

#include <GL/gl.h>
#include <GL/glext.h>

#include "memory.h"

typedef struct {
    size_t width, height, depth; /* A buffer is one row of bytes. Layers and faces count as depth. */
    size_t size;
} GlLevel;

typedef struct {
    GLenum target; /* GL_BUFFER for buffers. */
    GLuint name;
    GLint internal_format, samples;
    Format format; /* Zeroed if the format is not one that compute APIs take. */
    GLenum pixel_format, pixel_type;
    bool mapped_by_gl;
    unsigned level_count;
    GlLevel levels[MAX_LEVELS];
} GlObject;

/* The current context, or null. The other functions need one, and desktop GL. */
void *gl_context(void);
bool gl_is_egl(void);
bool gl_is_embedded(void);
bool gl_device_uuid(unsigned char uuid[16]);
void gl_finish(void);

/* False if there is no such object, or it has no storage. */
bool gl_describe(GLenum target, GLuint name, GlObject *object);
void gl_download(const GlObject *object, unsigned level, void *bytes);
void gl_upload(const GlObject *object, unsigned level, const void *bytes);
