#include "imports.h"

typedef struct {
    Work work;
    external_semaphore *shared;
    uint64_t point;
} Operation;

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
        violation(OK, "the timeline has passed %zu by the time that it is signalled", signal->point);
    shared_signal(signal->shared, signal->point);
}

static bool is_wanted(Work *work) {
    external_semaphore *shared = ((Operation *)work)->shared;
    return !options.lazy_signals ||
           __atomic_load_n(&shared->wanted, __ATOMIC_SEQ_CST) > external_semaphore_value(shared);
}

static bool is_signalled(Work *work) {
    Operation *wait = (Operation *)work;
    return shared_poll(wait->shared, wait->point);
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
    Status closing = semaphore_let_go(semaphore);
    TRY(object_destroy(semaphore));
    return closing;
}
