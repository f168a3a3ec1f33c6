#include "../core/window_systems.h"

#include <windows.h>

void *window_system_context(WindowSystem *system) { return *system = WGL, wglGetCurrentContext(); }

/* The functions of OpenGL 1.1 are the library's, and the rest are the context's. */
void *window_system_function(WindowSystem system, const char *name) {
    return GetProcAddress(GetModuleHandleA("opengl32.dll"), name) ?: wglGetProcAddress(name);
}
