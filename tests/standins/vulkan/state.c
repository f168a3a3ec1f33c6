/* Process-wide state: options, counts, logs and tracked objects, and the harness's way in. */
#include "standin.h"

#include <stdarg.h>

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
#define LOCK() pthread_mutex_lock(&mutex)
#define UNLOCK() pthread_mutex_unlock(&mutex)

/* ---- Options ---- */

static Options options;

Options current_options(void) {
    LOCK();
    Options copy = options;
    UNLOCK();
    copy.additions |= copy.binary_only | copy.dedicated_only | copy.discrete | copy.other_gpu | copy.portability;
    return copy;
}

EXPORT bool standin_set(const char *name, int value) {
#define OPTION(field) !strcmp(name, #field) ? &options.field:
    int *option = OPTION(additions) OPTION(binary_only) OPTION(dedicated_only) OPTION(discrete) OPTION(other_gpu)
        OPTION(portability) OPTION(delay_ms) OPTION(gl_semaphores) OPTION(report_at_exit) NULL;
#undef OPTION
    LOCK();
    if (option) *option = value;
    UNLOCK();
    return option;
}

__attribute__((constructor)) static void read_environment(void) {
    const char *text = getenv("STANDIN_VULKAN_OPTIONS");
    char name[32];
    for (int value, used; text && sscanf(text, " %31[a-z_]=%d%n", name, &value, &used) == 2; text += used)
        if (!standin_set(name, value)) violation("there is no option %s", name);
}

/* ---- Counts and injected failures ---- */

#define X(name) #name,
static const char *const call_names[] = {CALLS(X)};
#undef X
static uint64_t counts[CALL_COUNT];
static struct {
    int code, after, times;
} failures[CALL_COUNT];

VkResult enter(Call call) {
    VkResult result = VK_SUCCESS;
    LOCK();
    counts[call]++;
    if (failures[call].after > 0) {
        failures[call].after--;
    } else if (failures[call].times > 0) {
        failures[call].times--;
        result = failures[call].code;
    }
    UNLOCK();
    return result;
}

EXPORT const char *standin_call_name(int call) { return call < CALL_COUNT ? call_names[call] : NULL; }

EXPORT uint64_t standin_call_count(int call) { return __atomic_load_n(&counts[call], __ATOMIC_RELAXED); }

EXPORT void standin_fail(int call, int code, int after, int times) {
    LOCK();
    failures[call].code = code;
    failures[call].after = after;
    failures[call].times = times;
    UNLOCK();
}

EXPORT void standin_reset_counts(void) {
    LOCK();
    memset(counts, 0, sizeof counts);
    UNLOCK();
}

EXPORT void standin_reset_behaviour(void) {
    LOCK();
    memset(&options, 0, sizeof options);
    memset(failures, 0, sizeof failures);
    UNLOCK();
}

/* ---- Logs ---- */

typedef struct Entry {
    struct Entry *next;
    char text[];
} Entry;

enum { VIOLATIONS, VALIDATION };
static Entry *oldest[2], *newest[2];

/* Also printed at once, since the misuse may be about to crash the driver. */
static void append(int log, const char *text) {
    fprintf(stderr, "%s: %s\n", log == VIOLATIONS ? "Vulkan stand-in violation" : "Vulkan validation", text);
    Entry *entry = calloc(1, sizeof *entry + strlen(text) + 1);
    strcpy(entry->text, text);
    LOCK();
    *(oldest[log] ? &newest[log]->next : &oldest[log]) = entry;
    newest[log] = entry;
    UNLOCK();
}

void violation(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    append(VIOLATIONS, text);
}

void validation_message(const char *name, const char *text) {
    char line[4096];
    snprintf(line, sizeof line, "[%s] %s", name ? name : "", text);
    append(VALIDATION, line);
}

EXPORT bool standin_take(int log, char *text, size_t capacity) {
    LOCK();
    Entry *entry = oldest[log];
    if (entry) oldest[log] = entry->next;
    UNLOCK();
    if (!entry) return false;
    snprintf(text, capacity, "%s", entry->text);
    free(entry);
    return true;
}

/* ---- Objects ---- */

static Object *buckets[1021];

static Object **slot_of(Kind kind, uint64_t id) {
    Object **slot = &buckets[id % LENGTH(buckets)];
    while (*slot && ((*slot)->kind != kind || (*slot)->id != id)) slot = &(*slot)->next;
    return slot;
}

void *track(Kind kind, uint64_t id, const void *parent, size_t size) {
    Object *object = calloc(1, size);
    LOCK();
    Object **bucket = &buckets[id % LENGTH(buckets)];
    *object = (Object){.next = *bucket, .kind = kind, .id = id, .parent = parent};
    *bucket = object;
    UNLOCK();
    return object;
}

void *lookup(Kind kind, uint64_t id) {
    LOCK();
    Object *object = *slot_of(kind, id);
    UNLOCK();
    return object;
}

static void discard(Object **slot) {
    Object *object = *slot;
    *slot = object->next;
    if (object->release) object->release(object);
    free(object);
}

/* Call this before the driver frees the handle, which another thread may be given straight away. */
void forget(Kind kind, uint64_t id) {
    LOCK();
    Object **slot = slot_of(kind, id);
    if (*slot) discard(slot);
    UNLOCK();
}

void forget_children(const void *parent) {
    LOCK();
    for (size_t i = 0; parent && i < LENGTH(buckets); i++) {
        for (Object **slot = &buckets[i]; *slot;) {
            if ((*slot)->parent != parent) {
                slot = &(*slot)->next;
                continue;
            }
            Object *child = *slot;
            if (child->kind == COMMAND_POOL) forget_children(child);
            discard(slot_of(child->kind, child->id));
            slot = &buckets[i];
        }
    }
    UNLOCK();
}

EXPORT int standin_live(int kind) {
    int count = 0;
    LOCK();
    for (size_t i = 0; i < LENGTH(buckets); i++)
        for (Object *object = buckets[i]; object; object = object->next) count += object->kind == (Kind)kind;
    UNLOCK();
    return count;
}

__attribute__((destructor)) static void report_at_exit(void) {
    if (options.report_at_exit) printf("left: %d instances, %d devices\n", standin_live(INSTANCE), standin_live(DEVICE));
}

void *find_in_chain(const void *chain, VkStructureType type) {
    const VkBaseInStructure *link = chain;
    while (link && link->sType != type) link = link->pNext;
    return (void *)link;
}

/* ---- Descriptor ownership ----
 *
 * An imported descriptor keeps its number but comes to name a marker file. That exposes a caller who
 * closes it or imports it again, which closing it at once would not.
 */

static const char MARKER[] = "consumed by a stand-in";

bool is_callers(const char *call, int fd) {
    char text[sizeof MARKER];
    if (fcntl(fd, F_GETFD) < 0) {
        violation("%s: descriptor %d is not open", call, fd);
        return false;
    }
    if (pread(fd, text, sizeof text, 0) == (ssize_t)sizeof text && !memcmp(text, MARKER, sizeof text)) {
        violation("%s: descriptor %d already belongs to the driver", call, fd);
        return false;
    }
    return true;
}

Consumed consume(int fd) {
    struct stat status;
    int marker = memfd_create(MARKER, MFD_CLOEXEC);
    bool held = marker >= 0 && write(marker, MARKER, sizeof MARKER) > 0 && fstat(marker, &status) == 0 &&
                dup3(marker, fd, O_CLOEXEC) == fd;
    if (marker >= 0) close(marker);
    if (!held) close(fd);
    return (Consumed){held, fd, held ? status.st_ino : 0};
}

void close_consumed(Consumed *consumed) {
    struct stat status;
    if (!consumed->held) return;
    consumed->held = false;
    if (fstat(consumed->fd, &status) == 0 && status.st_ino == consumed->marker)
        close(consumed->fd);
    else
        violation("descriptor %d was closed by the caller after a successful import gave it to the driver",
                  consumed->fd);
}
