/* Inspects GL objects and moves their bytes. Everything here runs in the private context. */
#include "gl.h"

#define NORMAL(suffix, type, size, data)                        \
    {GL_R##suffix, GL_RED, type, size, {CL_R, data}},           \
    {GL_RG##suffix, GL_RG, type, 2 * size, {CL_RG, data}},      \
    {GL_RGBA##suffix, GL_RGBA, type, 4 * size, {CL_RGBA, data}}
#define INTEGER(suffix, type, size, data)                               \
    {GL_R##suffix, GL_RED_INTEGER, type, size, {CL_R, data}},           \
    {GL_RG##suffix, GL_RG_INTEGER, type, 2 * size, {CL_RG, data}},      \
    {GL_RGBA##suffix, GL_RGBA_INTEGER, type, 4 * size, {CL_RGBA, data}}

static const gl_format formats[] = {
    NORMAL(8, GL_UNSIGNED_BYTE, 1, CL_UNORM_INT8),
    NORMAL(16, GL_UNSIGNED_SHORT, 2, CL_UNORM_INT16),
    NORMAL(8_SNORM, GL_BYTE, 1, CL_SNORM_INT8),
    NORMAL(16_SNORM, GL_SHORT, 2, CL_SNORM_INT16),
    NORMAL(16F, GL_HALF_FLOAT, 2, CL_HALF_FLOAT),
    NORMAL(32F, GL_FLOAT, 4, CL_FLOAT),
    INTEGER(8I, GL_BYTE, 1, CL_SIGNED_INT8),
    INTEGER(16I, GL_SHORT, 2, CL_SIGNED_INT16),
    INTEGER(32I, GL_INT, 4, CL_SIGNED_INT32),
    INTEGER(8UI, GL_UNSIGNED_BYTE, 1, CL_UNSIGNED_INT8),
    INTEGER(16UI, GL_UNSIGNED_SHORT, 2, CL_UNSIGNED_INT16),
    INTEGER(32UI, GL_UNSIGNED_INT, 4, CL_UNSIGNED_INT32),
    {GL_RGBA, GL_RGBA, GL_UNSIGNED_BYTE, 4, {CL_RGBA, CL_UNORM_INT8}},
    {GL_SRGB8_ALPHA8, GL_RGBA, GL_UNSIGNED_BYTE, 4, {CL_sRGBA, CL_UNORM_INT8}},
};

static bool is_face(GLenum target) {
    return target >= GL_TEXTURE_CUBE_MAP_POSITIVE_X && target <= GL_TEXTURE_CUBE_MAP_NEGATIVE_Z;
}

static GLenum binding(GLenum target) { return is_face(target) ? GL_TEXTURE_CUBE_MAP : target; }

static GLint parameter(GLenum target, GLenum name) {
    GLint value = 0;
    GL(glGetTexParameteriv)(binding(target), name, &value);
    return value;
}

static GLint level_parameter(GLenum target, GLint level, GLenum name) {
    GLint value = 0;
    GL(glGetTexLevelParameteriv)(target, level, name, &value);
    return value;
}

static GLint renderbuffer_parameter(GLenum name) {
    GLint value = 0;
    GL(glGetRenderbufferParameteriv)(GL_RENDERBUFFER, name, &value);
    return value;
}

static struct gl_storage level_storage(GLenum target, GLint level) {
    return (struct gl_storage){{level_parameter(target, level, GL_TEXTURE_WIDTH),
                                level_parameter(target, level, GL_TEXTURE_HEIGHT),
                                level_parameter(target, level, GL_TEXTURE_DEPTH)},
                               level_parameter(target, level, GL_TEXTURE_INTERNAL_FORMAT)};
}

/* False if the name is not an object of that kind. */
static bool bind(const gl_object *object, struct gl_storage *storage) {
    GLenum target = object->target;
    while (GL(glGetError)()) {}
    *storage = (struct gl_storage){0};
    if (target == GL_ARRAY_BUFFER) {
        if (!GL(glIsBuffer)(object->name)) return false;
        GL(glBindBuffer)(target, object->name);
        GL(glGetBufferParameteri64v)(target, GL_BUFFER_SIZE, storage->size);
    } else if (target == GL_RENDERBUFFER) {
        if (!GL(glIsRenderbuffer)(object->name)) return false;
        GL(glBindRenderbuffer)(target, object->name);
        storage->size[0] = renderbuffer_parameter(GL_RENDERBUFFER_WIDTH);
        storage->size[1] = renderbuffer_parameter(GL_RENDERBUFFER_HEIGHT);
        storage->size[2] = 1;
        storage->internal = renderbuffer_parameter(GL_RENDERBUFFER_INTERNAL_FORMAT);
        storage->samples = renderbuffer_parameter(GL_RENDERBUFFER_SAMPLES);
    } else {
        if (!GL(glIsTexture)(object->name)) return false;
        GL(glBindTexture)(binding(target), object->name);
        *storage = level_storage(target, 0);
        storage->base_level = parameter(target, GL_TEXTURE_BASE_LEVEL);
        storage->max_level = parameter(target, GL_TEXTURE_MAX_LEVEL);
    }
    return !GL(glGetError)();
}

/* A binding would keep a deleted object alive. */
static void unbind(const gl_object *object) {
    if (object->target == GL_ARRAY_BUFFER) GL(glBindBuffer)(object->target, 0);
    else if (object->target == GL_RENDERBUFFER) GL(glBindRenderbuffer)(object->target, 0);
    else GL(glBindTexture)(binding(object->target), 0);
}

static bool complete(const gl_object *object) {
    GLenum target = object->target, layout = object->format.layout;
    GLint minify = parameter(target, GL_TEXTURE_MIN_FILTER);
    bool integer = layout == GL_RED_INTEGER || layout == GL_RG_INTEGER || layout == GL_RGBA_INTEGER;
    if (integer && parameter(target, GL_TEXTURE_MAG_FILTER) != GL_NEAREST) return false;
    if (integer && minify != GL_NEAREST && minify != GL_NEAREST_MIPMAP_NEAREST) return false;
    if (parameter(target, GL_TEXTURE_IMMUTABLE_FORMAT)) return true;

    GLint last = minify == GL_NEAREST || minify == GL_LINEAR ? 0 : object->storage.max_level;
    struct gl_storage expected = level_storage(target, 0);
    bool shrank = true;
    for (GLint level = 0; level <= last && shrank; level++) {
        for (int face = 0; face < (is_face(target) ? 6 : 1); face++) {
            GLenum image = is_face(target) ? GL_TEXTURE_CUBE_MAP_POSITIVE_X + face : target;
            struct gl_storage found = level_storage(image, level);
            if (memcmp(&found, &expected, sizeof found)) return false;
        }
        shrank = false;
        for (int axis = 0; axis < (target == GL_TEXTURE_3D ? 3 : 2); axis++) {
            if (expected.size[axis] == 1) continue;
            expected.size[axis] /= 2;
            shrank = true;
        }
    }
    return true;
}

static cl_int describe(gl_object *object) {
    if (!bind(object, &object->storage) || !object->storage.size[0]) return CL_INVALID_GL_OBJECT;
    if (object->target == GL_ARRAY_BUFFER) {
        GLint mapped = 0;
        GL(glGetBufferParameteriv)(GL_ARRAY_BUFFER, GL_BUFFER_MAPPED, &mapped);
        object->mapped = mapped;
        return CL_SUCCESS;
    }
    if (object->storage.samples) return CL_INVALID_OPERATION;
    if (object->storage.base_level) return CL_INVALID_MIP_LEVEL;
    gl_format *format = &object->format;
    for (size_t i = 0; i < COUNT(formats); i++)
        if (formats[i].internal == object->storage.internal) *format = formats[i];
    if (!format->internal) return CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    if (object->bgra && format->internal == GL_RGBA8) {
        format->layout = GL_BGRA;
        format->cl.image_channel_order = CL_BGRA;
    }
    return object->target == GL_RENDERBUFFER || complete(object) ? CL_SUCCESS : CL_INVALID_GL_OBJECT;
}

cl_int gl_describe(gl_object *object) {
    cl_int code = describe(object);
    unbind(object);
    return code;
}

/* Immutable storage may refuse glBufferSubData, but never a copy. */
static void store_buffer(const gl_object *object, const void *bytes) {
    GLuint source;
    GL(glGenBuffers)(1, &source);
    GL(glBindBuffer)(GL_COPY_READ_BUFFER, source);
    GL(glBufferData)(GL_COPY_READ_BUFFER, object->storage.size[0], bytes, GL_STREAM_COPY);
    GL(glCopyBufferSubData)(GL_COPY_READ_BUFFER, GL_ARRAY_BUFFER, 0, 0, object->storage.size[0]);
    GL(glDeleteBuffers)(1, &source);
}

static void transfer_texture(const gl_object *object, GLenum target, void *bytes, bool store) {
    const GLint64 *size = object->storage.size;
    GLenum layout = object->format.layout, type = object->format.type;
    GL(glPixelStorei)(store ? GL_UNPACK_ALIGNMENT : GL_PACK_ALIGNMENT, 1);
    size_t layers = object->first_layer_only ? 1 : size[2], layer_size = size[0] * size[1] * object->format.pixel_size;
    if (!store) {
        GL(glGetTexImage)(target, 0, layout, type, bytes);
        memset((char *)bytes + layers * layer_size, 0, (size[2] - layers) * layer_size);
    } else if (target == GL_TEXTURE_3D || target == GL_TEXTURE_2D_ARRAY) {
        GL(glTexSubImage3D)(target, 0, 0, 0, 0, size[0], size[1], layers, layout, type, bytes);
    } else {
        GL(glTexSubImage2D)(target, 0, 0, 0, size[0], size[1], layout, type, bytes);
    }
}

static void transfer_renderbuffer(const gl_object *object, void *bytes, bool store) {
    GLsizei width = object->storage.size[0], height = object->storage.size[1];
    GLuint texture;
    GL(glGenTextures)(1, &texture);
    GL(glBindTexture)(GL_TEXTURE_2D, texture);
    GL(glTexParameteri)(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    GL(glTexParameteri)(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    GL(glTexImage2D)(GL_TEXTURE_2D, 0, object->format.internal, width, height, 0, object->format.layout,
                     object->format.type, NULL);
    if (!store)
        GL(glCopyImageSubData)(object->name, GL_RENDERBUFFER, 0, 0, 0, 0, texture, GL_TEXTURE_2D, 0, 0, 0, 0, width,
                               height, 1);
    transfer_texture(object, GL_TEXTURE_2D, bytes, store);
    if (store)
        GL(glCopyImageSubData)(texture, GL_TEXTURE_2D, 0, 0, 0, 0, object->name, GL_RENDERBUFFER, 0, 0, 0, 0, width,
                               height, 1);
    GL(glDeleteTextures)(1, &texture);
}

static const char *transfer(const gl_object *object, void *bytes, bool store) {
    struct gl_storage now;
    if (!bind(object, &now)) return "the GL object was deleted while shared";
    if (memcmp(&now, &object->storage, sizeof now)) return "the GL object was respecified while shared";
    if (object->target == GL_RENDERBUFFER) transfer_renderbuffer(object, bytes, store);
    else if (object->target != GL_ARRAY_BUFFER) transfer_texture(object, object->target, bytes, store);
    else if (store) store_buffer(object, bytes);
    else GL(glGetBufferSubData)(GL_ARRAY_BUFFER, 0, now.size[0], bytes);
    GL(glFinish)();
    if (!GL(glGetError)()) return NULL;
    return object->target == GL_ARRAY_BUFFER ? "the GL buffer is mapped, and not persistently"
                                             : "the stand-in could not copy the GL image";
}

const char *gl_transfer(const gl_object *object, void *bytes, bool store) {
    const char *problem = transfer(object, bytes, store);
    unbind(object);
    return problem;
}
