#include "compiler.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../launch.h"

/* What the prelude turns __global__ into. */
static const char kernel_marker[] = "__attribute__((visibility(\"default\"), noinline))";

#ifdef _WIN32
/* As for NVRTC on Windows, a long has 32 bits. MinGW cannot align the stack for wider vectors. */
static const char *const compiler[] = {"x86_64-w64-mingw32-g++", "-mprefer-vector-width=128", NULL};
#define SUFFIX "dll"
#define LINK_FLAGS "-static", "-s"
#else
static const char *const compiler[] = {"g++", NULL};
#define SUFFIX "so"
#define LINK_FLAGS "-nostdlib", "-Wl,-Bsymbolic", "-l:libm.so.6"
#endif

static const char *const common_flags[] = {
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

void append(char **text, char *more) {
    char *longer = format("%s%s", *text, more);
    free(*text);
    free(more);
    *text = longer;
}

static void free_text(char **text) { free(*text); }
#define TEXT __attribute__((cleanup(free_text))) char *

static uint64_t hash(uint64_t state, const char *text) {
    do state = (state ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
    return state;
}

static char *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return strdup("");
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    char *text = malloc(size + 1);
    rewind(file);
    text[fread(text, 1, size, file)] = 0;
    fclose(file);
    return text;
}

static bool run_compiler(const char *const *flags, const char *const *step, const char *log) {
    const char *logging[] = {"sh", "-c", "exec \"$@\" 2>>\"$0\"", log, NULL};
    const char *const *lists[] = {logging, compiler, common_flags, flags, step};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(lists); i++)
        for (const char *const *flag = lists[i]; *flag; flag++) count++;
    const char *command[count + 1], **end = command;
    for (size_t i = 0; i < COUNT(lists); i++)
        for (const char *const *flag = lists[i]; *flag; flag++) *end++ = *flag;
    *end = NULL;
    return run_program(command);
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
        TEXT name = format("%.*s", (int)(end - start), start);
        TEXT entry = format("extern \"C\" __attribute__((visibility(\"default\"))) void " STANDIN_ENTRY_PREFIX
                            "%s(StandinLaunch *standin_state) { standin::enter(%s, standin_state); }\n",
                            name, name);
        if (!strstr(entries, entry)) append(&entries, strdup(entry));
    }
    FILE *file = fopen(path, "ab");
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
    TEXT folder = own_folder();
    TEXT stem = format("%s/kernel-%016zx", folder, key);
    TEXT library = format("%s." SUFFIX, stem);
    *log = NULL;
    if (!access(library, R_OK)) return strdup(library);

    TEXT input = format("%s.%d.cpp", stem, getpid());
    TEXT expanded = format("%s.%d.ii", stem, getpid());
    TEXT object = format("%s.%d.o", stem, getpid());
    TEXT output = format("%s.%d." SUFFIX, stem, getpid());
    TEXT messages = format("%s.%d.log", stem, getpid());
    FILE *file = fopen(input, "wb");
    if (!file) return *log = format("cannot write %s", input), NULL;
    fputs(source, file);
    fclose(file);

    const char *preprocess[] = {"-E", "-include", PRELUDE, input, "-o", expanded, NULL};
    const char *build[] = {"-c", expanded, "-o", object, NULL};
    /* The prelude has the sanitizers' hooks, and MinGW would look for their library. */
    const char *link[] = {"-fno-sanitize=all", "-shared", object, LINK_FLAGS, "-o", output, NULL};
    /* Windows' rename would fail if another process had been quicker. */
    const char *publish[] = {"mv", output, library, NULL};
    bool built = run_compiler(flags, preprocess, messages);
    if (built) append_entries(expanded);
    built = built && run_compiler(flags, build, messages) && run_compiler(flags, link, messages) &&
            run_program(publish);
    *log = read_file(messages);
    unlink(input);
    unlink(expanded);
    unlink(object);
    unlink(messages);
    return built ? strdup(library) : NULL;
}
