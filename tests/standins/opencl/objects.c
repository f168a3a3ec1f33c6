/* The table of records, and reference counting. */
#include "standin.h"

static object *table[1021];

static object **slot(kind kind, const void *handle) {
    object **link = &table[(uintptr_t)handle % COUNT(table)];
    while (*link && ((*link)->handle != handle || (*link)->kind != kind)) link = &(*link)->chain;
    return link;
}

void *find(kind kind, const void *handle) {
    LOCKED;
    return *slot(kind, handle);
}

/* Records of contexts and queues are never freed, so anything may point to one. */
static void settle(object *record) {
    if (record->references || record->holds) return;
    if (record->dispose) record->dispose(record);
    if (!record->listed && record->kind != CONTEXT && record->kind != QUEUE) free(record);
}

void *forget(kind kind, void *handle) {
    LOCKED;
    object **link = slot(kind, handle), *record = *link;
    if (record) {
        *link = record->chain;
        record->listed = false;
        settle(record);
    }
    return handle;
}

void *track(kind kind, void *handle, context *context, size_t size) {
    LOCKED;
    static uint64_t serial;
    object *record = calloc(1, size);
    if (kind == SEMAPHORE) handle = record;
    forget(kind, handle);
    *record = (object){kind, handle, context, ++serial, .references = 1, .listed = true};
    return *slot(kind, handle) = record;
}

void hold(void *record) {
    LOCKED;
    if (record) ((object *)record)->holds++;
}

void drop(void *record) {
    LOCKED;
    if (record && --((object *)record)->holds == 0) settle(record);
}

/* Other kinds stay listed: a query can revive a context or queue, and stale memory must be noticed. */
void unreference(object *record, const char *call) {
    if (--record->references) return;
    hold(record);
    if (record->released) record->released(record, call);
    if (record->kind == KERNEL || record->kind == EVENT) forget(record->kind, record->handle);
    drop(record);
}

static cl_int count_retain(const char *call, kind kind, void *handle) {
    LOCKED;
    object *record = find(kind, handle);
    if (!record) return CL_SUCCESS;
    TRY(enter(call));
    if (kind == MEMORY && !record->references && !record->holds) {
        violation(call, "the memory object was already released");
        return CL_INVALID_MEM_OBJECT;
    }
    record->references++;
    return CL_SUCCESS;
}

static cl_int count_release(const char *call, kind kind, void *handle, cl_int invalid) {
    LOCKED;
    object *record = find(kind, handle);
    if (!record) return CL_SUCCESS;
    TRY(enter(call));
    if (!record->references) {
        violation(call, "the object was already released");
        return invalid;
    }
    if (kind == QUEUE) flush((queue *)record);
    unreference(record, call);
    return CL_SUCCESS;
}

#define COUNTED(Name, type, kind, invalid)                \
    static cl_int hook_clRetain##Name(type handle) {      \
        TRY(count_retain(CALL, kind, handle));            \
        return next.clRetain##Name(handle);               \
    }                                                     \
    static cl_int hook_clRelease##Name(type handle) {     \
        TRY(count_release(CALL, kind, handle, invalid));  \
        return next.clRelease##Name(handle);              \
    }

COUNTED(Context, cl_context, CONTEXT, CL_INVALID_CONTEXT)
COUNTED(CommandQueue, cl_command_queue, QUEUE, CL_INVALID_COMMAND_QUEUE)
COUNTED(MemObject, cl_mem, MEMORY, CL_INVALID_MEM_OBJECT)
COUNTED(Kernel, cl_kernel, KERNEL, CL_INVALID_KERNEL)
COUNTED(Event, cl_event, EVENT, CL_INVALID_EVENT)

/* One line for each thing that the application holds. */
EXPORT char *standin_live(void) {
    LOCKED;
    static const char *const names[] = {"contexts", "queues", "memory", "kernels", "events", "semaphores"};
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    for (size_t i = 0; i < COUNT(table); i++) {
        for (object *record = table[i]; record; record = record->chain) {
            if (!record->references) continue;
            memory *held = record->kind == MEMORY ? (memory *)record : NULL;
            fprintf(stream, "%s\n", held && held->owner ? held->owner->name : names[record->kind]);
            if (!held) continue;
            if (held->acquired) fputs("acquired\n", stream);
            for (mapping *map = held->mappings; map; map = map->chain) fputs("mappings\n", stream);
        }
    }
    fclose(stream);
    return text;
}

HOOKS {
    HOOK(clRetainContext), HOOK(clReleaseContext);
    HOOK(clRetainCommandQueue), HOOK(clReleaseCommandQueue);
    HOOK(clRetainMemObject), HOOK(clReleaseMemObject);
    HOOK(clRetainKernel), HOOK(clReleaseKernel);
    HOOK(clRetainEvent), HOOK(clReleaseEvent);
}
