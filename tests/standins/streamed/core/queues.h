/* Streams that run their work as late as the contract allows. */
#pragma once

#include "objects.h"

enum { MAX_USES = 30 };

typedef struct Stream Stream;
typedef struct Dependency Dependency;

/* The first member of every piece of work. */
typedef struct Work Work;
struct Work {
    void (*run)(Work *self);
    bool (*ready)(Work *self);  /* Optional: holds up the stream while it is false. */
    bool (*wanted)(Work *self); /* Optional: once it is true, the work runs with no wait by the host. */
    bool asking;                /* Whether `ready` is running. */
    Object *uses[MAX_USES];
    int use_count;
    const char *call;
    uint64_t position;
    Work *next;
};

struct Stream {
    Object object;
    bool legacy, blocking, abandoned;
    uint64_t issued, done, last_wantable;
    uint64_t legacy_seen, seen_by_legacy;
    Work *first_work, *last_work;
    Dependency *first_dependency, *last_dependency;
};

/* Everything issued to a stream up to some point. Zeroed, it stands for no work. */
typedef struct {
    Stream *stream;
    uint64_t position;
} Mark;

typedef struct {
    Object object;
    Mark mark;
} Event;

Stream *stream_create(int device, bool blocking);
Stream *stream_legacy(int device);
Stream *stream_per_thread(int device);
void stream_destroy(Stream *stream);
void stream_depend(Stream *stream, Mark mark);
Mark stream_end(Stream *stream);

void *work_new(size_t size, void (*run)(Work *));
void work_use(Work *work, void *object);
void work_submit(Work *work, Stream *stream);
void work_free(Work *work);

Event *event_create(int device);
void event_record(Event *event, Stream *stream);

bool mark_reached(Mark mark);
void mark_assign(Mark *held, Mark mark);

/* Runs work for the sake of another queue. */
Status drain(Mark mark);

/* These run work for the host, and report a kernel's fault. */
Status host_wait(Mark mark);
Status host_wait_device(int device);
Status host_poll(void *object, Mark mark);

void device_fault(int device, Status status);
void device_reset(int device);
