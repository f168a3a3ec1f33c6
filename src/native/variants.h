/* What lets one file compile a kernel for the host many times, each time for another FORM.

   A FORM gives the type, channel count and arrangement of the source, the same of the target, the source channel of
   each target channel (x is opaque), and the work that is done on the way. */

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

#define APPLY(macro, ...) macro(__VA_ARGS__)
#define TYPE_OF(type, channels, arrangement, ...) type
#define CHANNELS_OF(type, channels, arrangement, ...) channels
#define ARRANGEMENT_OF(type, channels, arrangement, ...) arrangement
#define AFTER_SIDE(type, channels, arrangement, ...) __VA_ARGS__
#define SOURCE_FORM FORM
#define TARGET_FORM APPLY(AFTER_SIDE, FORM)
#define LANES_OF(a, b, c, d, e, f, lanes, work) #lanes
#define WORK_OF(a, b, c, d, e, f, lanes, work) work
#define NAME_OF(a, b, c, d, e, f, lanes, work) a##_##b##_##c##_##d##_##e##_##f##_##lanes##_##work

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

/* The macros of texels.h that are the same for every kernel. */
#define SOURCE_KIND JOIN(KIND_, APPLY(TYPE_OF, SOURCE_FORM))
#define SOURCE_SIZE JOIN(SIZE_, APPLY(TYPE_OF, SOURCE_FORM))
#define SOURCE_CHANNELS APPLY(CHANNELS_OF, SOURCE_FORM)
#define SOURCE_ACCESS WORDS
#define SOURCE_RUN_TEXELS 1
#define TARGET_KIND JOIN(KIND_, APPLY(TYPE_OF, TARGET_FORM))
#define TARGET_SIZE JOIN(SIZE_, APPLY(TYPE_OF, TARGET_FORM))
#define TARGET_CHANNELS APPLY(CHANNELS_OF, TARGET_FORM)
#define TARGET_ACCESS WORDS
#define TARGET_RUN_TEXELS 1
#define LANE(c) (APPLY(LANES_OF, FORM)[c] == 'x' ? -1 : APPLY(LANES_OF, FORM)[c] - '0')
#define FLOORED 0
#define LOWEST 0
#define INDEX_SIZE 8

/* Each variant has its own of whatever texels.h declares, and its own Parameters. */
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

#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)
