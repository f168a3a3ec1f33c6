/* What the stand-in GPU's handles stand for. CUDA and HIP see only this, and no windows.h. */
#pragma once

#include <stddef.h>

#include "../../standins/sharing.h"

#define GPU_LUID "\7\0\1\0\0\0\0\2"
#define GPU_UUID "a stand-in GPU\0"

typedef enum { OPAQUE_NT = 1, OPAQUE_KMT, HEAP, RESOURCE, BINARY, KMT_BINARY, TIMELINE, FENCE } PayloadKind;

/* Memory, or a semaphore. Texels lie as llvmpipe would have them. */
typedef struct {
    char *bytes;
    uint64_t size;
    bool dedicated, shared;
    external_image image;   /* The texture that was last put in it. */
    unsigned texture_flags; /* Direct3D 12's, for that texture. */
    external_semaphore semaphore;
    void *section;          /* What other processes map, for shared memory. */
    char description[128];  /* Direct3D 12's, for whoever opens its handle. */
} Payload;

static inline Payload *payload_of(external_semaphore *semaphore) {
    return (Payload *)((char *)semaphore - offsetof(Payload, semaphore));
}

/* Null unless the handle is open and of that kind. The handle stays the caller's. */
Payload *open_payload(void *handle, PayloadKind kind);

/* Runs no more work than it must, and says whether the semaphore got there. */
bool reach(Payload *semaphore, uint64_t value);

/* Adds queues that are another library's. `reach` calls `run`, which runs their work that is wanted. */
void attach_engine(void (*run)(void));
