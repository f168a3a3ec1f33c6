/* The sampling kernel for the host: sample.c, compiled once for each form in sampling_forms.h.
   native_sample.py finds a variant by its name. */

#include "variants.h"

/* The variants are slow to compile, so there is one set of them, and an x86 processor without AVX2 uses NumPy.
   GCC for Windows cannot align the stack for AVX2, and this kernel keeps its arrays there. */
#if defined(__x86_64__) && (!defined(_WIN32) || defined(__clang__))
#define INSTRUCTIONS "avx2"
#define ATTRIBUTES __attribute__((target("avx2")))
#define SUPPORTED __builtin_cpu_supports("avx2")
#else
#define INSTRUCTIONS "portable"
#define ATTRIBUTES
#define SUPPORTED 1
#endif

/* The other macros of texels.h and sample.c, in terms of the parts of FORM. */
#define LAID_packed 1
#define LAID_strided 2
#define LAID_pairs 3
#define LAID_halves 4
#define LAID_apart 5
#define WORK_same_size SAME_SIZE
#define WORK_nearest NEAREST
#define WORK_bilinear BILINEAR

#define SOURCE_LAID JOIN(LAID_, APPLY(ARRANGEMENT_OF, SOURCE_FORM))
#define SOURCE_RUN_CHANNELS (SOURCE_LAID == LAID_packed ? SOURCE_CHANNELS : 1)
#define SOURCE_STEP (STEP_IS_PASSED(SOURCE_LAID) ? p.source_step : SOURCE_CHANNELS * SOURCE_SIZE)
#define SOURCE_CHANNEL_STEP (SOURCE_LAID == LAID_strided ? p.source_channel_step : SOURCE_SIZE)

#define TARGET_LAID JOIN(LAID_, APPLY(ARRANGEMENT_OF, TARGET_FORM))
#define TARGET_RUN_CHANNELS (TARGET_LAID == LAID_packed ? TARGET_CHANNELS : 1)
#define TARGET_STEP (STEP_IS_PASSED(TARGET_LAID) ? p.target_step : TARGET_CHANNELS * TARGET_SIZE)
#define TARGET_CHANNEL_STEP (TARGET_LAID == LAID_strided ? p.target_channel_step : TARGET_SIZE)

#define STEP_IS_PASSED(laid) ((laid) == LAID_strided || (laid) == LAID_apart)
#define FROM_YUV (SOURCE_LAID >= LAID_pairs)
#define TO_YUV (TARGET_LAID >= LAID_pairs)
#define YUV_LAID (FROM_YUV ? SOURCE_LAID : TARGET_LAID)
#define SUBSAMPLED 1
#define PAIRED (SOURCE_LAID == LAID_pairs)
#define CHROMA_STEP ((YUV_LAID == LAID_pairs ? 2 : 1) * (FROM_YUV ? SOURCE_SIZE : TARGET_SIZE))
#define U_STEP (YUV_LAID == LAID_apart ? p.u_step : CHROMA_STEP)
#define V_STEP (YUV_LAID == LAID_apart ? p.v_step : CHROMA_STEP)

#define RESIZE JOIN(WORK_, APPLY(WORK_OF, FORM))
#define SCALED 1
#define DIVIDES (!FROM_YUV && !TO_YUV)
#define HIGHEST FULL(UNSIGNED, TARGET_SIZE)
/* These four are as in sample_kernel.py. */
#define SERIAL 1
#define STACK 3
#define RUN 512
#define CHUNK 1024

/* Each variant has its own of these too. */
#define ChromaMemory JOIN(ChromaMemory_, VARIANT)
#define Axis JOIN(Axis_, VARIANT)
#define Strides JOIN(Strides_, VARIANT)
#define Plane JOIN(Plane_, VARIANT)
#define Picture JOIN(Picture_, VARIANT)
#define Taps JOIN(Taps_, VARIANT)
#define place_in JOIN(place_in_, VARIANT)
#define load_texel JOIN(load_texel_, VARIANT)
#define store_texel JOIN(store_texel_, VARIANT)
#define repeat_edges JOIN(repeat_edges_, VARIANT)
#define decode_value JOIN(decode_value_, VARIANT)
#define encode_value JOIN(encode_value_, VARIANT)
#define take JOIN(take_, VARIANT)
#define load_pair JOIN(load_pair_, VARIANT)
#define load_chroma JOIN(load_chroma_, VARIANT)
#define take_source JOIN(take_source_, VARIANT)
#define taps_of JOIN(taps_of_, VARIANT)
#define centre_of JOIN(centre_of_, VARIANT)
#define only_if JOIN(only_if_, VARIANT)
#define weight_of JOIN(weight_of_, VARIANT)
#define sum_taps JOIN(sum_taps_, VARIANT)
#define total_of JOIN(total_of_, VARIANT)
#define load_resized JOIN(load_resized_, VARIANT)
#define sample_of JOIN(sample_of_, VARIANT)
#define chroma_weight JOIN(chroma_weight_, VARIANT)
#define make_run JOIN(make_run_, VARIANT)
#define plane_at JOIN(plane_at_, VARIANT)
#define sample JOIN(sample_, VARIANT)

#include "sampling_forms.h"

static const struct conversion variants[] = {
#define LISTED
#include "sampling_forms.h"
    {NULL, NULL}};

const struct conversion *crossbuf_samplings(void) {
    return SUPPORTED ? variants : variants + sizeof variants / sizeof *variants - 1;
}
