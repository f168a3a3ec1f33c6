/* The conversion kernel for the host: convert.c, compiled once for each form in conversion_forms.h, and for each
   instruction set. native_convert.py finds a variant by its name. */

#include <stddef.h>

#include "native.h"

#ifdef __clang__
/* A loop that cannot be vectorised, as under a sanitizer, is still right. */
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#define HOST 1
#define OPENCL 0
#define DOUBLES 0
#include "dialects.h"

/* The macros of texels.h and convert.c, in terms of the parts of FORM. */
#define APPLY(macro, ...) macro(__VA_ARGS__)
#define TYPE_OF(type, channels, arrangement, ...) type
#define CHANNELS_OF(type, channels, arrangement, ...) channels
#define ARRANGEMENT_OF(type, channels, arrangement, ...) arrangement
#define AFTER_SIDE(type, channels, arrangement, ...) __VA_ARGS__
#define SOURCE_FORM FORM
#define TARGET_FORM APPLY(AFTER_SIDE, FORM)
#define LANES_OF(a, b, c, d, e, f, lanes, arithmetic) #lanes
#define ARITHMETIC_OF(a, b, c, d, e, f, lanes, arithmetic) arithmetic
#define NAME_OF(a, b, c, d, e, f, lanes, arithmetic) a##_##b##_##c##_##d##_##e##_##f##_##lanes##_##arithmetic

#define KIND_u1 UNSIGNED
#define KIND_u2 UNSIGNED
#define KIND_u4 UNSIGNED
#define KIND_f2 HALF
#define KIND_f4 SINGLE
#define SIZE_u1 1
#define SIZE_u2 2
#define SIZE_u4 4
#define SIZE_f2 2
#define SIZE_f4 4
#define PLANAR_packed 0
#define PLANAR_planar 1
#define ARITHMETIC_cast 1
#define ARITHMETIC_scaled 2
#define ARITHMETIC_normalized 3
#define ARITHMETIC_divided 4

#define SOURCE_KIND JOIN(KIND_, APPLY(TYPE_OF, SOURCE_FORM))
#define SOURCE_SIZE JOIN(SIZE_, APPLY(TYPE_OF, SOURCE_FORM))
#define SOURCE_CHANNELS APPLY(CHANNELS_OF, SOURCE_FORM)
#define SOURCE_PLANAR JOIN(PLANAR_, APPLY(ARRANGEMENT_OF, SOURCE_FORM))
#define SOURCE_ACCESS WORDS
#define SOURCE_RUN_TEXELS 1
#define SOURCE_RUN_CHANNELS (SOURCE_PLANAR ? 1 : SOURCE_CHANNELS)
#define SOURCE_STEP (SOURCE_RUN_CHANNELS * SOURCE_SIZE)
#define SOURCE_CHANNEL_STEP (SOURCE_PLANAR ? p.source_channel_step : SOURCE_SIZE)

#define TARGET_KIND JOIN(KIND_, APPLY(TYPE_OF, TARGET_FORM))
#define TARGET_SIZE JOIN(SIZE_, APPLY(TYPE_OF, TARGET_FORM))
#define TARGET_CHANNELS APPLY(CHANNELS_OF, TARGET_FORM)
#define TARGET_PLANAR JOIN(PLANAR_, APPLY(ARRANGEMENT_OF, TARGET_FORM))
#define TARGET_ACCESS WORDS
#define TARGET_RUN_TEXELS 1
#define TARGET_RUN_CHANNELS (TARGET_PLANAR ? 1 : TARGET_CHANNELS)
#define TARGET_STEP (TARGET_RUN_CHANNELS * TARGET_SIZE)
#define TARGET_CHANNEL_STEP (TARGET_PLANAR ? p.target_channel_step : TARGET_SIZE)

#define LANE(c) (APPLY(LANES_OF, FORM)[c] == 'x' ? -1 : APPLY(LANES_OF, FORM)[c] - '0')
#define ARITHMETIC JOIN(ARITHMETIC_, APPLY(ARITHMETIC_OF, FORM))
#define SCALED (ARITHMETIC != ARITHMETIC_cast)
#define NORMALIZES (ARITHMETIC == ARITHMETIC_normalized)
#define DIVIDES (ARITHMETIC == ARITHMETIC_divided)
#define PER_CHANNEL (SOURCE_CHANNELS > 1)
#define FLOORED 0
#define LOWEST 0
#define HIGHEST 255
#define INDEX_SIZE 8
#define OUTER 4
#define GROUP 1
#define APART 0
#define SERIAL (1LL << 62)

/* Each variant has its own of whatever the two files declare. */
#define VARIANT APPLY(NAME_OF, FORM)
#define source_bits JOIN(source_bits_, VARIANT)
#define target_bits JOIN(target_bits_, VARIANT)
#define source_value JOIN(source_value_, VARIANT)
#define target_value JOIN(target_value_, VARIANT)
#define source_word JOIN(source_word_, VARIANT)
#define target_word JOIN(target_word_, VARIANT)
#define Scaling JOIN(Scaling_, VARIANT)
#define Place JOIN(Place_, VARIANT)
#define Parameters JOIN(Parameters_, VARIANT)
#define scale_value JOIN(scale_value_, VARIANT)
#define convert_value JOIN(convert_value_, VARIANT)
#define load_run JOIN(load_run_, VARIANT)
#define store_run JOIN(store_run_, VARIANT)
#define convert_group JOIN(convert_group_, VARIANT)
#define convert JOIN(convert_, VARIANT)

#define ENTRY(instructions, attributes)                                                              \
    attributes static void JOIN(instructions##_, VARIANT)(const bits1 *source, signed8 source_start, \
                                                          bits1 *target, signed8 target_start,       \
                                                          const Parameters *parameters) {            \
        convert(source, source_start, target, target_start, *parameters);                            \
    }
#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)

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
