/* Handles, queues and what tests can ask. */
#include "gpu.h"

#include <stdio.h>
#include <winternl.h>

int live_objects, removed;

static char calls[1 << 16], violations[1 << 16];
static Queue *queues;
static void (*engines[4])(void);
static struct { Payload *payload; PayloadKind kind; HANDLE section; } exports[1 << 16];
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

Payload *new_payload(uint64_t size, bool shared) {
    HANDLE section = shared ? CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, size >> 32, size, NULL) : NULL;
    char *bytes = shared ? MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, 0) : VirtualAlloc(NULL, size, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
    memset(bytes, 0xCD, size);
    return NEW(Payload, .bytes = bytes, .size = size, .shared = shared, .section = section);
}

Payload *new_semaphore(bool binary, uint64_t value) {
    return NEW(Payload, .semaphore = {.type = binary ? EXTERNAL_BINARY : EXTERNAL_TIMELINE, .value = value});
}

static bool is_kmt(PayloadKind kind) { return kind == OPAQUE_KMT || kind == KMT_BINARY; }

/* An NT handle is a real one, to a section that holds this. */
typedef struct { DWORD process; unsigned index; PayloadKind kind; Payload payload; } Export;

HANDLE export_payload(Payload *payload, PayloadKind kind) {
    unsigned index = export_count++;
    exports[index].payload = payload, exports[index].kind = kind;
    if (is_kmt(kind)) return (HANDLE)(uintptr_t)(FIRST_KMT + 4 * index);
    HANDLE given, section = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, sizeof(Export), NULL);
    Export *view = MapViewOfFile(exports[index].section = section, FILE_MAP_WRITE, 0, 0, 0);
    *view = (Export){GetCurrentProcessId(), index, kind, *payload};
    UnmapViewOfFile(view);
    DuplicateHandle(GetCurrentProcess(), section, GetCurrentProcess(), &given, 0, FALSE, DUPLICATE_SAME_ACCESS);
    return given;
}

/* Only memory crosses, and only while its exporter runs. */
static Payload *from_another_process(Export export) {
    Payload *payload = memcpy(malloc(sizeof *payload), &export.payload, sizeof *payload);
    HANDLE process = OpenProcess(PROCESS_DUP_HANDLE, FALSE, export.process);
    bool duplicated = DuplicateHandle(process, export.payload.section, GetCurrentProcess(), &payload->section, 0, FALSE, DUPLICATE_SAME_ACCESS);
    CloseHandle(process);
    REQUIRE(duplicated, NULL);
    payload->bytes = MapViewOfFile(payload->section, FILE_MAP_WRITE, 0, 0, 0);
    return payload;
}

Payload *open_payload(HANDLE handle, PayloadKind kind) {
    uintptr_t index = ((uintptr_t)handle - FIRST_KMT) / 4;
    if (!is_kmt(kind)) {
        Export *view = MapViewOfFile(handle, FILE_MAP_READ, 0, 0, 0), export = view ? *view : (Export){0};
        UnmapViewOfFile(view);
        if (!kind || export.kind != kind) return NULL;
        if (export.process != GetCurrentProcessId()) return from_another_process(export);
        index = export.index;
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
    REQUIRE(value > semaphore->semaphore.value, false);
    semaphore->semaphore.value = value;
    return true;
}

uint64_t binary_turn(Payload *semaphore, bool signal) {
    uint64_t point = 0;
    const char *fault = (signal ? external_semaphore_issue_signal : external_semaphore_issue_wait)(&semaphore->semaphore, &point);
    if (fault) violation(__func__, fault);
    return point;
}

static bool run_one(Queue *queue) {
    Job *job = queue->first;
    if (queue->running) return false;
    queue->running = true;
    bool ready = job->type != WAIT || reach(job->semaphore, job->value);
    queue->running = false;
    if (!ready) return false;
    if (job->type == SIGNAL) signal_now(job->semaphore, job->value);
    for (size_t row = 0; job->type == COPY && row < job->rows; row++)
        memcpy(job->target + row * job->target_pitch, job->source + row * job->source_pitch, job->size);
    if (job->pending) --*job->pending;
    queue->first = job->next;
    free(job);
    return true;
}

static bool will_signal(Queue *queue, Payload *semaphore, uint64_t value) {
    for (Job *job = queue->first; job; job = job->next)
        if (job->type == SIGNAL && job->semaphore == semaphore && job->value >= value) return true;
    return false;
}

void attach_engine(void (*run)(void)) {
    int slot = 0;
    while (engines[slot] && engines[slot] != run) slot++;
    engines[slot] = run;
}

bool reach(Payload *semaphore, uint64_t value) {
    external_semaphore *state = &semaphore->semaphore;
    if (state->wanted < value) state->wanted = value;
    /* Queues may signal it in turn, so go round for as long as it rises. */
    for (uint64_t before = UINT64_MAX; state->value < value && state->value != before;) {
        before = state->value;
        for (Queue *queue = queues; queue; queue = queue->next)
            while (state->value < value && will_signal(queue, semaphore, value) && run_one(queue)) continue;
        for (int i = 0; engines[i] && state->value < value; i++) engines[i]();
    }
    return state->value >= value;
}
