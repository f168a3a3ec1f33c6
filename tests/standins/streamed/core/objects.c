#include "objects.h"

#include <stdio.h>
#include <stdlib.h>

Object *living[KIND_COUNT];

static const char *const names[KIND_COUNT] = {
    [STREAM] = "stream",
    [EVENT] = "event",
    [LINEAR] = "memory",
    [ARRAY] = "array",
    [SURFACE] = "surface",
    [MODULE] = "module",
    [FUNCTION] = "function",
    [GRAPHICS_RESOURCE] = "graphics resource",
    [EXTERNAL_MEMORY] = "external memory",
    [MIPMAPPED_ARRAY] = "mipmapped array",
    [SEMAPHORE] = "semaphore",
    [ALLOCATION] = "allocation",
    [RESERVATION] = "address reservation",
};

void *object_new(Kind kind, size_t size, int device, const char *label) {
    /* Far from any mapping, and too wide to survive a trip through 32 bits. */
    static uintptr_t last_handle = 0xca100000000;
    Object *object = calloc(1, size);
    if (!object) abort();
    *object = (Object){
        .kind = kind,
        .handle = (void *)(last_handle += 16),
        .label = label,
        .device = device,
        .alive = true,
        .references = 1,
        .next = living[kind],
    };
    if (object->next) object->next->previous = object;
    return living[kind] = object;
}

void *object_child(Kind kind, size_t size, void *owner, const char *label) {
    Object *object = object_new(kind, size, ((Object *)owner)->device, label);
    object->owner = retain(owner);
    return object;
}

void *object_find(Kind kind, void *handle) {
    EACH(Object, object, kind)
        if (handle && object->handle == handle) return object;
    return NULL;
}

Status object_get(Kind kind, void *handle, int device, void **found) {
    Object *object = *found = object_find(kind, handle);
    REQUIRE(object, INVALID_HANDLE, "%p is not a live %s", handle, names[kind]);
    REQUIRE(device == ANY_DEVICE || object->device == device, INVALID_HANDLE,
            "the %s belongs to the context of device %d, not of device %d", names[kind], object->device,
            device);
    return OK;
}

void *retain(void *object) {
    if (object) ((Object *)object)->references++;
    return object;
}

void release(void *self) {
    Object *object = self;
    if (!object || --object->references) return;
    if (object->dispose) object->dispose(object);
    release(object->owner);
    free(object);
}

void object_kill(void *self) {
    Object *object = self;
    *(object->previous ? &object->previous->next : &living[object->kind]) = object->next;
    if (object->next) object->next->previous = object->previous;
    object->alive = false;
    release(object);
}

void object_kill_children(void *owner, Kind kind) {
    EACH(Object, object, kind)
        if (object->owner == owner) object_kill(object);
}

void object_kill_all(int device) {
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        EACH(Object, object, kind)
            if (object->device == device) object_kill(object);
}

Status object_destroy(void *self) {
    Object *object = self;
    Status status = OK;
    if (object->queued)
        status = violation(ILLEGAL_STATE, "queued work still uses this %s",
                           object->label ? object->label : names[object->kind]);
    object_kill(object);
    return status;
}

bool object_has_children(void *owner, Kind kind) {
    EACH(Object, object, kind)
        if (object->owner == owner) return true;
    return false;
}

bool object_children_queued(void *owner, Kind kind) {
    EACH(Object, object, kind)
        if (object->owner == owner && object->queued) return true;
    return false;
}

/* One line for each object. */
EXPORT void standin_live(char *text, size_t size) {
    LOCKED;
    size_t used = 0;
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        EACH(Object, object, kind)
            if (object->label && used < size)
                used += snprintf(text + used, size - used, "%s\n", object->label);
}
