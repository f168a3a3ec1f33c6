/* Copies and fills, and when the host waits for them. */
#pragma once

#include "memory.h"

typedef enum { IN_HOST, IN_DEVICE, IN_EITHER, IN_ARRAY } Space;

typedef struct {
    Space space;
    uintptr_t address; /* Or the array's handle. */
    size_t x, y, z;    /* x is in bytes. */
    size_t pitch, height;
} Place;

typedef struct {
    size_t width, height, depth; /* width is in bytes. */
} Extent;

Status copy(Place to, Place from, Extent extent, Stream *stream, bool asynchronous);
Status fill(uintptr_t address, unsigned char value, size_t size, Stream *stream, bool asynchronous);
