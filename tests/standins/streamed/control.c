#include "control.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Options options;
static long host_waits;
static __thread long host_waits_here;
__thread const char *current_call;
__thread uint64_t calls_by_this_thread;

static Call calls[256];
static size_t call_count;
static char violations[1 << 16];
static bool echo;

void unlock_at_exit(int *unused) { unlock(); }

static Call *call_named(const char *symbol) {
    char name[sizeof calls->name];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, "_"), symbol);
    for (size_t i = 0; i < call_count; i++)
        if (!strcmp(calls[i].name, name)) return &calls[i];
    if (call_count == COUNT(calls)) abort();
    strcpy(calls[call_count].name, name);
    return &calls[call_count++];
}

Status call_begin(Call **cached, const char *symbol) {
    Call *call = *cached ? *cached : (*cached = call_named(symbol));
    current_call = call->name;
    calls_by_this_thread++;
    call->count++;
    if (!call->fail_times) return OK;
    if (call->fail_after) {
        call->fail_after--;
        return OK;
    }
    if (call->fail_times > 0) call->fail_times--;
    return call->fail_with;
}

Status violation(Status status, const char *format, ...) {
    char message[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (echo) fprintf(stderr, "stand-in violation: %s: %s\n", current_call, message);
    size_t used = strlen(violations);
    if (used + 2 * sizeof message < sizeof violations)
        snprintf(violations + used, sizeof violations - used, "%s: %s\n", current_call, message);
    return status;
}

static bool set_uuid(const char *digits) {
    if (strlen(digits) != 32) return false;
    for (int i = 0; i < 16; i++)
        if (sscanf(digits + 2 * i, "%2hhx", &options.uuid[i]) != 1) return false;
    return options.has_uuid = true;
}

static bool set_failure(const char *value) {
    char name[sizeof calls->name];
    long after = 0, times = 1;
    int code;
    if (sscanf(value, "%63[^:]:%d:%ld:%ld", name, &code, &after, &times) < 2) return false;
    Call *call = call_named(name);
    call->fail_with = code;
    call->fail_after = after;
    call->fail_times = times;
    return true;
}

static bool set(const char *setting) {
    const struct {
        const char *name;
        int *value;
    } numbers[] = {
        {"no_device", &options.no_device},       {"gl_error", &options.gl_error},
        {"integrated", &options.integrated},     {"hang", &options.hang},
        {"capability", &options.capability},     {"patience_ms", &options.patience_ms},
        {"lazy_signals", &options.lazy_signals}, {"version", &options.version},
        {"short_mappings", &options.short_mappings}, {"narrow_arrays", &options.narrow_arrays},
        {"half_elements", &options.half_elements},   {"half_channels", &options.half_channels},
    };
    char name[32], value[128];
    if (sscanf(setting, "%31[^=]=%127s", name, value) != 2) return false;
    if (!strcmp(name, "uuid")) return set_uuid(value);
    if (!strcmp(name, "fail")) return set_failure(value);
    if (!strcmp(name, "null_handle")) return call_named(value)->null_handle = true;
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (!strcmp(name, numbers[i].name)) return sscanf(value, "%d", numbers[i].value) == 1;
    return false;
}

EXPORT bool standin_set(const char *setting) {
    LOCKED;
    return set(setting);
}

EXPORT void standin_reset(void) {
    LOCKED;
    options = (Options){.capability = 86, .patience_ms = 30000};
    for (size_t i = 0; i < call_count; i++) {
        calls[i].fail_times = 0;
        calls[i].null_handle = false;
    }
}

EXPORT void standin_reset_counts(void) {
    LOCKED;
    host_waits = host_waits_here = 0;
    for (size_t i = 0; i < call_count; i++) calls[i].count = 0;
}

void count_host_wait(void) { host_waits++, host_waits_here++; }

EXPORT long standin_host_waits_here(void) { return host_waits_here; }

EXPORT long standin_host_waits(void) {
    LOCKED;
    return host_waits;
}

EXPORT void standin_calls(char *text, size_t size) {
    LOCKED;
    size_t used = 0;
    for (size_t i = 0; i < call_count && used < size; i++)
        if (calls[i].count)
            used += snprintf(text + used, size - used, "%s %ld\n", calls[i].name, calls[i].count);
}

EXPORT void standin_violations(char *text, size_t size) {
    LOCKED;
    snprintf(text, size, "%s", violations);
    violations[0] = 0;
}

__attribute__((constructor)) static void read_environment(void) {
    standin_reset();
    const char *variable = getenv(OPTIONS_VARIABLE);
    if (!variable) return;
    echo = true;
    char *settings = strdup(variable), *rest;
    for (char *setting = strtok_r(settings, ",", &rest); setting; setting = strtok_r(NULL, ",", &rest)) {
        if (set(setting)) continue;
        fprintf(stderr, "%s: bad setting '%s'\n", OPTIONS_VARIABLE, setting);
        abort();
    }
    free(settings);
}
