/* The types and codes are those of ArrayFire's af/defines.h, af/seq.h and af/index.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef long long dim_t;
typedef int af_err;

enum { CPU = 1, CUDA = 2, OPENCL = 4 };
enum { ERR_ARG = 202, ERR_SIZE = 203, ERR_DEVICE = 208, ERR_NOT_SUPPORTED = 301, ERR_BACKEND_MISMATCH = 503 };
enum { F32 = 0, TYPE_COUNT = 14 };

typedef struct {
    int backend, number;
    /* For the CPU all are null, and for CUDA the first. */
    void *cl_device, *context, *queue;
} Device;

/* One allocation, which arrays share until one of them is written. */
typedef struct Block {
    Device *device;
    void *pointer;
    size_t size;
    int users;
    bool locked;
    /* The source of its upload, which runs later. */
    void *values;
    struct Block *next_queued;
} Block;

typedef struct {
    unsigned magic;
    Device *device;
    int type;
    dim_t dims[4], strides[4], offset;
    bool view;
    /* An array has no block until it is evaluated. */
    void *lazy;
    Block *block;
} Array;

#define TRY(call)                   \
    do {                            \
        af_err error_ = (call);     \
        if (error_) return error_;  \
    } while (0)

af_err fail(af_err code, const char *message);
_Noreturn void misuse(const char *message);
Device *active_device(void);
af_err check_array(const Array *array);

void open_device(Device *device);
void keep_opencl_objects(Device *device);
int native_number(int cuda_device);
void finish(Device *device);
/* Takes `values`, and queues their upload. */
Block *new_block(Device *device, void *values, size_t size);
void drop_block(Block *block);
void download(Block *block, void *values);

size_t size_of(int type);
dim_t elements(const Array *array);
/* Takes `values`, which are dense and column-major. */
Array *new_array(int type, unsigned axes, const dim_t *dims, void *values);
/* Dense, column-major, and the caller's to free. */
void *values_of(const Array *array);
af_err af_eval(Array *array);
af_err af_retain_array(Array **result, const Array *array);
