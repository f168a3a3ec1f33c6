/* The private GL context, through EGL or GLX, and its thread. */
#include "gl.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>
#include <X11/Xlibint.h>
#include <dlfcn.h>
#include <semaphore.h>

/* Only libraries that the application has loaded are used. */
static void *egl_library, *glx_library;
#define EGL(name) ((__typeof__(&name))dlsym(egl_library, #name))
#define GLX(name) ((__typeof__(&name))dlsym(glx_library, #name))

void *(*gl_address)(const char *name);

typedef struct gl_thread {
    gl_identity shared;
    void *own;
    XExtCodes *watch;
    bool closed; /* The X display was. */
    pthread_t thread;
    sem_t posted, finished;
    void (*job)(void *); /* NULL ends the thread. */
    void *argument;
    bool ran;
    struct gl_thread *chain;
} gl_thread;

static gl_thread *threads;

static int display_closed(Display *display, XExtCodes *watch) {
    LOCKED;
    for (gl_thread *at = threads; at; at = at->chain) at->closed |= at->watch == watch;
    return 0;
}

static bool open_glx(gl_thread *self) {
    Display *display = self->shared.display;
    int screen, count = 0;
    if (GLX(glXQueryContext)(display, self->shared.context, GLX_SCREEN, &screen)) return false;
    GLXFBConfig *configs = GLX(glXChooseFBConfig)(display, screen, (int[]){None}, &count);
    if (!count) return false;
    int attributes[] = {GLX_CONTEXT_MAJOR_VERSION_ARB, 3, GLX_CONTEXT_MINOR_VERSION_ARB, 3, None};
    PFNGLXCREATECONTEXTATTRIBSARBPROC create = gl_address("glXCreateContextAttribsARB");
    self->own = create(display, configs[0], self->shared.context, True, attributes);
    GLX(XFree)(configs);
    self->watch = GLX(XAddExtension)(display);
    GLX(XESetCloseDisplay)(display, self->watch->extension, display_closed);
    return self->own && GLX(glXMakeContextCurrent)(display, None, None, self->own);
}

static bool open_egl(gl_thread *self) {
    EGLint attributes[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 3, EGL_NONE};
    EGL(eglBindAPI)(EGL_OPENGL_API);
    self->own = EGL(eglCreateContext)(self->shared.display, EGL_NO_CONFIG_KHR, self->shared.context, attributes);
    return self->own && EGL(eglMakeCurrent)(self->shared.display, EGL_NO_SURFACE, EGL_NO_SURFACE, self->own);
}

static void close_context(gl_thread *self) {
    if (!self->own || self->closed) return;
    if (self->shared.glx) {
        GLX(glXMakeContextCurrent)(self->shared.display, None, None, NULL);
        GLX(glXDestroyContext)(self->shared.display, self->own);
    } else {
        /* While it is current, its handle cannot have been reused, even after eglTerminate. */
        EGL(eglDestroyContext)(self->shared.display, self->own);
        EGL(eglReleaseThread)();
    }
}

static bool alive(gl_thread *self) {
    EGLint type;
    if (self->shared.glx) return !self->closed;
    return EGL(eglQueryContext)(self->shared.display, self->shared.context, EGL_CONTEXT_CLIENT_TYPE, &type);
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore)) {}
}

static void *serve(void *argument) {
    gl_thread *self = argument;
    self->ran = self->shared.glx ? open_glx(self) : alive(self) && open_egl(self);
    for (;;) {
        sem_post(&self->finished);
        await(&self->posted);
        if (!self->job) break;
        if ((self->ran = alive(self))) self->job(self->argument);
    }
    close_context(self);
    return NULL;
}

cl_int gl_attach(context *context) {
    if (context->gl_thread) return CL_SUCCESS;
    void **library = context->gl.glx ? &glx_library : &egl_library;
    if (!*library) *library = dlopen(context->gl.glx ? "libGLX.so.0" : "libEGL.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!*library) return CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;
    /* Both hand out the same stubs, which dispatch by thread. */
    gl_address = dlsym(*library, context->gl.glx ? "glXGetProcAddress" : "eglGetProcAddress");

    gl_thread *self = duplicate(&(gl_thread){context->gl, .chain = threads}, sizeof *self);
    threads = context->gl_thread = self;
    sem_init(&self->posted, 0, 0);
    sem_init(&self->finished, 0, 0);
    if (pthread_create(&self->thread, NULL, serve, self)) abort();
    await(&self->finished);
    if (self->ran) return CL_SUCCESS;
    gl_detach(context);
    return CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;
}

void gl_detach(context *context) {
    gl_thread *self = context->gl_thread, **link = &threads;
    if (!self) return;
    self->job = NULL;
    sem_post(&self->posted);
    pthread_join(self->thread, NULL);
    while (*link != self) link = &(*link)->chain;
    *link = self->chain;
    context->gl_thread = NULL;
    free(self);
}

bool gl_run(context *context, void (*job)(void *), void *argument) {
    LOCKED;
    if (gl_attach(context)) return false;
    gl_thread *self = context->gl_thread;
    self->job = job;
    self->argument = argument;
    sem_post(&self->posted);
    await(&self->finished);
    return self->ran;
}

bool gl_finish_here(context *context) {
    if (context->gl.glx ? !GLX(glXGetCurrentContext)() : !EGL(eglGetCurrentContext)()) return false;
    GL(glFinish)();
    return true;
}
