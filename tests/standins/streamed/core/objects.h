/* Handles and lifetimes. A handle is never reused, so a dead one is always recognised. */
#pragma once

#include "../control.h"

enum { DEVICE_COUNT = 2, GRAPHICS_DEVICE = 0, ANY_DEVICE = -1 };

typedef enum {
    STREAM,
    EVENT,
    LINEAR,
    ARRAY,
    SURFACE,
    MODULE,
    FUNCTION,
    GRAPHICS_RESOURCE,
    EXTERNAL_MEMORY,
    MIPMAPPED_ARRAY,
    SEMAPHORE,
    ALLOCATION,
    RESERVATION,
    KIND_COUNT,
} Kind;

/* The first member of every object. It outlives its handle while references remain. */
typedef struct Object Object;
struct Object {
    Kind kind;
    void *handle;
    const char *label; /* Its key in the harness's live(); null if the application need not free it. */
    int device;
    bool alive;
    int references;
    int queued; /* How many pieces of queued work use it. */
    Object *owner;
    void (*dispose)(void *self);
    Object *next, *previous;
};

extern Object *living[KIND_COUNT];

/* The body may kill `item`, but nothing else of its kind. */
#define EACH(Type, item, kind)                                                                           \
    for (Type *item = (Type *)living[kind], *next_; item && (next_ = (Type *)((Object *)item)->next, 1); \
         item = next_)

/* Declares `name` as the object behind `handle`, or returns from the caller. */
#define FIND(Type, name, kind, handle, device) \
    Type *name;                                \
    TRY(object_get(kind, (void *)(handle), device, (void **)&name))

void *object_new(Kind kind, size_t size, int device, const char *label);
void *object_child(Kind kind, size_t size, void *owner, const char *label);
void *object_find(Kind kind, void *handle);
Status object_get(Kind kind, void *handle, int device, void **object);
void *retain(void *object);
void release(void *object);

/* Ends the handle. Queued work that uses the object will be dropped. */
void object_kill(void *object);
void object_kill_children(void *owner, Kind kind);
void object_kill_all(int device);

/* The application's way to end a handle: a violation if queued work uses it. */
Status object_destroy(void *object);
bool object_has_children(void *owner, Kind kind);
bool object_children_queued(void *owner, Kind kind);
