/* texels.h for the variant that FORM describes. */

/* Four bytes move as one word, which takes a vector unit fewer shuffles. */
#undef SOURCE_WORD
#if SOURCE_RUN_CHANNELS * SOURCE_SIZE == 4
#define SOURCE_WORD 4
#else
#define SOURCE_WORD SOURCE_SIZE
#endif
#undef TARGET_WORD
#if TARGET_RUN_CHANNELS * TARGET_SIZE == 4
#define TARGET_WORD 4
#else
#define TARGET_WORD TARGET_SIZE
#endif

#include "texels.h"
