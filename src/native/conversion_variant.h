/* Compiles the variant that FORM describes or, in a table, gives its row. */

#ifdef LISTED
{TEXT(JOIN(LISTED, VARIANT)), (void *)JOIN(LISTED, VARIANT)},
#else

#include "variant_texels.h"

#include "convert.c"

ENTRY(portable, )
#ifdef __x86_64__
ENTRY(avx2, __attribute__((target("avx2"))))
#endif

#endif
#undef FORM
