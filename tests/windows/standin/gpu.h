/* The one GPU that the Direct3D 12, CUDA, HIP, Vulkan and OpenGL stand-ins share. See ../README.md. */
#ifndef GPU_H
#define GPU_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define COUNTED count_call(__func__)
#define NEW(type, ...) ((type *)memcpy(malloc(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type)))
/* Records a broken contract, and leaves the function with `result`. */
#define REQUIRE(condition, result) \
    do { if (!(condition)) { violation(__func__, #condition); return result; } } while (0)

#define IS_BINARY(kind) ((kind) == BINARY || (kind) == BINARY_KMT)

typedef enum { OPAQUE_NT = 1, OPAQUE_KMT, HEAP, RESOURCE, BINARY, BINARY_KMT, TIMELINE, FENCE } Kind;

/* Memory, or a semaphore. Texels are packed. */
typedef struct {
    char *bytes;
    uint64_t size, value, turns;
    bool dedicated, shared;
    unsigned width, height; /* Those of a committed texture. */
    bool render_target, has_texture;
    unsigned texture_flags; /* Those of the texture that is placed in a heap. */
} Payload;

/* A copy of `rows` rows, a fill, the one kernel, a wait or a signal. Nothing runs until something waits for it. */
typedef struct Job {
    enum { COPY, FILL, SQUARES, WAIT, SIGNAL } type;
    char *target;
    const char *source;
    size_t size, rows, target_pitch, source_pitch;
    Payload *semaphore;
    uint64_t value;
    int *pending; /* Decremented once it has run. */
    struct Job *next;
} Job;

typedef struct Queue {
    Job *first, *last;
    bool running;
    struct Queue *next;
} Queue;

extern const char gpu_luid[8], gpu_uuid[16];
extern int live_objects, removed;

void count_call(const char *name);
void violation(const char *function, const char *condition);

Payload *new_payload(uint64_t size);
HANDLE export_payload(Payload *payload, Kind kind);
/* Null unless the handle is open and of that kind. The handle stays the caller's. */
Payload *open_payload(HANDLE handle, Kind kind);

Queue *new_queue(void);
void enqueue(Queue *queue, Job job);
/* Each runs no more than it must, and says whether it got there. */
bool drain(Queue *queue);
bool reach(Payload *semaphore, uint64_t value);
/* A signal on a queue that has finished its earlier work. Values only rise. */
bool signal_now(Payload *semaphore, uint64_t value);
/* The value that a binary semaphore's next signal or wait stands for. They must alternate. */
uint64_t binary_turn(Payload *semaphore, bool signal);

#endif
