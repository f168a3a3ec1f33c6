/* What the harness steers and observes: call counts, injected faults, options and violations. */
#pragma once

#include "system.h"

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* CUDA and HIP give these the same numbers. */
typedef int Status;
enum {
    OK = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    ALREADY_MAPPED = 208,
    NO_BINARY_FOR_GPU = 209,
    NOT_MAPPED = 211,
    NOT_MAPPED_AS_ARRAY = 212,
    NOT_MAPPED_AS_POINTER = 213,
    INVALID_GRAPHICS_CONTEXT = 219,
    OPERATING_SYSTEM = 304,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    TIMEOUT = 702,
    HOST_ALREADY_REGISTERED = 712,
    HOST_NOT_REGISTERED = 713,
    MISALIGNED_ADDRESS = 716,
    NOT_SUPPORTED = 801,
    UNKNOWN = 999,
};

typedef struct {
    int no_device, gl_error, integrated, hang, lazy_signals, capability, patience_ms, version;
    int short_mappings, narrow_arrays, half_elements, half_channels;
    bool has_uuid;
    unsigned char uuid[16];
} Options;

typedef struct {
    char name[64];
    long count, fail_after, fail_times;
    Status fail_with;
    bool null_handle;
} Call;

extern Options options;
void count_host_wait(void);
extern __thread const char *current_call; /* What violations are blamed on. */
extern __thread uint64_t calls_by_this_thread;

void unlock_at_exit(int *unused);
#define LOCKED __attribute__((cleanup(unlock_at_exit))) int locked_ = (lock(), 0)

/* Counts a call to `symbol`, and returns the failure injected for it, if any. */
Status call_begin(Call **cached, const char *symbol);

/* Records misuse and returns `status`. */
Status violation(Status status, const char *format, ...) __attribute__((format(gnu_printf, 2, 3)));

#define TRY(expression)                   \
    do {                                  \
        Status status_ = (expression);    \
        if (status_) return (int)status_; \
    } while (0)

#define REQUIRE(condition, status, ...)                               \
    do {                                                              \
        if (!(condition)) return (int)violation(status, __VA_ARGS__); \
    } while (0)

#define NOT_NULL(pointer) REQUIRE(pointer, INVALID_VALUE, #pointer " is null")
#define ONLY_FLAGS(flags, known)                                                         \
    REQUIRE(!((flags) & ~(unsigned long long)(known)), INVALID_VALUE, "bad flags %#llx", \
            (unsigned long long)(flags))

/* Opens every entry point. */
#define ENTER           \
    LOCKED;             \
    static Call *call_; \
    TRY(call_begin(&call_, __func__))

/* Follows ENTER where `out` receives a new handle. */
#define CREATES(out)                                               \
    do {                                                           \
        REQUIRE(out, INVALID_VALUE, "the result pointer is null"); \
        if (call_->null_handle) return *(out) = 0, 0;              \
    } while (0)
