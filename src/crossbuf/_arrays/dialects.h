/* What lets one kernel source be OpenCL C, CUDA C++ and the host's C. It needs the macros OPENCL and DOUBLES.
   The C extension defines HOST. */

#define UNSIGNED 1
#define SIGNED 2
#define BOOLEAN 3
#define HALF 4
#define BFLOAT 5
#define SINGLE 6
#define DOUBLE 7

#define BYTES 1
#define WORDS 2
#define IMAGE 3

/* Whether the compiler is NVIDIA's. HIP's takes the same dialect, but not its assembly. */
#ifdef __CUDACC_VER_MAJOR__
#define NVIDIA 1
#endif

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

/* Unrolled, so that arrays stay in registers. */
#if HOST && !defined(__clang__)
/* GCC unrolls too late to vectorise the loop around this one if it is told to unroll, or if there is only one turn.
   So it is not told, and gets an empty turn more. */
#define EACH(i, count, step) for (int i = 0; i < (count) + (step); i += (step)) if (i >= (count)) {} else
#else
#define EACH(i, count, step) _Pragma("unroll") for (int i = 0; i < (count); i += (step))
#endif

typedef unsigned char bits1;
typedef unsigned short bits2;
typedef unsigned int bits4;
typedef signed char signed1;
typedef short signed2;
typedef int signed4;

#if HOST
/* A host array may start at any address, and its bytes may be read as any type. */
#define ANYWHERE __attribute__((aligned(1), may_alias))
#else
#define ANYWHERE
#endif

/* Says that a loop's turns touch different bytes, which a compiler cannot know of planes at any distance. */
#if HOST && defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety) interleave(disable)")
#elif HOST
#define INDEPENDENT _Pragma("GCC ivdep")
#else
#define INDEPENDENT
#endif

#if HOST
typedef unsigned long long bits8;
typedef long long signed8;
typedef struct { bits4 x, y; } uint2;
typedef struct { bits4 x, y, z, w; } uint4;
/* A kernel is inlined into one caller for each instruction set, and runs as a single work item. */
#define KERNEL FUNCTION
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL
#define RESTRICT restrict
#define ITEM_X 0
#define ITEM_Y 0
#define ITEMS_Y 1
#define FLOAT_BITS(value) ((union { float given; bits4 as; }){value}.as)
#define BITS_FLOAT(bits) ((union { bits4 given; float as; }){bits}.as)
#elif OPENCL
#pragma OPENCL FP_CONTRACT OFF
#if DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef ulong bits8;
typedef long signed8;
#define KERNEL __kernel
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define RESTRICT restrict
#define SOURCE_IMAGE __read_only image2d_t
#define TARGET_IMAGE __write_only image2d_t
#define ITEM_X get_global_id(0)
#define ITEM_Y get_global_id(1)
#define ITEMS_Y get_global_size(1)
#define FLOAT_BITS as_uint
#define BITS_FLOAT as_float
#define DOUBLE_BITS as_ulong
#define BITS_DOUBLE as_double
#else
typedef unsigned long long bits8;
typedef long long signed8;
#define KERNEL extern "C" __global__
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define RESTRICT __restrict__
#define SOURCE_IMAGE cudaSurfaceObject_t
#define TARGET_IMAGE cudaSurfaceObject_t
#define ITEM_X ((position)blockIdx.x * blockDim.x + threadIdx.x)
#define ITEM_Y ((position)blockIdx.y * blockDim.y + threadIdx.y)
#define ITEMS_Y ((position)gridDim.y * blockDim.y)
#define FLOAT_BITS __float_as_uint
#define BITS_FLOAT __uint_as_float
#define DOUBLE_BITS __double_as_longlong
#define BITS_DOUBLE __longlong_as_double
#endif

/* Fused or not, the result is the same, since the product needs no rounding. */
#if NVIDIA
#define ADD_EXACT_PRODUCT fmaf
#else
#define ADD_EXACT_PRODUCT(a, b, addend) ((a) * (b) + (addend))
#endif

#if DOUBLES
typedef double real;
#define REAL_BITS DOUBLE_BITS
#define ROUNDING_BIAS 6755399441055744.0
#else
typedef float real;
#define REAL_BITS FLOAT_BITS
#define ROUNDING_BIAS 12582912.0f
#endif

FUNCTION int lesser(int a, int b) { return a < b ? a : b; }
FUNCTION int greater(int a, int b) { return a > b ? a : b; }

#if NVIDIA
/* NVIDIA's GPUs convert half floats as IEEE 754 says. Only the payload of a NaN can differ from NumPy's. */
FUNCTION float from_half(bits4 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((bits2)bits));
    return value;
}

FUNCTION bits4 to_half(float value) {
    bits2 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#define number_to_half to_half
#else
/* These give NumPy's bits on every device. They have few choices, since a vector unit pays for every branch. */
FUNCTION float from_half(bits4 bits) {
    /* With its exponent 1 higher, a subnormal half reads as 2^-14 too large. */
    const int magnitude = (bits & 0x7FFF) << 13, normal = magnitude + 0x38000000;
    const int small = FLOAT_BITS(BITS_FLOAT(normal + 0x00800000) - 1.0f / 16384);
    const int special = -(magnitude >= 0x0F800000) & 0x7F800000;
    return BITS_FLOAT(lesser(normal, small) | special | (bits & 0x8000) << 16);
}

/* For any value but NaN. */
FUNCTION bits4 number_to_half(float value) {
    const int magnitude = lesser(FLOAT_BITS(value) & 0x7FFFFFFF, 0x47800000);
    const int power = greater(magnitude & 0x7F800000, 0x38800000);
    /* The last place of this bias is the half's own, so adding it rounds to nearest even. */
    const int bias = power + (13 << 23), places = FLOAT_BITS(BITS_FLOAT(magnitude) + BITS_FLOAT(bias)) - bias;
    return (((power - 0x38800000) >> 13) + places) | (FLOAT_BITS(value) >> 16 & 0x8000);
}

FUNCTION bits4 to_half(float value) {
    const bits4 payload = greater(FLOAT_BITS(value) >> 13 & 0x3FF, 1);
    return number_to_half(value) | (-(value != value) & payload);
}
#endif

FUNCTION bits4 to_bfloat(float value) {
    const bits4 bits = FLOAT_BITS(value);
    return value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

#if DOUBLES
/* Rounds to odd, so that rounding again to a half float equals rounding once. */
FUNCTION float narrow(double value) {
    float nearest = (float)value;
    if ((double)nearest == value || value != value) return nearest;
    int overshot = value > 0 ? (double)nearest > value : (double)nearest < value;
    return BITS_FLOAT((FLOAT_BITS(nearest) - overshot) | 1);
}
#else
#define narrow(value) ((float)(value))
#endif
