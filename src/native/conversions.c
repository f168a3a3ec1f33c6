/* The conversion kernel for the host: convert.c, compiled once for each form in conversion_forms.h, and for each
   instruction set. native_convert.py finds a variant by its name. */

#include "variants.h"

/* The other macros of texels.h and convert.c, in terms of the parts of FORM. */
#define PLANAR_packed 0
#define PLANAR_planar 1
#define ARITHMETIC_cast 1
#define ARITHMETIC_scaled 2
#define ARITHMETIC_normalized 3
#define ARITHMETIC_divided 4

#define SOURCE_PLANAR JOIN(PLANAR_, APPLY(ARRANGEMENT_OF, SOURCE_FORM))
#define SOURCE_RUN_CHANNELS (SOURCE_PLANAR ? 1 : SOURCE_CHANNELS)
#define SOURCE_STEP (SOURCE_RUN_CHANNELS * SOURCE_SIZE)
#define SOURCE_CHANNEL_STEP (SOURCE_PLANAR ? p.source_channel_step : SOURCE_SIZE)

#define TARGET_PLANAR JOIN(PLANAR_, APPLY(ARRANGEMENT_OF, TARGET_FORM))
#define TARGET_RUN_CHANNELS (TARGET_PLANAR ? 1 : TARGET_CHANNELS)
#define TARGET_STEP (TARGET_RUN_CHANNELS * TARGET_SIZE)
#define TARGET_CHANNEL_STEP (TARGET_PLANAR ? p.target_channel_step : TARGET_SIZE)

#define ARITHMETIC JOIN(ARITHMETIC_, APPLY(WORK_OF, FORM))
#define SCALED (ARITHMETIC != ARITHMETIC_cast)
#define NORMALIZES (ARITHMETIC == ARITHMETIC_normalized)
#define DIVIDES (ARITHMETIC == ARITHMETIC_divided)
#define PER_CHANNEL (SOURCE_CHANNELS > 1)
#define HIGHEST 255
#define OUTER 4
#define GROUP 1
#define APART 0
#define SERIAL (1LL << 62)

/* Each variant has its own of these too. */
#define convert_group JOIN(convert_group_, VARIANT)
#define convert JOIN(convert_, VARIANT)

#define ENTRY(instructions, attributes)                                                              \
    attributes static void JOIN(instructions##_, VARIANT)(const bits1 *source, signed8 source_start, \
                                                          bits1 *target, signed8 target_start,       \
                                                          const Parameters *parameters) {            \
        convert(source, source_start, target, target_start, *parameters);                            \
    }

#include "conversion_forms.h"

static const struct conversion variants[] = {
#ifdef __x86_64__
#define LISTED avx2_
#include "conversion_forms.h"
#undef LISTED
#endif
#define LISTED portable_
#include "conversion_forms.h"
    {NULL, NULL}};

const struct conversion *crossbuf_conversions(void) {
#ifdef __x86_64__
    /* The first half of the table needs AVX2. */
    if (!__builtin_cpu_supports("avx2")) return variants + sizeof variants / sizeof *variants / 2;
#endif
    return variants;
}
