/* Acquire and release, for GL objects and imported memory alike. PoCL works on a private copy, which
 * an acquire fills from the owner and a release, once waited for, gives back. */
#include "standin.h"

static const size_t origin[3];

cl_int check_handover(const command *command, const owner *owner, cl_uint count, const cl_mem *handles) {
    if (!count != !handles) return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++) {
        memory *record = find(MEMORY, handles[i]);
        if (!record) return CL_INVALID_MEM_OBJECT;
        if (!record->base.references) {
            violation(command->call, "the memory object was already released");
            return CL_INVALID_MEM_OBJECT;
        }
        if (record->owner != owner) return owner->not_mine;
        if (record->base.context != command->point.queue->base.context) {
            violation(command->call, "the memory object belongs to another context");
            return CL_INVALID_CONTEXT;
        }
    }
    return CL_SUCCESS;
}

/* With no `memory`, of any object of that owner. */
bool release_pending(const owner *owner, const memory *memory) {
    for (effect *at = effects; at; at = at->chain)
        if (at->role == RELEASE && at->memory->owner == owner && (!memory || at->memory == memory)) return true;
    return false;
}

static bool report(const char *call, const char *problem) {
    if (problem) violation(call, "%s", problem);
    return problem;
}

bool owner_changed(memory *record, const char *call) {
    void *now = malloc(record->size);
    bool changed = !report(call, record->owner->fetch(record, now)) && memcmp(now, record->seen, record->size);
    free(now);
    return changed;
}

typedef struct {
    const char *call;
    memory *memory;
    void *upload;
} fetch;

static bool fetch_now(const fetch *fetch) {
    memory *record = fetch->memory;
    bool fetched = !report(fetch->call, record->owner->fetch(record, fetch->upload));
    memcpy(record->seen, fetch->upload, record->size);
    return fetched;
}

static void fetch_late(point here, void *argument) {
    LOCKED;
    /* Releases before this command, or in its wait list, have really happened by now. */
    reached((point){here.queue, here.index - 1});
    fetch_now(argument);
    free(argument);
}

/* True if the bytes were taken, and at once. */
bool acquire(const command *command, memory *record, bool late) {
    if (report(command->call, record->acquired ? "the memory object is already acquired" : NULL)) return false;
    if (overtakes(command, record, RELEASE))
        violation(command->call, "nothing orders this acquire after the release on another queue");
    if (record->half_size) violation(command->call, "the memory object is smaller than what it was made from");
    record->acquired = true;
    if (!record->seen) record->seen = calloc(1, record->size);

    fetch fetch = {command->call, record, calloc(1, record->size)};
    effect_add(command, ACQUIRE, record)->bytes = fetch.upload;
    if (late) run_in_queue(command, fetch_late, duplicate(&fetch, sizeof fetch));
    bool fetched = !late && fetch_now(&fetch);

    cl_mem handle = record->base.handle;
    if (record->region[0] ? next.clEnqueueWriteImage(command->handle, handle, CL_FALSE, origin, record->region, 0, 0,
                                                     fetch.upload, 0, NULL, NULL)
                          : next.clEnqueueWriteBuffer(command->handle, handle, CL_FALSE, 0, record->size,
                                                      fetch.upload, 0, NULL, NULL))
        abort();
    return fetched;
}

static void give_back(effect *effect) {
    memory *record = effect->memory;
    const char *call = effect->target;
    void *now = malloc(record->size);
    if (!report(call, record->owner->fetch(record, now))) {
        if (memcmp(now, record->seen, record->size))
            violation(call, "the other API wrote the memory between the acquire and the wait for this release");
        if (memcmp(effect->bytes, record->seen, record->size))
            report(call, record->owner->store(record, effect->bytes));
    }
    free(now);
}

void release(const command *command, memory *record) {
    if (report(command->call, record->acquired ? NULL : "the memory object is not acquired")) return;
    if (record->mappings) violation(command->call, "the memory object is still mapped");
    if (overtakes(command, record, ACQUIRE | USE))
        violation(command->call, "nothing orders this release after a command on another queue");
    record->acquired = false;

    effect *arrival = effect_add(command, RELEASE, record);
    arrival->apply = give_back;
    arrival->target = (void *)command->call;
    arrival->bytes = malloc(record->size);
    cl_mem handle = record->base.handle;
    if (record->region[0] ? next.clEnqueueReadImage(command->handle, handle, CL_FALSE, origin, record->region, 0, 0,
                                                    arrival->bytes, 0, NULL, NULL)
                          : next.clEnqueueReadBuffer(command->handle, handle, CL_FALSE, 0, record->size,
                                                     arrival->bytes, 0, NULL, NULL))
        abort();
}
