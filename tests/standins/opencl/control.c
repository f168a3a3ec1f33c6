/* What the harness sees and sets: options, violations, call counts and planted failures. */
#include "standin.h"

#include <stdarg.h>

#define NULL_HANDLE 1 /* Not an error code: those are negative. */

option_set options;

static struct call {
    const char *name;
    void *extension;
    unsigned long count;
    cl_int planted;
    long after, times;
} calls[128];
static size_t call_count;

static char *violations;
static bool collecting;

void declare_call(const char *name, void *extension) {
    if (call_count == COUNT(calls)) abort();
    calls[call_count++] = (struct call){name, extension};
}

static struct call *find_call(const char *name) {
    for (size_t i = 0; i < call_count; i++)
        if (!strcmp(calls[i].name, name)) return &calls[i];
    return NULL;
}

void *extension_function(const char *name) {
    struct call *call = name ? find_call(name) : NULL;
    return call ? call->extension : NULL;
}

void violation(const char *call, const char *format, ...) {
    LOCKED;
    char text[400], *longer;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!collecting || getenv("STANDIN_OPENCL")) fprintf(stderr, "OpenCL stand-in violation: %s: %s\n", call, text);
    if (asprintf(&longer, "%s%s: %s\n", violations ? violations : "", call, text) < 0) abort();
    free(violations);
    violations = longer;
}

cl_int enter(const char *name) {
    LOCKED;
    struct call *call = find_call(name);
    call->count++;
    if (call->times == 0 || call->after-- > 0) return CL_SUCCESS;
    if (call->times > 0) call->times--;
    return call->planted;
}

cl_int enter_extension(const char *call, bool advertised) {
    TRY(enter(call));
    if (advertised) return CL_SUCCESS;
    violation(call, "its extension is not advertised");
    return CL_INVALID_OPERATION;
}

void *refuse(cl_int code, cl_int *error) {
    if (error) *error = code == NULL_HANDLE ? CL_SUCCESS : code;
    return NULL;
}

static bool set_uuid(int which, const char *hex) {
    size_t length = strlen(hex);
    if (length && (length != 2 * CL_UUID_SIZE_KHR || strspn(hex, "0123456789abcdef") != length)) return false;
    options.own_uuid[which] = length;
    for (size_t i = 0; i < length / 2; i++) sscanf(hex + 2 * i, "%2hhx", &options.uuid[which][i]);
    return true;
}

static bool set_external(const char *value) {
    static const char *const values[] = {"off", "opaque-fd", "dma-buf", "both"};
    for (unsigned i = 0; i < COUNT(values); i++) {
        if (strcmp(value, values[i])) continue;
        options.opaque_fd = i & 1;
        options.dma_buf = i & 2;
        return true;
    }
    return false;
}

EXPORT bool standin_set(const char *name, const char *value) {
    LOCKED;
    static const struct {
        const char *name;
        bool *flag;
    } flags[] = {
        {"hidden", &options.hidden}, {"gl_sharing", &options.gl_sharing}, {"gl_event", &options.gl_event},
        {"bgra", &options.bgra},     {"foreign_gl", &options.foreign_gl}, {"semaphores", &options.semaphores},
        {"half_size", &options.half_size}, {"moves_buffers", &options.moves_buffers},
    };
    if (!strcmp(name, "external")) return set_external(value);
    if (!strcmp(name, "runtime")) return set_runtime(value);
    if (!strcmp(name, "device_uuid")) return set_uuid(DEVICE_UUID, value);
    if (!strcmp(name, "driver_uuid")) return set_uuid(DRIVER_UUID, value);
    if (strcmp(value, "on") && strcmp(value, "off")) return false;
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (strcmp(name, flags[i].name)) continue;
        *flags[i].flag = !strcmp(value, "on");
        return true;
    }
    return false;
}

__attribute__((constructor)) static void reset_options(void) {
    options = (option_set){.gl_sharing = true};
    const char *setting = getenv("STANDIN_OPENCL");
    char *text = strdup(setting ? setting : ""), *rest = text;
    for (char *item; (item = strsep(&rest, ","));) {
        char *name = strsep(&item, "=");
        if (*name && !standin_set(name, item ? item : "on")) violation("STANDIN_OPENCL", "cannot set %s", name);
    }
    free(text);
}

/* A negative `times` has no end. */
EXPORT bool standin_fail(const char *name, cl_int code, long after, long times) {
    LOCKED;
    struct call *call = find_call(name);
    if (!call) return false;
    call->planted = code ? code : NULL_HANDLE;
    call->after = after;
    call->times = times;
    return true;
}

EXPORT void standin_collect(void) { collecting = true; }

/* Here and below: lines of text, for the caller to free. */
EXPORT char *standin_violations(void) {
    LOCKED;
    char *text = violations ? violations : strdup("");
    violations = NULL;
    return text;
}

EXPORT char *standin_calls(void) {
    LOCKED;
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    for (size_t i = 0; i < call_count; i++)
        if (calls[i].count) fprintf(stream, "%s %lu\n", calls[i].name, calls[i].count);
    fclose(stream);
    return text;
}

EXPORT void standin_reset_counts(void) {
    LOCKED;
    for (size_t i = 0; i < call_count; i++) calls[i].count = 0;
}

EXPORT void standin_reset(void) {
    LOCKED;
    free(standin_violations());
    standin_reset_counts();
    for (size_t i = 0; i < call_count; i++) calls[i].times = 0;
    reset_options();
}
