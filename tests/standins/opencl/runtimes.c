/* The real runtimes that the stand-in can pose as, and how each looks for OpenGL. */
#include "standin.h"

#include <dlfcn.h>

#define GPU "OpenCL stand-in GPU"

const runtime runtimes[] = {
    [PLAIN] = {"off", "OpenCL stand-in", GPU, NULL, 0},
    /* It reports the vendor of the GPU that it runs on, here Intel. */
    [RUSTICL] = {"rusticl", "rusticl stand-in", GPU, "26.2.6", 0x8086},
    [RUSTICL_ON_ZINK] = {"rusticl-on-zink", "rusticl stand-in", "zink stand-in", "26.2.6", 0x10005},
    [INTEL] = {"intel", "Intel(R) OpenCL Graphics stand-in", GPU, "24.13.029138", 0x8086},
    [EARLY_INTEL] = {"early-intel", "Intel(R) OpenCL Graphics stand-in", GPU, "23.43.027642", 0x8086},
    [ROCM] = {"rocm", "AMD Accelerated Parallel Processing stand-in", GPU, "3625.0 (HSA1.1,LC)", 0x1002},
};

bool set_runtime(const char *name) {
    for (size_t i = 0; i < COUNT(runtimes); i++) {
        if (strcmp(name, runtimes[i].option)) continue;
        options.runtime = i;
        return true;
    }
    return false;
}

static bool global(const char *symbol) { return dlsym(RTLD_DEFAULT, symbol); }

cl_int find_gl(const char *call, const gl_identity *gl) {
    bool found = global(gl->glx ? "glXGetProcAddress" : "eglGetProcAddress");
    switch (options.runtime) {
    case RUSTICL:
    case RUSTICL_ON_ZINK: break;
    case INTEL:
        found = found && global("glGetString");
        if (!found) violation(call, "Intel's runtime calls a null pointer, since OpenGL's symbols are not global");
        break;
    case ROCM: found = global(gl->glx ? "MesaGLInteropGLXQueryDeviceInfo" : "MesaGLInteropEGLQueryDeviceInfo"); break;
    default: return CL_SUCCESS;
    }
    return found ? CL_SUCCESS : CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;
}
