#include "imports.h"

typedef struct {
    Work work;
    external_semaphore *shared;
    uint64_t point;
} Operation;

static void dispose_semaphore(void *self) {
    Semaphore *semaphore = self;
    fd_close(&semaphore->file);
    external_semaphore_unmap(semaphore->shared);
}

Status semaphore_import(int device, int fd, bool timeline, Semaphore **made) {
    TRY(fd_check(fd));
    external_semaphore *shared = device == GRAPHICS_DEVICE ? external_semaphore_map(fd) : NULL;
    if (!shared) return UNKNOWN;
    if (shared->type != (timeline ? EXTERNAL_TIMELINE : EXTERNAL_BINARY)) {
        external_semaphore_unmap(shared);
        return violation(INVALID_VALUE, "the exporter made a %s semaphore", timeline ? "binary" : "timeline");
    }
    Semaphore *semaphore = *made = object_new(SEMAPHORE, sizeof *semaphore, device, "external_semaphore");
    semaphore->object.dispose = dispose_semaphore;
    semaphore->file = fd_adopt(fd);
    semaphore->shared = shared;
    return OK;
}

static Work *operation_new(Semaphore *semaphore, uint64_t point, void (*run)(Work *)) {
    Operation *operation = work_new(sizeof *operation, run);
    operation->shared = semaphore->shared;
    operation->point = point;
    work_use(&operation->work, semaphore);
    return &operation->work;
}

static void run_signal(Work *work) {
    Operation *signal = (Operation *)work;
    if (signal->point <= external_semaphore_value(signal->shared))
        violation(OK, "the timeline has passed %lu by the time that it is signalled", signal->point);
    external_semaphore_signal(signal->shared, signal->point);
}

static bool is_wanted(Work *work) {
    external_semaphore *shared = ((Operation *)work)->shared;
    return !options.lazy_signals ||
           external_semaphore_wait_until_wanted(shared, external_semaphore_value(shared) + 1, 0);
}

static bool is_signalled(Work *work) {
    Operation *wait = (Operation *)work;
    return external_semaphore_wait(wait->shared, wait->point, 0);
}

Status semaphore_signal(Semaphore *semaphore, uint64_t value, Stream *stream) {
    const char *fault = external_semaphore_issue_signal(semaphore->shared, &value);
    REQUIRE(!fault, INVALID_VALUE, "%s", fault);
    Work *work = operation_new(semaphore, value, run_signal);
    work->wanted = is_wanted;
    work_submit(work, stream);
    return OK;
}

Status semaphore_wait(Semaphore *semaphore, uint64_t value, Stream *stream) {
    const char *fault = external_semaphore_issue_wait(semaphore->shared, &value);
    REQUIRE(!fault, INVALID_VALUE, "%s", fault);
    Work *work = operation_new(semaphore, value, NULL);
    work->ready = is_signalled;
    work_submit(work, stream);
    return OK;
}

Status semaphore_destroy(Semaphore *semaphore) {
    Status closing = fd_close(&semaphore->file);
    TRY(object_destroy(semaphore));
    return closing;
}
