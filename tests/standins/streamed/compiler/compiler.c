#include "compiler.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../launch.h"

/* What the prelude turns __global__ into. */
static const char kernel_marker[] = "__attribute__((visibility(\"default\"), noinline))";

static const char *const common_flags[] = {
    "g++",
    "-std=c++17",
    "-nostdinc",
    "-O2",
    "-fPIC",
    "-pipe",
    "-w",
    "-fno-exceptions",
    "-fno-rtti",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fno-stack-protector",
    "-fno-threadsafe-statics",
    "-fvisibility=hidden",
    "-fno-semantic-interposition",
    "-fsanitize=kernel-address,alignment",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
    NULL,
};

char *format(const char *pattern, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, pattern);
    if (vasprintf(&text, pattern, arguments) < 0) abort();
    va_end(arguments);
    return text;
}

static void free_text(char **text) { free(*text); }
#define TEXT __attribute__((cleanup(free_text))) char *

static uint64_t hash(uint64_t state, const char *text) {
    do state = (state ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
    return state;
}

static char *read_file(const char *path) {
    char *text = NULL;
    size_t size = 0;
    FILE *file = fopen(path, "re");
    bool filled = file && getdelim(&text, &size, 0, file) >= 0;
    if (file) fclose(file);
    if (filled) return text;
    free(text);
    return strdup("");
}

static bool run_compiler(const char *const *flags, const char *const *step, const char *log) {
    const char *const *lists[] = {common_flags, flags, step};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(lists); i++)
        for (const char *const *flag = lists[i]; *flag; flag++) count++;
    const char *command[count + 1], **end = command;
    for (size_t i = 0; i < COUNT(lists); i++)
        for (const char *const *flag = lists[i]; *flag; flag++) *end++ = *flag;
    *end = NULL;

    TEXT path = format("PATH=%s", getenv("PATH") ? getenv("PATH") : "/usr/bin");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT | O_APPEND, 0644);
    pid_t child;
    int status = posix_spawnp(&child, command[0], &actions, NULL, (char **)command, (char *[]){path, NULL});
    posix_spawn_file_actions_destroy(&actions);
    return !status && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !status;
}

/* Kernels are sought after preprocessing, since macros may declare them. */
static void append_entries(const char *path) {
    TEXT text = read_file(path);
    TEXT entries = strdup("");
    for (char *at = text; (at = strstr(at, kernel_marker));) {
        char *end = at = strchr(at + strlen(kernel_marker), '(');
        if (!end) break;
        while (isspace(end[-1])) end--;
        char *start = end;
        while (isalnum(start[-1]) || start[-1] == '_') start--;
        TEXT name = strndup(start, end - start);
        TEXT entry = format("extern \"C\" __attribute__((visibility(\"default\"))) void " STANDIN_ENTRY_PREFIX
                            "%s(StandinLaunch *standin_state) { standin::enter(%s, standin_state); }\n",
                            name, name);
        if (strstr(entries, entry)) continue;
        TEXT earlier = entries;
        entries = format("%s%s", earlier, entry);
    }
    FILE *file = fopen(path, "ae");
    fputs(entries, file);
    fclose(file);
}

char *compile(const char *source, bool contract, char **log) {
    const char *flags[] = {contract ? "-ffp-contract=fast" : "-ffp-contract=off", NULL, NULL};
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma")) flags[1] = "-mfma";
#endif
    uint64_t key = hash(0xcbf29ce484222325, source);
    for (const char *const *flag = flags; *flag; flag++) key = hash(key, *flag);

    /* This library's directory is specific to the prelude's contents, so it can hold the cache. */
    Dl_info self;
    dladdr(compile, &self);
    TEXT stem = format("%.*s/kernel-%016lx", (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
                       self.dli_fname, key);
    TEXT library = format("%s.so", stem);
    *log = NULL;
    if (!access(library, R_OK)) return strdup(library);

    TEXT input = format("%s.%d.cpp", stem, getpid());
    TEXT expanded = format("%s.%d.ii", stem, getpid());
    TEXT output = format("%s.%d.so", stem, getpid());
    TEXT messages = format("%s.%d.log", stem, getpid());
    FILE *file = fopen(input, "we");
    if (!file) return *log = format("cannot write %s", input), NULL;
    fputs(source, file);
    fclose(file);

    const char *preprocess[] = {"-E", "-include", PRELUDE, input, "-o", expanded, NULL};
    const char *build[] = {"-shared",      "-nostdlib", "-Wl,-Bsymbolic", expanded,
                           "-l:libm.so.6", "-o",        output,           NULL};
    bool built = run_compiler(flags, preprocess, messages);
    if (built) append_entries(expanded);
    built = built && run_compiler(flags, build, messages) && !rename(output, library);
    *log = read_file(messages);
    unlink(input);
    unlink(expanded);
    unlink(messages);
    return built ? strdup(library) : NULL;
}
