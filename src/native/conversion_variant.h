/* Compiles the variant that FORM describes or, in a table, gives its row. */

#ifdef LISTED
{TEXT(JOIN(LISTED, VARIANT)), (void *)JOIN(LISTED, VARIANT)},
#else

/* Four bytes move as one word, which takes a vector unit fewer shuffles. */
#undef SOURCE_WORD
#if SOURCE_STEP == 4
#define SOURCE_WORD 4
#else
#define SOURCE_WORD SOURCE_SIZE
#endif
#undef TARGET_WORD
#if TARGET_STEP == 4
#define TARGET_WORD 4
#else
#define TARGET_WORD TARGET_SIZE
#endif

#include "texels.h"

#include "convert.c"

ENTRY(portable, )
#ifdef __x86_64__
ENTRY(avx2, __attribute__((target("avx2"))))
#endif

#endif
#undef FORM
