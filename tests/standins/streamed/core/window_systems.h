/* How the current GL context and its functions are found. linux/ and windows/ each implement it. */
#pragma once

typedef enum { EGL, GLX, WGL, WINDOW_SYSTEM_COUNT } WindowSystem;

/* Null if none is current. */
void *window_system_context(WindowSystem *system);
void *window_system_function(WindowSystem system, const char *name);
