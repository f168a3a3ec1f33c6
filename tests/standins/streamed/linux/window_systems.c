#include "../core/window_systems.h"

#include <dlfcn.h>
#include <stddef.h>

static struct {
    const char *library, *context_symbol, *address_symbol;
    void *(*context)(void), *(*address_of)(const char *);
} systems[] = {
    [EGL] = {"libEGL.so.1", "eglGetCurrentContext", "eglGetProcAddress"},
    [GLX] = {"libGLX.so.0", "glXGetCurrentContext", "glXGetProcAddressARB"},
};

static void attach(WindowSystem system) {
    void *library = dlopen(systems[system].library, RTLD_NOW | RTLD_NOLOAD);
    if (!library) return;
    systems[system].address_of = dlsym(library, systems[system].address_symbol);
    systems[system].context = dlsym(library, systems[system].context_symbol);
}

void *window_system_context(WindowSystem *found) {
    /* Looking for a library that is not loaded is slow, so ask those that are known first. */
    for (int attaching = 0; attaching < 2; attaching++) {
        for (WindowSystem system = EGL; system <= GLX; system++) {
            if (attaching && !systems[system].context) attach(system);
            void *context = systems[system].context ? systems[system].context() : NULL;
            if (context) return *found = system, context;
        }
    }
    return NULL;
}

void *window_system_function(WindowSystem system, const char *name) { return systems[system].address_of(name); }
