/* The hiprtc* entry points. "Code" is a line of text that names the compiled host library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <hip/hiprtc.h>
#pragma GCC visibility pop

#include "../streamed/compiler/compiler.h"
#include "../streamed/launch.h"

struct _hiprtcProgram {
    char *source, *log, *code;
};

hiprtcResult hiprtcVersion(int *major, int *minor) { return *major = 9, *minor = 0, HIPRTC_SUCCESS; }

const char *hiprtcGetErrorString(hiprtcResult result) {
    return result == HIPRTC_ERROR_COMPILATION ? "HIPRTC_ERROR_COMPILATION" : "HIPRTC_ERROR_OF_THE_STAND_IN";
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram *program, const char *source, const char *name, int count,
                                 const char **headers, const char **header_names) {
    ENTER;
    *program = calloc(1, sizeof **program);
    /* HIP's surface calls convert texels where CUDA's move bytes, so no kernel may count on them. */
    (*program)->source = format("#define cudaSurfaceObject_t not_in_hip\n#line 1 \"%s\"\n%s\n", name, source);
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char **given) {
    ENTER;
    bool suits_device = true, contract = true;
    for (int i = 0; i < count; i++) {
        if (!strncmp(given[i], "--offload-arch=", 15)) suits_device = !strcmp(given[i] + 15, ARCHITECTURE);
        else if (!strcmp(given[i], "-ffp-contract=off")) contract = false;
        else REQUIRE(!strcmp(given[i], "-O3"), HIPRTC_ERROR_INVALID_OPTION, "unknown option %s", given[i]);
    }
    char *library = compile(program->source, contract, &program->log);
    if (!library) return HIPRTC_ERROR_COMPILATION;
    /* The core refuses code for a capability above its own. */
    program->code = format(STANDIN_MODULE_MAGIC " hsaco %d %s\n", suits_device ? 0 : 999, library);
    free(library);
    return HIPRTC_SUCCESS;
}

#define OUTPUT(name, field)                                                   \
    hiprtcResult hiprtcGet##name##Size(hiprtcProgram program, size_t *size) { \
        return *size = strlen(program->field ?: ""), HIPRTC_SUCCESS;          \
    }                                                                         \
    hiprtcResult hiprtcGet##name(hiprtcProgram program, char *out) {          \
        const char *text = program->field ?: "";                              \
        return memcpy(out, text, strlen(text)), HIPRTC_SUCCESS;               \
    }

OUTPUT(ProgramLog, log)
OUTPUT(Code, code)

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *program) {
    char *parts[] = {(*program)->source, (*program)->log, (*program)->code, (char *)*program};
    for (size_t i = 0; i < COUNT(parts); i++) free(parts[i]);
    return HIPRTC_SUCCESS;
}
