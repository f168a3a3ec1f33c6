/* When commands run, and when the outside world sees their results.
 *
 * Commands sit behind a user event, the gate, until something flushes or waits. Even then, what they
 * do to GL objects, imported memory and cached host memory is held back as an effect, until the host
 * has waited for that command or for one that follows it. */
#include "standin.h"

/* This much polling with nothing enqueued in between is a wait. */
#define SPIN_POLLS 50
#define SPIN_SECONDS 1.0

typedef struct gate {
    queue *queue;
    cl_event event;
    struct gate *chain;
} gate;

effect *effects;
static gate *gates;
static unsigned waiters; /* While a thread waits, a new gate could end up in its way. */
static struct {
    unsigned polls;
    double since;
} spin;

static cl_event block_queue(queue *queue) {
    cl_event event = next.clCreateUserEvent(queue->base.context->base.handle, NULL);
    if (next.clEnqueueMarkerWithWaitList(queue->base.handle, 1, &event, NULL)) abort();
    return event;
}

static void unblock(cl_event event) {
    next.clSetUserEventStatus(event, CL_COMPLETE);
    next.clReleaseEvent(event);
}

static void close_gate(queue *queue) {
    for (gate *at = gates; at; at = at->chain)
        if (at->queue == queue) return;
    if (!waiters) gates = duplicate(&(gate){queue, block_queue(queue), gates}, sizeof *gates);
}

/* Every gate opens, as this queue may depend on any other. */
void flush(queue *queue) {
    LOCKED;
    queue->flushed = queue->enqueued;
    while (gates) {
        gate *first = gates;
        gates = first->chain;
        unblock(first->event);
        free(first);
    }
}

static bool witnesses(point point, const effect *effect) {
    for (size_t i = 0; i < effect->witness_count; i++)
        if (effect->witnesses[i].queue == point.queue && effect->witnesses[i].index <= point.index) return true;
    return false;
}

static void add_witness(effect *effect, point point) {
    effect->witnesses = realloc(effect->witnesses, (effect->witness_count + 1) * sizeof point);
    effect->witnesses[effect->witness_count++] = point;
}

static bool follows(const command *command, const effect *effect) {
    for (cl_uint i = 0; i < command->wait_count; i++) {
        event *earlier = find(EVENT, command->waits[i]);
        if (earlier && witnesses(earlier->point, effect)) return true;
    }
    return witnesses(command->point, effect);
}

bool overtakes(const command *command, const memory *memory, unsigned roles) {
    for (effect *at = effects; at; at = at->chain)
        if (at->memory == memory && at->role & roles && !follows(command, at)) return true;
    return false;
}

effect *effect_add(const command *command, role role, memory *memory) {
    static uint64_t serial;
    effect **link = &effects;
    while (*link) link = &(*link)->chain;
    *link = duplicate(&(effect){++serial, role, memory}, sizeof **link);
    add_witness(*link, command->point);
    hold(memory);
    return *link;
}

void reached(point point) {
    LOCKED;
    if (point.queue->waited < point.index) point.queue->waited = point.index;
    for (effect **link = &effects, *at; (at = *link);) {
        if (!witnesses(point, at)) {
            link = &at->chain;
            continue;
        }
        *link = at->chain;
        if (at->apply) at->apply(at);
        drop(at->memory);
        free(at->bytes);
        free(at->witnesses);
        free(at);
    }
}

static void begin_wait(point point) {
    LOCKED;
    waiters++;
    flush(point.queue);
}

static cl_int end_wait(point point, cl_int result) {
    LOCKED;
    waiters--;
    if (!result) reached(point);
    return result;
}

cl_int wait_for_point(point point, cl_event marker) {
    begin_wait(point);
    return end_wait(point, next.clWaitForEvents(1, &marker));
}

cl_int command_begin(command *command) {
    LOCKED;
    queue *queue = find(QUEUE, command->handle);
    if (!queue) return CL_SUCCESS;
    TRY(enter(command->call));
    if (!queue->base.references) {
        violation(command->call, "the queue was already released");
        return CL_INVALID_COMMAND_QUEUE;
    }
    if (!command->wait_count != !command->waits) return CL_INVALID_EVENT_WAIT_LIST;
    for (cl_uint i = 0; i < command->wait_count; i++) {
        event *earlier = find(EVENT, command->waits[i]);
        point at = earlier ? earlier->point : (point){0};
        if (at.queue && at.queue != queue && at.index > at.queue->flushed)
            violation(command->call, "it waits for an event of another queue that was never flushed");
    }
    spin.polls = 0;
    command->point = (point){queue, ++queue->enqueued};
    if (command->wait_count) queue->dependent = queue->enqueued;
    if (command->blocking) begin_wait(command->point);
    else close_gate(queue);
    return CL_SUCCESS;
}

void follow(const command *command, point earlier) {
    for (effect *at = effects; at; at = at->chain)
        if (!witnesses(command->point, at) && witnesses(earlier, at)) add_witness(at, command->point);
}

static void inherit_waits(const command *command) {
    for (cl_uint i = 0; i < command->wait_count; i++) {
        event *earlier = find(EVENT, command->waits[i]);
        if (earlier) follow(command, earlier->point);
    }
}

cl_int command_end(command *command, cl_int result) {
    queue *queue = command->point.queue;
    if (!queue) return result;
    LOCKED;
    if (!result) inherit_waits(command);
    if (!result && command->done) {
        event *record = track(EVENT, *command->done, queue->base.context, sizeof *record);
        record->point = command->point;
    }
    return command->blocking ? end_wait(command->point, result) : result;
}

/* The wait list keeps the command's index, and the steps take the next. */
cl_int composite_begin(command *command) {
    LOCKED;
    if (!command->wait_count) return CL_SUCCESS;
    TRY(next.clEnqueueMarkerWithWaitList(command->handle, command->wait_count, command->waits, NULL));
    inherit_waits(command);
    command->point.index = ++command->point.queue->enqueued;
    return CL_SUCCESS;
}

cl_int composite_end(command *command, cl_command_type type) {
    cl_int code = command->done ? next.clEnqueueMarkerWithWaitList(command->handle, 0, NULL, command->done) : 0;
    TRY(command_end(command, code));
    if (command->done) ((event *)find(EVENT, *command->done))->type = type;
    return CL_SUCCESS;
}

typedef struct {
    point point;
    cl_event start, finish;
    void (*body)(point, void *);
    void *argument;
} job;

static void *run_job(void *argument) {
    job *job = argument;
    next.clWaitForEvents(1, &job->start);
    next.clReleaseEvent(job->start);
    job->body(job->point, job->argument);
    unblock(job->finish);
    free(job);
    return NULL;
}

void run_in_queue(const command *command, void (*body)(point, void *), void *argument) {
    job job = {command->point, .body = body, .argument = argument};
    if (next.clEnqueueMarkerWithWaitList(command->handle, 0, NULL, &job.start)) abort();
    job.finish = block_queue(command->point.queue);
    spawn(run_job, duplicate(&job, sizeof job));
}

static cl_int hook_clFlush(cl_command_queue handle) {
    queue *queue = find(QUEUE, handle);
    if (queue) {
        TRY(enter(CALL));
        flush(queue);
    }
    return next.clFlush(handle);
}

static cl_int hook_clFinish(cl_command_queue handle) {
    command command = {CALL, handle, .blocking = true};
    TRY(command_begin(&command));
    return command_end(&command, next.clFinish(handle));
}

static cl_int hook_clWaitForEvents(cl_uint count, const cl_event *handles) {
    point points[count + 1];
    cl_uint own = 0;
    for (cl_uint i = 0; handles && i < count; i++) {
        event *record = find(EVENT, handles[i]);
        if (record) points[own++] = record->point;
    }
    if (own) TRY(enter(CALL));
    for (cl_uint i = 0; i < own; i++) begin_wait(points[i]);
    cl_int result = next.clWaitForEvents(count, handles);
    for (cl_uint i = 0; i < own; i++) end_wait(points[i], result);
    return result;
}

/* A query does not flush, so on a real driver this loop may never end. */
static void notice_spin(const char *call, point point) {
    LOCKED;
    if (point.index <= point.queue->flushed) return;
    if (spin.polls++ == 0) spin.since = seconds();
    if (spin.polls < SPIN_POLLS || seconds() - spin.since < SPIN_SECONDS) return;
    violation(call, "a command that was never flushed is polled for completion");
    flush(point.queue);
}

static cl_int hook_clGetEventInfo(cl_event handle, cl_event_info name, QUERY) {
    event *record = find(EVENT, handle);
    if (!record) return next.clGetEventInfo(handle, name, QUERY_ARGS);
    TRY(enter(CALL));
    if (name == CL_EVENT_COMMAND_TYPE && record->type) return ANSWER(cl_command_type, record->type);
    TRY(next.clGetEventInfo(handle, name, QUERY_ARGS));
    if (name != CL_EVENT_COMMAND_EXECUTION_STATUS || !value) return CL_SUCCESS;
    if (*(cl_int *)value == CL_COMPLETE) reached(record->point);
    else notice_spin(CALL, record->point);
    return CL_SUCCESS;
}

HOOKS { HOOK(clFlush), HOOK(clFinish), HOOK(clWaitForEvents), HOOK(clGetEventInfo); }
