/* A loader layer that adds one platform with one device. Only those two handles are invented: every
 * other object is PoCL's own, with a record here if it belongs to a stand-in context. */
#ifndef STANDIN_OPENCL_H
#define STANDIN_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* ---- layer.c ---- */

extern cl_icd_dispatch next, hooks;

/* The function that replaces clFoo is named hook_clFoo, and each file lists its own. */
#define CALL (__func__ + sizeof "hook_" - 1)
#define HOOKS __attribute__((constructor)) static void install(void)
#define HOOK(name) (hooks.name = hook_##name, declare_call(#name, NULL))
#define EXTENSION(name) declare_call(#name, (void *)hook_##name)

/* One recursive lock guards all records. It is never held while waiting for PoCL. */
int lock(void);
void unlock(int *unused);
#define LOCKED __attribute__((cleanup(unlock), unused)) int locked = lock()

#define QUERY size_t capacity, void *value, size_t *size
#define QUERY_ARGS capacity, value, size
#define ANSWER(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), QUERY_ARGS)
cl_int answer(const void *data, size_t length, QUERY);
void *duplicate(const void *data, size_t length);
double seconds(void);
void spawn(void *(*body)(void *), void *argument);

/* ---- control.c ---- */

typedef struct {
    bool hidden, gl_sharing, gl_event, bgra, foreign_gl, opaque_fd, dma_buf, semaphores, half_size, moves_buffers;
    enum { PLAIN, RUSTICL, RUSTICL_ON_ZINK, INTEL, EARLY_INTEL, ROCM } runtime;
    bool own_uuid[2];
    uint8_t uuid[2][CL_UUID_SIZE_KHR];
} option_set;
enum { DEVICE_UUID, DRIVER_UUID };
extern option_set options;

void declare_call(const char *name, void *extension);
void *extension_function(const char *name);
void violation(const char *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Counts a call, and gives the result planted for it or else 0. */
cl_int enter(const char *call);
/* The same, for a function of an extension that may not be advertised. */
cl_int enter_extension(const char *call, bool advertised);
/* How a creating function fails, given an error or what `enter` returned. */
void *refuse(cl_int code, cl_int *error);

#define TRY(expression) do { cl_int code_ = (expression); if (code_) return code_; } while (0)
#define TRY_CREATE(expression) do { cl_int code_ = (expression); if (code_) return refuse(code_, error); } while (0)

/* ---- platform.c ---- */

extern const cl_platform_id standin_platform;
extern const cl_device_id standin_device;
cl_device_id pocl_device(void);

/* ---- objects.c ---- */

typedef enum { CONTEXT, QUEUE, MEMORY, KERNEL, EVENT, SEMAPHORE } kind;

typedef struct object {
    kind kind;
    void *handle;
    struct context *context;
    uint64_t serial;
    unsigned references; /* The application's. */
    unsigned holds;      /* The stand-in's own. */
    bool listed;
    void (*released)(struct object *, const char *call); /* The last reference went. */
    void (*dispose)(struct object *);                    /* And so did the last hold. */
    struct object *chain;
} object;

typedef struct {
    void *display, *context;
    bool glx;
} gl_identity;

typedef struct context {
    object base;
    cl_context_properties *properties;
    size_t properties_size;
    gl_identity gl;
    struct gl_thread *gl_thread;
} context;

/* Commands are numbered from 1 in each queue. */
typedef struct queue {
    object base;
    uint64_t enqueued, flushed, waited;
    uint64_t dependent; /* The last command that waits for something outside the queue. */
} queue;

typedef struct {
    queue *queue;
    uint64_t index;
} point;

typedef struct {
    object base;
    point point;
    cl_command_type type; /* 0 if PoCL's answer is right. */
} event;

typedef struct mapping {
    void *pointer;
    size_t offset, size;
    bool writes;
    uint64_t effect;
    struct mapping *chain;
} mapping;

typedef struct memory {
    object base;
    struct memory *parent;
    size_t size;
    char *host; /* The CL_MEM_USE_HOST_PTR pointer, of which PoCL has only a copy. */
    mapping *mappings;
    size_t region[3];       /* Of a shared image; zero otherwise. */
    cl_image_format format; /* Set if PoCL lacks it, and holds another with pixels of the same size. */

    const struct owner *owner; /* NULL unless the bytes belong to another API. */
    void *foreign;             /* The owner's description of them. */
    void *seen;                /* What they were when last acquired. */
    bool acquired;
    bool half_size; /* It claims half the owner's bytes, or half its width. */
} memory;

void *track(kind kind, void *handle, context *context, size_t size);
void *find(kind kind, const void *handle);
/* PoCL reuses addresses, so each new handle that is not tracked passes through here. */
void *forget(kind kind, void *handle);
void hold(void *record);
void drop(void *record);
void unreference(object *record, const char *call);

/* ---- runtimes.c ---- */

typedef struct {
    const char *option, *platform, *device;
    const char *driver_version; /* NULL for PoCL's. */
    cl_uint vendor_id;
} runtime;
extern const runtime runtimes[];

bool set_runtime(const char *name);
cl_int find_gl(const char *call, const gl_identity *gl);

/* ---- ordering.c ---- */

#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *done
#define WAITS_ARGS wait_count, waits, done

typedef struct {
    const char *call;
    cl_command_queue handle;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *done;
    bool blocking;
    point point; /* Its queue is NULL on a real PoCL queue. */
} command;

typedef enum { OTHER = 1, ACQUIRE = 2, USE = 4, RELEASE = 8, MAP = 16 } role;

/* What a command does to the outside world. It is applied only once the host knows, by having waited,
 * that the command is complete; until then it also stands for the command in checks of order. */
typedef struct effect {
    uint64_t serial;
    role role;
    memory *memory;
    void (*apply)(struct effect *);
    void *bytes; /* Freed afterwards. */
    void *target;
    uint64_t amount;
    point *witnesses; /* For each queue, the first command that cannot complete before this one. */
    size_t witness_count;
    struct effect *chain;
} effect;

extern effect *effects; /* Oldest first. */

cl_int command_begin(command *command);
cl_int command_end(command *command, cl_int result);
/* A command that PoCL lacks is a marker for its wait list, its steps, and a marker for its event. */
cl_int composite_begin(command *command);
cl_int composite_end(command *command, cl_command_type type);
effect *effect_add(const command *command, role role, memory *memory);
void follow(const command *command, point earlier);
/* Whether the command could run before an unwaited one that has one of `roles` for `memory`. */
bool overtakes(const command *command, const memory *memory, unsigned roles);
/* Runs `body` on a thread of its own when the queue gets here; the queue goes on when it returns. */
void run_in_queue(const command *command, void (*body)(point, void *), void *argument);
void reached(point point);
/* Call without the lock. */
cl_int wait_for_point(point point, cl_event marker);
void flush(queue *queue);

/* ---- memory.c ---- */

memory *track_memory(cl_mem handle, context *context, memory *parent);
cl_int check_use(const command *command, cl_mem handle);

/* ---- handover.c ---- */

/* Functions that return text give NULL, or else what is wrong. */
typedef struct owner {
    const char *name; /* In live(). */
    cl_int not_mine;
    const char *(*fetch)(memory *, void *bytes);
    const char *(*store)(memory *, const void *bytes);
    void (*released)(memory *, const char *call);
    void (*dispose)(memory *);
} owner;

cl_int check_handover(const command *command, const owner *owner, cl_uint count, const cl_mem *handles);
bool release_pending(const owner *owner, const memory *memory);
/* Takes the owner's bytes as they are now, or if `late`, when the queue gets there. */
bool acquire(const command *command, memory *memory, bool late);
void release(const command *command, memory *memory);
bool owner_changed(memory *memory, const char *call);

/* ---- gl_sharing.c, external_memory.c ---- */

cl_int parse_context_properties(const char *call, const cl_context_properties *properties, gl_identity *gl);
cl_int gl_attach(context *context);
void gl_detach(context *context);

cl_mem import_buffer(const char *call, context *context, const cl_mem_properties *properties, cl_mem_flags flags,
                     size_t size, void *host, cl_int *error);
void get_uuid(int which, uint8_t uuid[CL_UUID_SIZE_KHR]);

/* ---- descriptors.c ---- */

typedef struct {
    int fd;
    uint64_t inode; /* 0 if nothing is owned. */
} descriptor;

bool descriptor_usable(const char *call, int fd);
descriptor descriptor_take(int fd);
void descriptor_close(descriptor *descriptor, const char *call);

/* From the final specification; Debian 12's headers are provisional. */
enum { MEM_DEVICE_HANDLE_LIST = 0x2051, ASSUME_LINEAR_IMAGES = 0x2052 };
enum { SEMAPHORE_DEVICE_HANDLE_LIST = 0x2053, SEMAPHORE_EXPORTABLE = 0x2054 };

#endif
