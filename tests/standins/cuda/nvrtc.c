/* The nvrtc* entry points. A "binary" is a line of text that names the compiled host library. */
#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../streamed/launch.h"
#include "../streamed/compiler/compiler.h"

struct _nvrtcProgram {
    char *source, *name, *log, *ptx, *cubin;
};

typedef struct {
    int architecture;
    bool real, contract;
} Target;

static const int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

nvrtcResult nvrtcVersion(int *major, int *minor) {
    ENTER;
    *major = 13;
    *minor = 0;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    ENTER;
    *count = COUNT(architectures);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *list) {
    ENTER;
    memcpy(list, architectures, sizeof architectures);
    return NVRTC_SUCCESS;
}

#define NAME(result) \
    case result: return #result

const char *nvrtcGetErrorString(nvrtcResult result) {
    switch (result) {
        NAME(NVRTC_SUCCESS);
        NAME(NVRTC_ERROR_OUT_OF_MEMORY);
        NAME(NVRTC_ERROR_PROGRAM_CREATION_FAILURE);
        NAME(NVRTC_ERROR_INVALID_INPUT);
        NAME(NVRTC_ERROR_INVALID_PROGRAM);
        NAME(NVRTC_ERROR_INVALID_OPTION);
        NAME(NVRTC_ERROR_COMPILATION);
        NAME(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE);
        NAME(NVRTC_ERROR_INTERNAL_ERROR);
    default: return "NVRTC_ERROR unknown";
    }
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names) {
    ENTER;
    CREATES(program);
    REQUIRE(source && !header_count, NVRTC_ERROR_INVALID_INPUT,
            "the stand-in takes one source and no headers");
    *program = calloc(1, sizeof **program);
    (*program)->source = strdup(source);
    (*program)->name = strdup(name && *name ? name : "default_program");
    return NVRTC_SUCCESS;
}

static void forget_results(nvrtcProgram program) {
    free(program->log);
    free(program->ptx);
    free(program->cubin);
    program->log = program->ptx = program->cubin = NULL;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    ENTER;
    REQUIRE(program && *program, NVRTC_ERROR_INVALID_PROGRAM, "the program is null");
    forget_results(*program);
    free((*program)->source);
    free((*program)->name);
    free(*program);
    *program = NULL;
    return NVRTC_SUCCESS;
}

/* What follows `prefix`, or null if `text` does not start with it. */
static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static bool read_architecture(const char *value, Target *target) {
    target->real = sscanf(value, "sm_%d", &target->architecture) == 1;
    if (!target->real && sscanf(value, "compute_%d", &target->architecture) != 1) return false;
    for (size_t i = 0; i < COUNT(architectures); i++)
        if (architectures[i] == target->architecture) return true;
    return false;
}

/* Macros go into the source, after the prelude, whose own names they must not touch. */
static bool define(const char *macro, char **source) {
    int length = strcspn(macro, "=");
    append(source, format("#define %.*s %s\n", length, macro, macro[length] ? macro + length + 1 : "1"));
    return true;
}

static bool read_option(const char *option, Target *target, char **source) {
    static const char *const ignored[] = {
        "std=",
        "ftz=",
        "prec-div=",
        "prec-sqrt=",
        "use_fast_math",
        "generate-line-info",
        "minimal",
        "lineinfo",
        "restrict",
        "default-device",
        "disable-warnings",
        "diag-suppress=",
        "device-as-default-execution-space",
    };
    const char *value, *bare = option + strspn(option, "-");
    if ((value = after(option, "-D")) || (value = after(option, "--define-macro=")))
        return define(value, source);
    if ((value = after(bare, "arch=")) || (value = after(bare, "gpu-architecture=")))
        return read_architecture(value, target);
    if ((value = after(bare, "fmad="))) {
        target->contract = !strcmp(value, "true");
        return target->contract || !strcmp(value, "false");
    }
    for (size_t i = 0; i < COUNT(ignored); i++)
        if (after(bare, ignored[i])) return true;
    return false;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *option_list) {
    ENTER;
    REQUIRE(program, NVRTC_ERROR_INVALID_PROGRAM, "the program is null");
    forget_results(program);
    Target target = {.architecture = architectures[0], .contract = true};
    char *text = strdup("");
    const char *bad = NULL;
    for (int i = 0; i < count; i++)
        if (!read_option(option_list[i], &target, &text)) bad = option_list[i];
    append(&text, format("#define __CUDACC__ 1\n#define __CUDACC_RTC__ 1\n#define __CUDA_ARCH__ %d0\n",
                         target.architecture));
    append(&text, format("#line 1 \"%s\"\n%s\n", program->name, program->source));

    if (bad) program->log = format("bad option: %s\n", bad);
    char *library = bad ? NULL : compile(text, target.contract, &program->log);
    free(text);
    if (!library) return bad ? NVRTC_ERROR_INVALID_OPTION : NVRTC_ERROR_COMPILATION;
    program->ptx = format(STANDIN_MODULE_MAGIC " ptx %d %s\n", target.architecture, library);
    if (target.real)
        program->cubin = format(STANDIN_MODULE_MAGIC " cubin %d %s\n", target.architecture, library);
    free(library);
    return NVRTC_SUCCESS;
}

/* `absent` stands in for a result that there is not; if that is null too, the size is zero. */
#define GETTERS(name, field, absent)                                          \
    nvrtcResult nvrtcGet##name##Size(nvrtcProgram program, size_t *size) {    \
        ENTER;                                                                \
        REQUIRE(program, NVRTC_ERROR_INVALID_PROGRAM, "the program is null"); \
        const char *text = program->field ? program->field : absent;          \
        *size = text ? strlen(text) + 1 : 0;                                  \
        return NVRTC_SUCCESS;                                                 \
    }                                                                         \
    nvrtcResult nvrtcGet##name(nvrtcProgram program, char *destination) {     \
        ENTER;                                                                \
        REQUIRE(program, NVRTC_ERROR_INVALID_PROGRAM, "the program is null"); \
        const char *text = program->field ? program->field : absent;          \
        if (text) strcpy(destination, text);                                  \
        return NVRTC_SUCCESS;                                                 \
    }

GETTERS(ProgramLog, log, "")
GETTERS(PTX, ptx, NULL)
GETTERS(CUBIN, cubin, NULL)
