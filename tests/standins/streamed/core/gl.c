#define GL_GLEXT_PROTOTYPES
#include "gl.h"

#include <string.h>

#include "window_systems.h"

#define FUNCTIONS(X)                                                                                     \
    X(BindBuffer) X(BindTexture) X(CopyImageSubData) X(CopyNamedBufferSubData) X(CreateBuffers)          \
    X(DeleteBuffers) X(DeleteTextures) X(Finish) X(GenTextures) X(GetIntegerv)                           \
    X(GetNamedBufferParameteri64v) X(GetNamedBufferSubData) X(GetNamedRenderbufferParameteriv)           \
    X(GetString) X(GetTextureImage) X(GetTextureLevelParameteriv) X(GetTextureParameteriv)               \
    X(GetUnsignedBytei_vEXT) X(IsBuffer) X(IsRenderbuffer) X(IsTexture) X(NamedBufferData)               \
    X(NamedBufferSubData) X(PixelStorei) X(TexImage2D) X(TexParameteri) X(TextureSubImage2D)             \
    X(TextureSubImage3D)

#define DECLARE(name) __typeof__(gl##name) *name;
#define LOAD(name) functions->name = window_system_function(system, "gl" #name);

typedef struct {
    FUNCTIONS(DECLARE)
} Functions;

static Functions tables[WINDOW_SYSTEM_COUNT];
static const Functions *gl;

void *gl_context(void) {
    WindowSystem system;
    void *context = window_system_context(&system);
    if (!context) return NULL;
    Functions *functions = &tables[system];
    if (!functions->Finish) {
        FUNCTIONS(LOAD)
    }
    return gl = functions, context;
}

bool gl_is_egl(void) { return gl == &tables[EGL]; }

bool gl_is_embedded(void) { return !strncmp((const char *)gl->GetString(GL_VERSION), "OpenGL ES", 9); }

bool gl_device_uuid(unsigned char uuid[16]) {
    if (!gl_context()) return false;
    gl->GetUnsignedBytei_vEXT(GL_DEVICE_UUID_EXT, 0, uuid);
    return true;
}

void gl_finish(void) { gl->Finish(); }

#define FAMILY(suffix, number, bytes, type, integer) \
    {{GL_R##suffix, GL_RG##suffix, GL_RGBA##suffix}, number, bytes, type, integer}

static void describe_format(GlObject *object) {
    static const struct {
        GLint formats[3];
        Number number;
        unsigned bytes;
        GLenum type;
        bool integer;
    } families[] = {
        {{GL_RED, GL_RG, GL_RGBA}, UNSIGNED, 1, GL_UNSIGNED_BYTE, false},
        FAMILY(8, UNSIGNED, 1, GL_UNSIGNED_BYTE, false),
        FAMILY(16, UNSIGNED, 2, GL_UNSIGNED_SHORT, false),
        FAMILY(16F, FLOATING, 2, GL_HALF_FLOAT, false),
        FAMILY(32F, FLOATING, 4, GL_FLOAT, false),
        FAMILY(8UI, UNSIGNED, 1, GL_UNSIGNED_BYTE, true),
        FAMILY(16UI, UNSIGNED, 2, GL_UNSIGNED_SHORT, true),
        FAMILY(32UI, UNSIGNED, 4, GL_UNSIGNED_INT, true),
        FAMILY(8I, SIGNED, 1, GL_BYTE, true),
        FAMILY(16I, SIGNED, 2, GL_SHORT, true),
        FAMILY(32I, SIGNED, 4, GL_INT, true),
    };
    static const GLenum layouts[2][3] = {{GL_RED, GL_RG, GL_RGBA},
                                         {GL_RED_INTEGER, GL_RG_INTEGER, GL_RGBA_INTEGER}};
    for (size_t i = 0; i < COUNT(families); i++) {
        for (int layout = 0; layout < 3; layout++) {
            if (families[i].formats[layout] != object->internal_format) continue;
            object->format = (Format){families[i].number, families[i].bytes, 1u << layout};
            object->pixel_format = layouts[families[i].integer][layout];
            object->pixel_type = families[i].type;
        }
    }
}

static void add_level(GlObject *object, size_t width, size_t height, size_t depth) {
    size_t size = width * height * depth * texel_size(object->format);
    if (width && height && depth)
        object->levels[object->level_count++] = (GlLevel){width, height, depth, size};
}

static GLint64 buffer_parameter(GLuint name, GLenum parameter) {
    GLint64 value = 0;
    gl->GetNamedBufferParameteri64v(name, parameter, &value);
    return value;
}

static GLint renderbuffer_parameter(GLuint name, GLenum parameter) {
    GLint value = 0;
    gl->GetNamedRenderbufferParameteriv(name, parameter, &value);
    return value;
}

static GLint level_parameter(GLuint name, int level, GLenum parameter) {
    GLint value = 0;
    gl->GetTextureLevelParameteriv(name, level, parameter, &value);
    return value;
}

static void describe_buffer(GlObject *object) {
    GLuint name = object->name;
    if (!gl->IsBuffer(name)) return;
    object->format = (Format){UNSIGNED, 1, 1};
    object->mapped_by_gl = buffer_parameter(name, GL_BUFFER_MAPPED) &&
                           !(buffer_parameter(name, GL_BUFFER_ACCESS_FLAGS) & GL_MAP_PERSISTENT_BIT);
    add_level(object, buffer_parameter(name, GL_BUFFER_SIZE), 1, 1);
}

static void describe_renderbuffer(GlObject *object) {
    GLuint name = object->name;
    if (!gl->IsRenderbuffer(name)) return;
    object->internal_format = renderbuffer_parameter(name, GL_RENDERBUFFER_INTERNAL_FORMAT);
    object->samples = renderbuffer_parameter(name, GL_RENDERBUFFER_SAMPLES);
    describe_format(object);
    add_level(object, renderbuffer_parameter(name, GL_RENDERBUFFER_WIDTH),
              renderbuffer_parameter(name, GL_RENDERBUFFER_HEIGHT), 1);
}

static GLuint integer(GLenum parameter) {
    GLint value = 0;
    gl->GetIntegerv(parameter, &value);
    return value;
}

static GLenum binding_of(GLenum target) {
    switch (target) {
    case GL_TEXTURE_3D: return GL_TEXTURE_BINDING_3D;
    case GL_TEXTURE_RECTANGLE: return GL_TEXTURE_BINDING_RECTANGLE;
    case GL_TEXTURE_CUBE_MAP: return GL_TEXTURE_BINDING_CUBE_MAP;
    case GL_TEXTURE_2D_ARRAY: return GL_TEXTURE_BINDING_2D_ARRAY;
    default: return GL_TEXTURE_BINDING_2D;
    }
}

static bool has_target(GLuint name, GLenum target) {
    if (integer(GL_CONTEXT_PROFILE_MASK) & GL_CONTEXT_CORE_PROFILE_BIT) {
        GLint actual = 0;
        gl->GetTextureParameteriv(name, GL_TEXTURE_TARGET, &actual);
        return (GLenum)actual == target;
    }
    /* Mesa 22 refuses that query in other profiles. There, a wrong target also raises a GL error. */
    GLuint before = integer(binding_of(target));
    gl->BindTexture(target, name);
    bool bound = integer(binding_of(target)) == name;
    gl->BindTexture(target, before);
    return bound;
}

static void describe_texture(GlObject *object) {
    GLuint name = object->name;
    GLenum target = object->target;
    if (!gl->IsTexture(name) || !has_target(name, target)) return;
    object->internal_format = level_parameter(name, 0, GL_TEXTURE_INTERNAL_FORMAT);
    describe_format(object);
    for (unsigned level = 0; level < MAX_LEVELS && object->level_count == level; level++) {
        if (level_parameter(name, level, GL_TEXTURE_INTERNAL_FORMAT) != object->internal_format) break;
        size_t width = level_parameter(name, level, GL_TEXTURE_WIDTH);
        size_t height = level_parameter(name, level, GL_TEXTURE_HEIGHT);
        size_t depth = target == GL_TEXTURE_CUBE_MAP ? 6 : level_parameter(name, level, GL_TEXTURE_DEPTH);
        add_level(object, width, height, depth);
        /* Asking about a level that cannot exist is an error. */
        if (target == GL_TEXTURE_RECTANGLE) break;
        if (width == 1 && height == 1 && (depth == 1 || target != GL_TEXTURE_3D)) break;
    }
}

bool gl_describe(GLenum target, GLuint name, GlObject *object) {
    *object = (GlObject){.target = target, .name = name};
    if (target == GL_BUFFER) describe_buffer(object);
    else if (target == GL_RENDERBUFFER) describe_renderbuffer(object);
    else describe_texture(object);
    return object->level_count;
}

static const GLenum store_names[] = {
    GL_PACK_ALIGNMENT,   GL_UNPACK_ALIGNMENT,   GL_PACK_SWAP_BYTES,   GL_UNPACK_SWAP_BYTES,
    GL_PACK_ROW_LENGTH,  GL_UNPACK_ROW_LENGTH,  GL_PACK_IMAGE_HEIGHT, GL_UNPACK_IMAGE_HEIGHT,
    GL_PACK_SKIP_PIXELS, GL_UNPACK_SKIP_PIXELS, GL_PACK_SKIP_ROWS,    GL_UNPACK_SKIP_ROWS,
    GL_PACK_SKIP_IMAGES, GL_UNPACK_SKIP_IMAGES, GL_PACK_INVERT_MESA,
};

typedef struct {
    GLint values[COUNT(store_names)], pack_buffer, unpack_buffer;
} PixelStore;

/* Returns the state that it replaces. */
static PixelStore swap_pixel_store(PixelStore wanted) {
    PixelStore found;
    for (size_t i = 0; i < COUNT(store_names); i++) {
        gl->GetIntegerv(store_names[i], &found.values[i]);
        if (found.values[i] != wanted.values[i]) gl->PixelStorei(store_names[i], wanted.values[i]);
    }
    gl->GetIntegerv(GL_PIXEL_PACK_BUFFER_BINDING, &found.pack_buffer);
    gl->GetIntegerv(GL_PIXEL_UNPACK_BUFFER_BINDING, &found.unpack_buffer);
    gl->BindBuffer(GL_PIXEL_PACK_BUFFER, wanted.pack_buffer);
    gl->BindBuffer(GL_PIXEL_UNPACK_BUFFER, wanted.unpack_buffer);
    return found;
}

static const PixelStore tightly_packed = {.values = {1, 1}};

/* Renderbuffers go through a texture: unlike a blit, an image copy ignores all framebuffer state. */
static GLuint texture_like(const GlObject *object, const void *bytes) {
    GLuint texture, bound = integer(GL_TEXTURE_BINDING_2D);
    gl->GenTextures(1, &texture);
    gl->BindTexture(GL_TEXTURE_2D, texture);
    gl->TexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    gl->TexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    gl->TexImage2D(GL_TEXTURE_2D, 0, object->internal_format, object->levels->width, object->levels->height,
                   0, object->pixel_format, object->pixel_type, bytes);
    gl->BindTexture(GL_TEXTURE_2D, bound);
    return texture;
}

void gl_download(const GlObject *object, unsigned level, void *bytes) {
    GlLevel extent = object->levels[level];
    if (object->target == GL_BUFFER) {
        gl->GetNamedBufferSubData(object->name, 0, extent.size, bytes);
        return;
    }
    PixelStore store = swap_pixel_store(tightly_packed);
    GLuint texture = object->name;
    if (object->target == GL_RENDERBUFFER) {
        texture = texture_like(object, NULL);
        gl->CopyImageSubData(object->name, GL_RENDERBUFFER, 0, 0, 0, 0, texture, GL_TEXTURE_2D, 0, 0, 0, 0,
                             extent.width, extent.height, 1);
    }
    gl->GetTextureImage(texture, level, object->pixel_format, object->pixel_type, extent.size, bytes);
    if (object->target == GL_RENDERBUFFER) gl->DeleteTextures(1, &texture);
    swap_pixel_store(store);
}

static void upload_buffer(GLuint name, size_t size, const void *bytes) {
    if (!buffer_parameter(name, GL_BUFFER_IMMUTABLE_STORAGE)) {
        gl->NamedBufferSubData(name, 0, size, bytes);
        return;
    }
    GLuint source;
    gl->CreateBuffers(1, &source);
    gl->NamedBufferData(source, size, bytes, GL_STREAM_COPY);
    gl->CopyNamedBufferSubData(source, name, 0, 0, size);
    gl->DeleteBuffers(1, &source);
}

void gl_upload(const GlObject *object, unsigned level, const void *bytes) {
    GlLevel extent = object->levels[level];
    if (object->target == GL_BUFFER) {
        upload_buffer(object->name, extent.size, bytes);
        return;
    }
    PixelStore store = swap_pixel_store(tightly_packed);
    if (object->target == GL_RENDERBUFFER) {
        GLuint texture = texture_like(object, bytes);
        gl->CopyImageSubData(texture, GL_TEXTURE_2D, 0, 0, 0, 0, object->name, GL_RENDERBUFFER, 0, 0, 0, 0,
                             extent.width, extent.height, 1);
        gl->DeleteTextures(1, &texture);
    } else if (object->target == GL_TEXTURE_2D || object->target == GL_TEXTURE_RECTANGLE) {
        gl->TextureSubImage2D(object->name, level, 0, 0, extent.width, extent.height, object->pixel_format,
                              object->pixel_type, bytes);
    } else {
        gl->TextureSubImage3D(object->name, level, 0, 0, 0, extent.width, extent.height, extent.depth,
                              object->pixel_format, object->pixel_type, bytes);
    }
    swap_pixel_store(store);
}
