/* An EGL vendor library that wraps Mesa's. It checks memory imports against their exporter and, with
 * the option gl_semaphores, adds GL_EXT_semaphore and GL_EXT_semaphore_fd. llvmpipe has no queue that
 * could wait, so here the calling thread does. */
#include "standin.h"

#define EGL_NO_X11
#define GL_GLEXT_PROTOTYPES
#include <GL/gl.h>
#include <glvnd/libeglabi.h>
#include <inttypes.h>

#define PATIENCE_NS UINT64_C(20000000000)

static void *(*mesa_find)(const char *name);

#define MESA(name)                                      \
    ({                                                  \
        static __typeof__(name) *function;              \
        if (!function) function = mesa_find(#name);     \
        function;                                       \
    })

static bool adding(void) { return current_options().gl_semaphores; }

/* Mesa's error flag can only be set by making a mistake. */
static void raise_error(GLenum error) {
    if (error == GL_INVALID_ENUM)
        MESA(glEnable)(GL_NONE);
    else
        MESA(glLineWidth)(-1);
}

/* ---- Extension strings ---- */

static GLint mesa_extension_count(void) {
    GLint count = 0;
    MESA(glGetIntegerv)(GL_NUM_EXTENSIONS, &count);
    return count;
}

static GLuint missing_extensions(const char **names) {
    static const char *const wanted[] = {"GL_EXT_semaphore", "GL_EXT_semaphore_fd"};
    GLuint missing = 0;
    for (size_t i = 0; i < LENGTH(wanted); i++) {
        GLint left = mesa_extension_count();
        while (left && strcmp((const char *)MESA(glGetStringi)(GL_EXTENSIONS, left - 1), wanted[i])) left--;
        if (!left) names[missing++] = wanted[i];
    }
    return missing;
}

static void GetIntegerv(GLenum name, GLint *value) {
    const char *names[2];
    MESA(glGetIntegerv)(name, value);
    if (name == GL_NUM_EXTENSIONS && adding()) *value += missing_extensions(names);
}

static const GLubyte *GetStringi(GLenum name, GLuint index) {
    if (name == GL_EXTENSIONS && adding()) {
        const char *names[2];
        GLuint real = mesa_extension_count();
        if (index >= real && index - real < missing_extensions(names)) return (const GLubyte *)names[index - real];
    }
    return MESA(glGetStringi)(name, index);
}

/* ---- Memory ---- */

static void ImportMemoryFdEXT(GLuint memory, GLuint64 size, GLenum type, GLint fd) {
    external_memory file;
    enter(CALL_glImportMemoryFdEXT);
    if (is_callers("glImportMemoryFdEXT", fd) && !external_memory_inspect(fd, &file) && MESA(glIsMemoryObjectEXT)(memory)) {
        const external_record *record = &file.record;
        GLint dedicated = 0;
        MESA(glGetMemoryObjectParameterivEXT)(memory, GL_DEDICATED_MEMORY_OBJECT_EXT, &dedicated);
        if (record->kind != EXTERNAL_OPAQUE)
            violation("glImportMemoryFdEXT: a dma-buf is imported as an opaque fd");
        else if (record->exporter == EXTERNAL_BY_VULKAN ? size != record->size : size > record->size)
            violation("glImportMemoryFdEXT: size is %" PRIu64 ", but the exporter allocated %" PRIu64, size, record->size);
        else if (record->dedicated == (dedicated ? EXTERNAL_NOT_DEDICATED : EXTERNAL_DEDICATED))
            violation("glImportMemoryFdEXT: the %s is dedicated, but the %s is not", dedicated ? "import" : "export",
                      dedicated ? "export" : "import");
    }
    MESA(glImportMemoryFdEXT)(memory, size, type, fd);
}

/* ---- Semaphores ---- */

typedef struct {
    Object object;
    external_semaphore *state;
    Consumed consumed;
} Semaphore;

/* Far above Mesa's own names, so that a semaphore stays ours when the option is switched off. */
static _Atomic GLuint last_name = 1 << 24;

static void release_semaphore(Object *object) {
    Semaphore *semaphore = (Semaphore *)object;
    if (semaphore->state) external_semaphore_unmap(semaphore->state);
    close_consumed(&semaphore->consumed);
}

static void GenSemaphoresEXT(GLsizei count, GLuint *names) {
    if (!adding()) return MESA(glGenSemaphoresEXT)(count, names);
    for (GLsizei i = 0; i < count; i++)
        ((Object *)track(GL_SEMAPHORE, names[i] = ++last_name, NULL, sizeof(Semaphore)))->release = release_semaphore;
}

static void DeleteSemaphoresEXT(GLsizei count, const GLuint *names) {
    for (GLsizei i = 0; i < count; i++) {
        if (lookup(GL_SEMAPHORE, names[i]))
            forget(GL_SEMAPHORE, names[i]);
        else if (!adding())
            MESA(glDeleteSemaphoresEXT)(1, &names[i]);
    }
}

static GLboolean IsSemaphoreEXT(GLuint name) {
    return lookup(GL_SEMAPHORE, name) || (!adding() && MESA(glIsSemaphoreEXT)(name));
}

static void ImportSemaphoreFdEXT(GLuint name, GLenum type, GLint fd) {
    VkResult injected = enter(CALL_glImportSemaphoreFdEXT);
    Semaphore *semaphore = lookup(GL_SEMAPHORE, name);
    if (!semaphore && !adding()) return MESA(glImportSemaphoreFdEXT)(name, type, fd);
    if (injected) return raise_error(injected);
    if (type != GL_HANDLE_TYPE_OPAQUE_FD_EXT) return raise_error(GL_INVALID_ENUM);
    external_semaphore *state = semaphore && is_callers("glImportSemaphoreFdEXT", fd) ? external_semaphore_map(fd) : NULL;
    if (!state) return raise_error(GL_INVALID_VALUE);
    if (state->type != EXTERNAL_BINARY) {
        violation("glImportSemaphoreFdEXT: a timeline needs GL_NV_timeline_semaphore");
        external_semaphore_unmap(state);
        return raise_error(GL_INVALID_VALUE);
    }
    release_semaphore(&semaphore->object);
    semaphore->state = state;
    semaphore->consumed = consume(fd);
}

static const char *operand_problem(const Semaphore *semaphore, GLuint buffer_count, const GLuint *buffers,
                                   GLuint texture_count, const GLuint *textures, const GLenum *layouts) {
    if (!semaphore || !semaphore->state) return "the semaphore was never imported";
    for (GLuint i = 0; i < buffer_count; i++)
        if (!MESA(glIsBuffer)(buffers[i])) return "a listed buffer does not exist";
    for (GLuint i = 0; i < texture_count; i++)
        if (!MESA(glIsTexture)(textures[i])) return "a listed texture does not exist";
    return texture_count && !layouts ? "textures are listed without layouts" : NULL;
}

static void WaitSemaphoreEXT(GLuint name, GLuint buffer_count, const GLuint *buffers, GLuint texture_count,
                             const GLuint *textures, const GLenum *layouts) {
    enter(CALL_glWaitSemaphoreEXT);
    Semaphore *semaphore = lookup(GL_SEMAPHORE, name);
    if (!semaphore && !adding())
        return MESA(glWaitSemaphoreEXT)(name, buffer_count, buffers, texture_count, textures, layouts);
    uint64_t point = 0;
    const char *problem = operand_problem(semaphore, buffer_count, buffers, texture_count, textures, layouts);
    if (!problem) problem = external_semaphore_issue_wait(semaphore->state, &point);
    if (!problem && !external_semaphore_wait(semaphore->state, point, PATIENCE_NS)) problem = "the signal never came";
    if (problem) violation("glWaitSemaphoreEXT: %s", problem);
}

static void SignalSemaphoreEXT(GLuint name, GLuint buffer_count, const GLuint *buffers, GLuint texture_count,
                               const GLuint *textures, const GLenum *layouts) {
    enter(CALL_glSignalSemaphoreEXT);
    Semaphore *semaphore = lookup(GL_SEMAPHORE, name);
    if (!semaphore && !adding())
        return MESA(glSignalSemaphoreEXT)(name, buffer_count, buffers, texture_count, textures, layouts);
    uint64_t point = 0;
    const char *problem = operand_problem(semaphore, buffer_count, buffers, texture_count, textures, layouts);
    if (!problem) problem = external_semaphore_issue_signal(semaphore->state, &point);
    if (problem) return violation("glSignalSemaphoreEXT: %s", problem);
    MESA(glFinish)();
    external_semaphore_signal(semaphore->state, point);
}

/* ---- The vendor interface ---- */

static void *find(const char *name) {
#define WRAP(function) if (!strcmp(name, "gl" #function)) return (__typeof__(gl##function) *){function};
    WRAP(GetIntegerv) WRAP(GetStringi) WRAP(ImportMemoryFdEXT) WRAP(GenSemaphoresEXT) WRAP(DeleteSemaphoresEXT)
    WRAP(IsSemaphoreEXT) WRAP(ImportSemaphoreFdEXT) WRAP(WaitSemaphoreEXT) WRAP(SignalSemaphoreEXT)
#undef WRAP
    return mesa_find(name);
}

EXPORT EGLBoolean __egl_Main(uint32_t version, const __EGLapiExports *exports, __EGLvendorInfo *vendor,
                             __EGLapiImports *imports) {
    void *mesa = dlopen("libEGL_mesa.so.0", RTLD_LAZY);
    __PFNEGLMAINPROC start = mesa ? (__PFNEGLMAINPROC)dlsym(mesa, __EGL_MAIN_PROTO_NAME) : NULL;
    if (!start || !start(version, exports, vendor, imports)) return EGL_FALSE;
    mesa_find = imports->getProcAddress;
    imports->getProcAddress = find;
    return EGL_TRUE;
}
