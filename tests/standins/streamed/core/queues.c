#include "queues.h"
#include "capture.h"

#include <stdlib.h>

/* A longer queue spills its older half, as a real one would, which keeps memory flat. */
enum { QUEUE_DEPTH = 2048 };

struct Dependency {
    Mark mark;
    uint64_t position;
    Dependency *next;
};

static Stream *legacy_streams[DEVICE_COUNT];
static Status faults[DEVICE_COUNT];
static bool pumping;

bool mark_reached(Mark mark) { return !mark.stream || mark.stream->done >= mark.position; }

void mark_assign(Mark *held, Mark mark) {
    retain(mark.stream);
    release(held->stream);
    *held = mark;
}

static void pop_work(Stream *stream) {
    Work *work = stream->first_work;
    stream->first_work = work->next;
    stream->done = work->position;
    work_free(work);
}

static void pop_dependency(Stream *stream) {
    Dependency *dependency = stream->first_dependency;
    stream->first_dependency = dependency->next;
    release(dependency->mark.stream);
    free(dependency);
}

void work_free(Work *work) {
    for (int i = 0; i < work->use_count; i++) {
        work->uses[i]->queued--;
        release(work->uses[i]);
    }
    free(work);
}

/* Asking may run another API's queue, which may come back for this stream's later work. */
static bool is_ready(Work *work) {
    if (work->asking) return false;
    work->asking = true;
    bool ready = work->ready(work);
    work->asking = false;
    return ready;
}

static bool run_first_work(Stream *stream) {
    Work *work = stream->first_work;
    bool intact = true;
    for (int i = 0; i < work->use_count; i++) intact &= work->uses[i]->alive;
    if (intact && work->ready && !is_ready(work)) return false;
    const char *caller = current_call;
    current_call = work->call;
    if (intact && work->run) work->run(work);
    current_call = caller;
    pop_work(stream);
    return true;
}

/* Other streams go first, so that they overtake whatever they forgot to wait for on this one. */
static bool advance(Mark mark) {
    if (mark_reached(mark)) return true;
    if (options.hang) return false;
    Stream *stream = mark.stream;
    uint64_t limit = mark.position;
    for (Dependency *dependency; (dependency = stream->first_dependency) && dependency->position <= limit;) {
        if (advance(dependency->mark)) pop_dependency(stream);
        else limit = dependency->position - 1;
    }
    while (stream->first_work && stream->first_work->position <= limit)
        if (!run_first_work(stream)) return false;
    if (stream->done < limit) stream->done = limit;
    return mark_reached(mark);
}

static uint64_t next_position(Stream *stream) {
    if (stream->issued - stream->done > QUEUE_DEPTH)
        advance((Mark){stream, stream->issued - QUEUE_DEPTH / 2});
    return ++stream->issued;
}

static void add_dependency(Stream *stream, Mark mark) {
    if (mark_reached(mark) || mark.stream == stream) return;
    Dependency *dependency = calloc(1, sizeof *dependency);
    mark_assign(&dependency->mark, mark);
    dependency->position = next_position(stream);
    *(stream->first_dependency ? &stream->last_dependency->next : &stream->first_dependency) = dependency;
    stream->last_dependency = dependency;
}

/* The legacy stream and the blocking streams of its context each wait for the other's earlier work. */
static void join_implicitly(Stream *stream) {
    Stream *legacy = legacy_streams[stream->object.device];
    if (stream->legacy) {
        EACH(Stream, other, STREAM) {
            if (!other->blocking || other->object.device != stream->object.device) continue;
            if (other->seen_by_legacy < other->issued) add_dependency(stream, (Mark){other, other->issued});
            other->seen_by_legacy = other->issued;
        }
    } else if (stream->blocking && legacy && stream->legacy_seen < legacy->issued) {
        add_dependency(stream, (Mark){legacy, stream->legacy_seen = legacy->issued});
    }
}

Stream *stream_create(int device, bool blocking) {
    Stream *stream = object_new(STREAM, sizeof *stream, device, "stream");
    stream->blocking = blocking;
    return stream;
}

static Stream *default_stream(Stream **slot, int device, bool legacy) {
    if (*slot && (*slot)->object.alive) return *slot;
    release(*slot);
    *slot = retain(stream_create(device, !legacy));
    (*slot)->legacy = legacy;
    (*slot)->object.label = NULL;
    return *slot;
}

Stream *stream_legacy(int device) { return default_stream(&legacy_streams[device], device, true); }

Stream *stream_per_thread(int device) {
    static __thread Stream *streams[DEVICE_COUNT];
    return default_stream(&streams[device], device, false);
}

/* A destroyed stream still owes its work, so it stays listed, without a handle, until that is done. */
void stream_destroy(Stream *stream) {
    stream->abandoned = true;
    stream->object.handle = NULL;
    stream->object.label = NULL;
    EACH(Stream, other, STREAM)
        if (other->abandoned && other->done == other->issued) object_kill(other);
}

void stream_depend(Stream *stream, Mark mark) {
    join_implicitly(stream);
    add_dependency(stream, mark);
}

Mark stream_end(Stream *stream) {
    if (stream->legacy) join_implicitly(stream);
    return (Mark){stream, stream->issued};
}

static uint64_t first_wanted(Stream *stream) {
    for (Work *work = stream->first_work; work && work->position <= stream->last_wantable; work = work->next)
        if (work->wanted && work->wanted(work)) return work->position;
    return 0;
}

/* True if nothing is left that another API could come to want. */
static bool advance_wanted(void) {
    bool finished = true;
    EACH(Stream, stream, STREAM) {
        for (uint64_t position; (position = first_wanted(stream)) && advance((Mark){stream, position});)
            continue;
        finished &= stream->done >= stream->last_wantable;
    }
    return finished;
}

static bool pump(void) {
    pumping = !advance_wanted();
    return !pumping;
}

void *work_new(size_t size, void (*run)(Work *)) {
    Work *work = calloc(1, size);
    if (!work) abort();
    work->run = run;
    work->call = current_call;
    return work;
}

void work_use(Work *work, void *object) {
    for (int i = 0; i < work->use_count; i++)
        if (work->uses[i] == object) return;
    if (!object) return;
    if (work->use_count == MAX_USES) abort();
    work->uses[work->use_count++] = retain(object);
    ((Object *)object)->queued++;
}

void work_submit(Work *work, Stream *stream) {
    if (capture_takes(work, stream)) return;
    join_implicitly(stream);
    work->position = next_position(stream);
    *(stream->first_work ? &stream->last_work->next : &stream->first_work) = work;
    stream->last_work = work;
    if (!work->wanted) return;
    stream->last_wantable = work->position;
    if (advance_wanted() || pumping) return;
    pumping = true;
    keep_calling(pump);
}

static void dispose_event(void *event) { release(((Event *)event)->mark.stream); }

Event *event_create(int device) {
    Event *event = object_new(EVENT, sizeof *event, device, "event");
    event->object.dispose = dispose_event;
    return event;
}

void event_record(Event *event, Stream *stream) {
    join_implicitly(stream);
    mark_assign(&event->mark, (Mark){stream, stream->issued});
}

Status drain(Mark mark) {
    if (advance(mark)) return OK;
    Status status = OK;
    int64_t deadline = milliseconds() + options.patience_ms;
    retain(mark.stream);
    while (!status && !advance(mark)) {
        if (milliseconds() < deadline) nap();
        else
            status =
                violation(TIMEOUT, "blocked on work that does not finish; a real driver would never return");
    }
    release(mark.stream);
    return status;
}

static Status take_fault(int device) {
    Status fault = faults[device];
    faults[device] = OK;
    return fault;
}

Status host_wait(Mark mark) {
    count_host_wait();
    if (!mark.stream) return OK;
    int device = mark.stream->object.device;
    TRY(drain(mark));
    return take_fault(device);
}

static Stream *busy_stream(int device) {
    EACH(Stream, stream, STREAM)
        if (stream->object.device == device && stream->done < stream->issued) return stream;
    return NULL;
}

Status host_wait_device(int device) {
    count_host_wait();
    for (Stream *stream; (stream = busy_stream(device));) TRY(drain((Mark){stream, stream->issued}));
    return take_fault(device);
}

Status host_poll(void *object, Mark mark) {
    static __thread struct {
        void *object;
        uint64_t call;
        long repeats;
    } last;
    if (!mark_reached(mark)) {
        bool repeated = last.object == object && last.call + 1 == calls_by_this_thread;
        last.object = object;
        last.call = calls_by_this_thread;
        last.repeats = repeated ? last.repeats + 1 : 0;
        if (last.repeats == 1) count_host_wait();
        if (!repeated || !advance(mark)) return NOT_READY;
    }
    return mark.stream ? take_fault(mark.stream->object.device) : OK;
}

void device_fault(int device, Status status) { faults[device] = status; }

void device_reset(int device) {
    EACH(Stream, stream, STREAM) {
        if (stream->object.device != device) continue;
        while (stream->first_dependency) pop_dependency(stream);
        while (stream->first_work) pop_work(stream);
        stream->done = stream->issued;
    }
    object_kill_all(device);
    release(legacy_streams[device]);
    legacy_streams[device] = NULL;
    faults[device] = OK;
}
