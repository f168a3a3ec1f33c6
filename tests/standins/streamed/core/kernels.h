/* Modules made by the stand-in compiler, and launches of their kernels. */
#pragma once

#include "../launch.h"
#include "memory.h"

typedef struct {
    Object object;
    void *library;
} Module;

typedef struct {
    Object object;
    char name[128];
    void (*entry)(struct StandinLaunch *);
    unsigned parameter_count, parameter_sizes[STANDIN_MAX_PARAMETERS];
} Function;

Status module_load(int device, const char *image, Module **module);
Status module_function(Module *module, const char *name, Function **function);
Status module_unload(Module *module);

/* A surface is a bare object whose owner is its array. */
Status surface_create(Memory *array, Object **surface);

Status launch(Function *function, const unsigned grid[3], const unsigned block[3], void **arguments,
              Stream *stream);
