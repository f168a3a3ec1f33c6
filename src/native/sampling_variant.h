/* Compiles the variant of sample.c that FORM describes or, in a table, gives its row. */

#ifdef LISTED
{INSTRUCTIONS "_" TEXT(VARIANT), (void *)JOIN(run_, VARIANT)},
#else

#undef CHROMA_PARAMETERS
#undef CHROMA_ARGUMENTS
#if FROM_YUV || TO_YUV
#define CHROMA_PARAMETERS , ChromaMemory u, signed8 u_start, ChromaMemory v, signed8 v_start
#define CHROMA_ARGUMENTS , u, u_start, v, v_start
#else
#define CHROMA_PARAMETERS
#define CHROMA_ARGUMENTS
#endif

#include "variant_texels.h"

#include "sample.c"

ATTRIBUTES static void JOIN(run_, VARIANT)(const bits1 *source, signed8 source_start, bits1 *target,
                                           signed8 target_start, const Parameters *parameters CHROMA_PARAMETERS) {
    sample(source, source_start, target, target_start, *parameters CHROMA_ARGUMENTS);
}

#endif
#undef FORM
