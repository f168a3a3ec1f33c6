/* Handles, queues and what tests can ask. */
#include "gpu.h"

#include <stdio.h>
#include <winternl.h>

const char gpu_luid[8] = {7, 0, 1, 0, 0, 0, 0, 2}, gpu_uuid[16] = "a stand-in GPU";
int live_objects, removed;

static char calls[1 << 16], violations[1 << 16];
static Queue *queues;
static struct { Payload *payload; Kind kind; HANDLE section; } exports[1 << 16];
static unsigned export_count;
enum { FIRST_KMT = 0x40000002 };

static void append(char *log, const char *text) {
    size_t used = strlen(log);
    snprintf(log + used, sizeof calls - used, "%s\n", text);
}

void count_call(const char *name) { append(calls, name); }

void violation(const char *function, const char *condition) {
    char text[512];
    snprintf(text, sizeof text, "%s needs %s", function, condition);
    append(violations, text);
}

static const char *take(char *log) {
    static char copy[sizeof calls];
    strcpy(copy, log);
    *log = 0;
    return copy;
}

const char *standin_calls(void) { return take(calls); }
const char *standin_violations(void) { return take(violations); }
int standin_live(void) { return live_objects; }
void standin_remove(int reason) { removed = reason; }

/* How many NT handles the program still has. */
int standin_handles(void) {
    int open = 0;
    for (unsigned i = 0; i < export_count; i++) {
        PUBLIC_OBJECT_BASIC_INFORMATION info = {0};
        if (!exports[i].section) continue;
        NtQueryObject(exports[i].section, ObjectBasicInformation, &info, sizeof info, NULL);
        open += info.HandleCount - 1;
        if (info.HandleCount == 1) CloseHandle(exports[i].section), exports[i].section = NULL;
    }
    return open;
}

Payload *new_payload(uint64_t size) {
    char *bytes = size ? VirtualAlloc(NULL, size, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE) : NULL;
    if (bytes) memset(bytes, 0xCD, size);
    return NEW(Payload, .bytes = bytes, .size = size);
}

static bool is_kmt(Kind kind) { return kind == OPAQUE_KMT || kind == BINARY_KMT; }

/* An NT handle is a real one, to a section that holds its index here. */
HANDLE export_payload(Payload *payload, Kind kind) {
    unsigned index = export_count++;
    exports[index].payload = payload, exports[index].kind = kind;
    if (is_kmt(kind)) return (HANDLE)(uintptr_t)(FIRST_KMT + 4 * index);
    HANDLE given, section = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, 4, NULL);
    unsigned *view = MapViewOfFile(exports[index].section = section, FILE_MAP_WRITE, 0, 0, 0);
    *view = index + 1;
    UnmapViewOfFile(view);
    DuplicateHandle(GetCurrentProcess(), section, GetCurrentProcess(), &given, 0, FALSE, DUPLICATE_SAME_ACCESS);
    return given;
}

Payload *open_payload(HANDLE handle, Kind kind) {
    uintptr_t index = ((uintptr_t)handle - FIRST_KMT) / 4;
    if (!is_kmt(kind)) {
        unsigned *view = MapViewOfFile(handle, FILE_MAP_READ, 0, 0, 0);
        index = view ? *view - 1 : -1;
        UnmapViewOfFile(view);
    }
    return index < export_count && exports[index].kind == kind ? exports[index].payload : NULL;
}

Queue *new_queue(void) { return queues = NEW(Queue, .next = queues); }

void enqueue(Queue *queue, Job job) {
    Job *added = memcpy(malloc(sizeof job), &job, sizeof job);
    added->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = added;
    queue->last = added;
    if (job.pending) ++*job.pending;
}

bool signal_now(Payload *semaphore, uint64_t value) {
    REQUIRE(value > semaphore->value, false);
    semaphore->value = value;
    return true;
}

uint64_t binary_turn(Payload *semaphore, bool signal) {
    REQUIRE(signal == (semaphore->turns % 2 == 0), 0);
    return semaphore->turns++ / 2 + 1;
}

static bool run_one(Queue *queue) {
    Job *job = queue->first;
    if (queue->running) return false;
    queue->running = true;
    bool ready = job->type != WAIT || reach(job->semaphore, job->value);
    queue->running = false;
    if (!ready) return false;
    if (job->type == SIGNAL) signal_now(job->semaphore, job->value);
    if (job->type == FILL) memset(job->target, job->value, job->size);
    for (size_t i = 0; job->type == SQUARES && i < job->size; i++) ((float *)job->target)[i] = (float)i * i;
    for (size_t row = 0; job->type == COPY && row < job->rows; row++)
        memcpy(job->target + row * job->target_pitch, job->source + row * job->source_pitch, job->size);
    if (job->pending) --*job->pending;
    queue->first = job->next;
    free(job);
    return true;
}

bool drain(Queue *queue) {
    while (queue->first && run_one(queue)) continue;
    return !queue->first;
}

static bool will_signal(Queue *queue, Payload *semaphore, uint64_t value) {
    for (Job *job = queue->first; job; job = job->next)
        if (job->type == SIGNAL && job->semaphore == semaphore && job->value >= value) return true;
    return false;
}

bool reach(Payload *semaphore, uint64_t value) {
    for (Queue *queue = queues; queue; queue = queue->next)
        while (semaphore->value < value && will_signal(queue, semaphore, value) && run_one(queue)) continue;
    return semaphore->value >= value;
}
