/* The one GPU that the stand-ins of every API share. See ../README.md. */
#ifndef GPU_H
#define GPU_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "payloads.h"

#define COUNTED count_call(__func__)
#define NEW(type, ...) ((type *)memcpy(malloc(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type)))
/* Records a broken contract, and leaves the function with `result`. */
#define REQUIRE(condition, result) \
    do { if (!(condition)) { violation(__func__, #condition); return result; } } while (0)

/* A copy of `rows` rows, a wait or a signal. Nothing runs until something waits for it. */
typedef struct Job {
    enum { COPY, WAIT, SIGNAL } type;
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

extern int live_objects, removed;

void count_call(const char *name);
void violation(const char *function, const char *condition);

Payload *new_payload(uint64_t size, bool shared);
Payload *new_semaphore(bool binary, uint64_t value);
HANDLE export_payload(Payload *payload, PayloadKind kind);

Queue *new_queue(void);
void enqueue(Queue *queue, Job job);
/* A signal on a queue that has finished its earlier work. Values only rise. */
bool signal_now(Payload *semaphore, uint64_t value);
/* The value that a binary semaphore's next signal or wait stands for. They must alternate. */
uint64_t binary_turn(Payload *semaphore, bool signal);

#endif
