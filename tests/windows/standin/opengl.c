/* Adds GL_EXT_memory_object_win32 and GL_EXT_semaphore_win32 to Wine's OpenGL. Buffers alias their
 * memory. Textures are copied in only by a wait that names them, and out by such a signal. */
#include "gpu.h"

#include <GL/gl.h>
#include <GL/glext.h>

#define REAL(type, name) ((type)wglGetProcAddress(#name))

typedef struct { GLenum internal, layout, type; unsigned texel_size; } Format;

#define FAMILY(suffix, integer, type, bytes) \
    {GL_R##suffix, GL_RED##integer, type, bytes}, {GL_RG##suffix, GL_RG##integer, type, 2 * bytes}, \
    {GL_RGBA##suffix, GL_RGBA##integer, type, 4 * bytes}
#define INTEGERS(bits, TYPE) FAMILY(bits##UI, _INTEGER, GL_UNSIGNED_##TYPE, bits / 8), FAMILY(bits##I, _INTEGER, GL_##TYPE, bits / 8)
#define NORMALIZED(bits, TYPE) FAMILY(bits, , GL_UNSIGNED_##TYPE, bits / 8), FAMILY(bits##_SNORM, , GL_##TYPE, bits / 8)
static const Format formats[] = {NORMALIZED(8, BYTE), NORMALIZED(16, SHORT), INTEGERS(8, BYTE), INTEGERS(16, SHORT), INTEGERS(32, INT),
                                 FAMILY(16F, , GL_HALF_FLOAT, 2), FAMILY(32F, , GL_FLOAT, 4)};

static const char *added[] = {"GL_EXT_memory_object", "GL_EXT_memory_object_win32", "GL_EXT_semaphore", "GL_EXT_semaphore_win32"};
static struct { Payload *payload; PayloadKind kind; bool dedicated, signalled, waited; uint64_t value; } objects[1 << 16];
static struct { char *bytes; GLenum target; GLsizei width, height, depth; const Format *format; } textures[1 << 16];
static GLuint object_count;

void hook_glGetIntegerv(GLenum name, GLint *value) {
    glGetIntegerv(name, value);
    if (name == GL_NUM_EXTENSIONS) *value += ARRAYSIZE(added);
}

static const void *GetStringi(GLenum name, GLuint index) {
    return index < ARRAYSIZE(added) ? added[index] : (void *)REAL(PFNGLGETSTRINGIPROC, glGetStringi)(name, index - ARRAYSIZE(added));
}
static void GetUnsignedBytevEXT(GLenum name, GLubyte *out) {
    name == GL_DEVICE_LUID_EXT ? memcpy(out, GPU_LUID, GL_LUID_SIZE_EXT) : memcpy(out, GPU_UUID, GL_UUID_SIZE_EXT);
}
static void GetUnsignedBytei_vEXT(GLenum name, GLuint index, GLubyte *out) { GetUnsignedBytevEXT(name, out); }

static void CreateMemoryObjectsEXT(GLsizei count, GLuint *name) { *name = ++object_count, live_objects++; }
static void DeleteMemoryObjectsEXT(GLsizei count, GLuint *name) { objects[*name].payload = NULL, live_objects--; }
static void GenSemaphoresEXT(GLsizei count, GLuint *name) { CreateMemoryObjectsEXT(count, name); }
static void DeleteSemaphoresEXT(GLsizei count, GLuint *name) { DeleteMemoryObjectsEXT(count, name); }

static void MemoryObjectParameterivEXT(GLuint memory, GLenum name, const GLint *value) {
    REQUIRE(name == GL_DEDICATED_MEMORY_OBJECT_EXT && !objects[memory].payload, );
    objects[memory].dedicated = *value;
}

static void ImportMemoryWin32HandleEXT(GLuint memory, GLuint64 size, GLenum type, HANDLE handle) {
    PayloadKind kind = type == GL_HANDLE_TYPE_OPAQUE_WIN32_EXT ? OPAQUE_NT : type == GL_HANDLE_TYPE_OPAQUE_WIN32_KMT_EXT ? OPAQUE_KMT
                : type == GL_HANDLE_TYPE_D3D12_TILEPOOL_EXT ? HEAP : type == GL_HANDLE_TYPE_D3D12_RESOURCE_EXT ? RESOURCE : 0;
    Payload *payload = open_payload(handle, kind);
    REQUIRE(payload && size == (kind == RESOURCE ? 0 : payload->size), );
    REQUIRE(objects[memory].dedicated == payload->dedicated, );
    objects[memory].payload = payload;
}

static void BufferStorageMemEXT(GLenum target, GLsizeiptr size, GLuint memory, GLuint64 offset) {
    Payload *payload = objects[memory].payload;
    REQUIRE(payload && !(payload->dedicated && payload->image.width) && offset + size <= payload->size && target == GL_COPY_WRITE_BUFFER, );
    GLint buffer;
    glGetIntegerv(GL_COPY_WRITE_BUFFER_BINDING, &buffer);
    REAL(PFNGLBINDBUFFERPROC, glBindBuffer)(GL_EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, buffer);
    REAL(PFNGLBUFFERDATAPROC, glBufferData)(GL_EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, size, payload->bytes + offset, GL_DYNAMIC_COPY);
    REAL(PFNGLBINDBUFFERPROC, glBindBuffer)(GL_EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, 0);
}

/* It leaves the program's pixel store as it was. */
static void move_texels(GLuint name, bool inward) {
    char *bytes = textures[name].bytes;
    const Format *format = textures[name].format;
    GLsizei width = textures[name].width, height = textures[name].height;
    static const GLenum parameters[2][7] = {
        {GL_PACK_ROW_LENGTH, GL_PACK_IMAGE_HEIGHT, GL_PACK_ALIGNMENT, GL_PACK_SKIP_PIXELS, GL_PACK_SKIP_ROWS, GL_PACK_SKIP_IMAGES, GL_PACK_SWAP_BYTES},
        {GL_UNPACK_ROW_LENGTH, GL_UNPACK_IMAGE_HEIGHT, GL_UNPACK_ALIGNMENT, GL_UNPACK_SKIP_PIXELS, GL_UNPACK_SKIP_ROWS, GL_UNPACK_SKIP_IMAGES, GL_UNPACK_SWAP_BYTES}};
    GLint wanted[7] = {external_row_pitch(width, format->texel_size) / format->texel_size, external_row_count(height), 1}, found[7], buffer;
    GLenum binding = inward ? GL_PIXEL_UNPACK_BUFFER : GL_PIXEL_PACK_BUFFER;
    glGetIntegerv(inward ? GL_PIXEL_UNPACK_BUFFER_BINDING : GL_PIXEL_PACK_BUFFER_BINDING, &buffer);
    REAL(PFNGLBINDBUFFERPROC, glBindBuffer)(binding, 0);
    for (int i = 0; i < 7; i++) glGetIntegerv(parameters[inward][i], &found[i]), glPixelStorei(parameters[inward][i], wanted[i]);
    if (!inward)
        REAL(PFNGLGETTEXTUREIMAGEPROC, glGetTextureImage)(name, 0, format->layout, format->type, INT32_MAX, bytes);
    else if (textures[name].target == GL_TEXTURE_2D)
        REAL(PFNGLTEXTURESUBIMAGE2DPROC, glTextureSubImage2D)(name, 0, 0, 0, width, height, format->layout, format->type, bytes);
    else
        REAL(PFNGLTEXTURESUBIMAGE3DPROC, glTextureSubImage3D)(name, 0, 0, 0, 0, width, height, textures[name].depth, format->layout, format->type, bytes);
    for (int i = 0; i < 7; i++) glPixelStorei(parameters[inward][i], found[i]);
    REAL(PFNGLBINDBUFFERPROC, glBindBuffer)(binding, buffer);
}

static void GetInternalformativ(GLenum target, GLenum format, GLenum name, GLsizei count, GLint *out) {
    if (name != GL_TILING_TYPES_EXT) return REAL(PFNGLGETINTERNALFORMATIVPROC, glGetInternalformativ)(target, format, name, count, out);
    *out = GL_OPTIMAL_TILING_EXT;
}

void hook_glTexParameteri(GLenum target, GLenum name, GLint value) {
    if (name != GL_TEXTURE_TILING_EXT) return glTexParameteri(target, name, value);
    REQUIRE(value == GL_OPTIMAL_TILING_EXT, );
}

static void TexStorageMem3DEXT(GLenum target, GLsizei levels, GLenum internal, GLsizei width, GLsizei height, GLsizei depth, GLuint memory, GLuint64 offset) {
    Payload *payload = objects[memory].payload;
    const Format *format = formats;
    while (format < formats + ARRAYSIZE(formats) && format->internal != internal) format++;
    REQUIRE(payload && format < formats + ARRAYSIZE(formats) && (target == GL_TEXTURE_2D || target == GL_TEXTURE_3D), );
    REQUIRE(!payload->dedicated || (width == payload->image.width && height == payload->image.height && depth == payload->image.depth), );
    REQUIRE(payload->image.tiling == VK_IMAGE_TILING_OPTIMAL, );
    GLint name;
    glGetIntegerv(target == GL_TEXTURE_2D ? GL_TEXTURE_BINDING_2D : GL_TEXTURE_BINDING_3D, &name);
    if (target == GL_TEXTURE_2D) REAL(PFNGLTEXSTORAGE2DPROC, glTexStorage2D)(target, levels, internal, width, height);
    else REAL(PFNGLTEXSTORAGE3DPROC, glTexStorage3D)(target, levels, internal, width, height, depth);
    textures[name] = (typeof(*textures)){payload->bytes + offset, target, width, height, depth, format};
    REAL(PFNGLCLEARTEXIMAGEPROC, glClearTexImage)(name, 0, format->layout, format->type, "junk junk junk !");
}

static void TexStorageMem2DEXT(GLenum target, GLsizei levels, GLenum internal, GLsizei width, GLsizei height, GLuint memory, GLuint64 offset) {
    TexStorageMem3DEXT(target, levels, internal, width, height, 1, memory, offset);
}

static void ImportSemaphoreWin32HandleEXT(GLuint semaphore, GLenum type, HANDLE handle) {
    objects[semaphore].kind = type == GL_HANDLE_TYPE_D3D12_FENCE_EXT ? FENCE : type == GL_HANDLE_TYPE_OPAQUE_WIN32_EXT ? BINARY
                              : type == GL_HANDLE_TYPE_OPAQUE_WIN32_KMT_EXT ? KMT_BINARY : 0;
    REQUIRE((objects[semaphore].payload = open_payload(handle, objects[semaphore].kind)), );
}

static void SemaphoreParameterui64vEXT(GLuint semaphore, GLenum name, const GLuint64 *value) {
    COUNTED;
    REQUIRE(name == GL_D3D12_FENCE_VALUE_EXT && objects[semaphore].kind == FENCE, );
    objects[semaphore].value = *value;
}

static uint64_t value_of(GLuint semaphore, bool signal) {
    return objects[semaphore].kind == FENCE ? objects[semaphore].value : binary_turn(objects[semaphore].payload, signal);
}

static void WaitSemaphoreEXT(GLuint semaphore, GLuint buffer_count, const GLuint *buffers, GLuint count, const GLuint *names) {
    COUNTED;
    /* Only a new semaphore's trial, and a wait for OpenGL's own signal, have no object to take over. */
    REQUIRE(buffer_count + count > 0 || objects[semaphore].signalled || !objects[semaphore].waited, );
    REQUIRE(reach(objects[semaphore].payload, value_of(semaphore, false)), );
    objects[semaphore].signalled = false, objects[semaphore].waited = true;
    while (count--) move_texels(names[count], true);
}

static void SignalSemaphoreEXT(GLuint semaphore, GLuint buffer_count, const GLuint *buffers, GLuint count, const GLuint *names) {
    COUNTED;
    /* One that hands nothing over is for OpenGL itself to wait for, so it cannot come twice. */
    REQUIRE(buffer_count + count > 0 || !objects[semaphore].signalled, );
    objects[semaphore].signalled = true;
    while (count--) move_texels(names[count], false);
    glFinish();
    signal_now(objects[semaphore].payload, value_of(semaphore, true));
}

void *hook_wglGetProcAddress(const char *name) {
#define OWN(function) if (!strcmp(name, "gl" #function)) return function
    OWN(GetStringi); OWN(GetUnsignedBytevEXT); OWN(GetUnsignedBytei_vEXT);
    OWN(CreateMemoryObjectsEXT); OWN(DeleteMemoryObjectsEXT); OWN(MemoryObjectParameterivEXT);
    OWN(ImportMemoryWin32HandleEXT); OWN(BufferStorageMemEXT); OWN(TexStorageMem2DEXT); OWN(TexStorageMem3DEXT);
    OWN(GetInternalformativ); OWN(GenSemaphoresEXT); OWN(DeleteSemaphoresEXT); OWN(ImportSemaphoreWin32HandleEXT);
    OWN(SemaphoreParameterui64vEXT); OWN(WaitSemaphoreEXT); OWN(SignalSemaphoreEXT);
    return wglGetProcAddress(name);
}
