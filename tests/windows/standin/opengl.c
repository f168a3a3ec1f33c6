/* Adds GL_EXT_memory_object_win32 and GL_EXT_semaphore_win32 to Wine's OpenGL. Buffers alias their
 * memory. RGBA8 textures are copied in only by a wait that names them, and out by such a signal. */
#include "gpu.h"

#include <GL/gl.h>
#include <GL/glext.h>

#define REAL(type, name) ((type)wglGetProcAddress(#name))

static const char *added[] = {"GL_EXT_memory_object", "GL_EXT_memory_object_win32", "GL_EXT_semaphore", "GL_EXT_semaphore_win32"};
static struct { Payload *payload; Kind kind; bool dedicated, signalled; uint64_t value; } objects[1 << 16];
static struct { char *bytes; GLsizei width, height; } textures[1 << 16];
static GLuint object_count;

void hook_glGetIntegerv(GLenum name, GLint *value) {
    glGetIntegerv(name, value);
    if (name == GL_NUM_EXTENSIONS) *value += ARRAYSIZE(added);
}

static const void *GetStringi(GLenum name, GLuint index) {
    return index < ARRAYSIZE(added) ? added[index] : (void *)REAL(PFNGLGETSTRINGIPROC, glGetStringi)(name, index - ARRAYSIZE(added));
}
static void GetUnsignedBytevEXT(GLenum name, GLubyte *out) {
    name == GL_DEVICE_LUID_EXT ? memcpy(out, gpu_luid, GL_LUID_SIZE_EXT) : memcpy(out, gpu_uuid, GL_UUID_SIZE_EXT);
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
    Kind kind = type == GL_HANDLE_TYPE_OPAQUE_WIN32_EXT ? OPAQUE_NT : type == GL_HANDLE_TYPE_OPAQUE_WIN32_KMT_EXT ? OPAQUE_KMT
                : type == GL_HANDLE_TYPE_D3D12_TILEPOOL_EXT ? HEAP : type == GL_HANDLE_TYPE_D3D12_RESOURCE_EXT ? RESOURCE : 0;
    Payload *payload = open_payload(handle, kind);
    REQUIRE(payload && size == (kind == RESOURCE ? 0 : payload->size), );
    REQUIRE(objects[memory].dedicated == payload->dedicated, );
    objects[memory].payload = payload;
}

static void BufferStorageMemEXT(GLenum target, GLsizeiptr size, GLuint memory, GLuint64 offset) {
    Payload *payload = objects[memory].payload;
    REQUIRE(payload && !payload->width && offset + size <= payload->size && target == GL_COPY_WRITE_BUFFER, );
    GLint buffer;
    glGetIntegerv(GL_COPY_WRITE_BUFFER_BINDING, &buffer);
    REAL(PFNGLBINDBUFFERPROC, glBindBuffer)(GL_EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, buffer);
    REAL(PFNGLBUFFERDATAPROC, glBufferData)(GL_EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, size, payload->bytes + offset, GL_DYNAMIC_COPY);
    REAL(PFNGLBINDBUFFERPROC, glBindBuffer)(GL_EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, 0);
}

static void copy_in(GLuint name) {
    REAL(PFNGLTEXTURESUBIMAGE2DPROC, glTextureSubImage2D)
    (name, 0, 0, 0, textures[name].width, textures[name].height, GL_RGBA, GL_UNSIGNED_BYTE, textures[name].bytes);
}

static void GetInternalformativ(GLenum target, GLenum format, GLenum name, GLsizei count, GLint *out) {
    if (name != GL_TILING_TYPES_EXT) return REAL(PFNGLGETINTERNALFORMATIVPROC, glGetInternalformativ)(target, format, name, count, out);
    *out = GL_OPTIMAL_TILING_EXT;
}

void hook_glTexParameteri(GLenum target, GLenum name, GLint value) {
    if (name != GL_TEXTURE_TILING_EXT) return glTexParameteri(target, name, value);
    REQUIRE(value == GL_OPTIMAL_TILING_EXT, );
}

static void TexStorageMem2DEXT(GLenum target, GLsizei levels, GLenum format, GLsizei width, GLsizei height, GLuint memory, GLuint64 offset) {
    Payload *payload = objects[memory].payload;
    REQUIRE(payload && format == GL_RGBA8 && (!payload->dedicated || (width == payload->width && height == payload->height)), );
    GLint name;
    glGetIntegerv(GL_TEXTURE_BINDING_2D, &name);
    REAL(PFNGLTEXSTORAGE2DPROC, glTexStorage2D)(target, levels, format, width, height);
    textures[name].bytes = payload->bytes + offset, textures[name].width = width, textures[name].height = height;
    REAL(PFNGLCLEARTEXIMAGEPROC, glClearTexImage)(name, 0, GL_RGBA, GL_UNSIGNED_BYTE, "junk");
}

static void ImportSemaphoreWin32HandleEXT(GLuint semaphore, GLenum type, HANDLE handle) {
    objects[semaphore].kind = type == GL_HANDLE_TYPE_D3D12_FENCE_EXT ? FENCE : type == GL_HANDLE_TYPE_OPAQUE_WIN32_EXT ? BINARY
                              : type == GL_HANDLE_TYPE_OPAQUE_WIN32_KMT_EXT ? BINARY_KMT : 0;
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
    /* Only a wait for OpenGL's own signal has no object to take over. */
    REQUIRE(buffer_count + count > 0 || objects[semaphore].signalled, );
    REQUIRE(reach(objects[semaphore].payload, value_of(semaphore, false)), );
    objects[semaphore].signalled = false;
    while (count--) copy_in(names[count]);
}

static void SignalSemaphoreEXT(GLuint semaphore, GLuint buffer_count, const GLuint *buffers, GLuint count, const GLuint *names) {
    COUNTED;
    /* One that hands nothing over is for OpenGL itself to wait for, so it cannot come twice. */
    REQUIRE(buffer_count + count > 0 || !objects[semaphore].signalled, );
    objects[semaphore].signalled = true;
    while (count--) REAL(PFNGLGETTEXTUREIMAGEPROC, glGetTextureImage)(names[count], 0, GL_RGBA, GL_UNSIGNED_BYTE, INT32_MAX, textures[names[count]].bytes);
    glFinish();
    signal_now(objects[semaphore].payload, value_of(semaphore, true));
}

void *hook_wglGetProcAddress(const char *name) {
#define OWN(function) if (!strcmp(name, "gl" #function)) return function
    OWN(GetStringi); OWN(GetUnsignedBytevEXT); OWN(GetUnsignedBytei_vEXT);
    OWN(CreateMemoryObjectsEXT); OWN(DeleteMemoryObjectsEXT); OWN(MemoryObjectParameterivEXT);
    OWN(ImportMemoryWin32HandleEXT); OWN(BufferStorageMemEXT); OWN(TexStorageMem2DEXT); OWN(GetInternalformativ);
    OWN(GenSemaphoresEXT); OWN(DeleteSemaphoresEXT); OWN(ImportSemaphoreWin32HandleEXT);
    OWN(SemaphoreParameterui64vEXT); OWN(WaitSemaphoreEXT); OWN(SignalSemaphoreEXT);
    return wglGetProcAddress(name);
}
