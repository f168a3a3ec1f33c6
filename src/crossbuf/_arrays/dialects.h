/* What lets one kernel source be OpenCL C and CUDA C++. It needs the macros OPENCL and DOUBLES. */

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

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
/* Unrolled, so that arrays stay in registers. */
#define EACH(i, count, step) _Pragma("unroll") for (int i = 0; i < (count); i += (step))

typedef unsigned char bits1;
typedef unsigned short bits2;
typedef unsigned int bits4;
typedef signed char signed1;
typedef short signed2;
typedef int signed4;

#if OPENCL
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

#if DOUBLES
typedef double real;
#define REAL_BITS DOUBLE_BITS
#define ROUNDING_BIAS 6755399441055744.0
#else
typedef float real;
#define REAL_BITS FLOAT_BITS
#define ROUNDING_BIAS 12582912.0f
#endif

/* Half floats are converted by integer arithmetic, which every device does alike. */
FUNCTION float from_half(bits4 bits) {
    bits4 magnitude = bits & 0x7FFF;
    bits4 wide = magnitude >= 0x7C00   ? magnitude << 13 | 0x7F800000
                 : magnitude >= 0x0400 ? (magnitude << 13) + 0x38000000
                                       : FLOAT_BITS((float)(int)magnitude * (1.0f / 16777216.0f));
    return BITS_FLOAT(wide | (bits & 0x8000) << 16);
}

FUNCTION bits4 shift_to_nearest_even(bits4 bits, int places) {
    return (bits + (1u << (places - 1)) - 1 + (bits >> places & 1)) >> places;
}

FUNCTION bits4 to_half(float value) {
    bits4 magnitude = FLOAT_BITS(value) & 0x7FFFFFFF;
    bits4 narrow = magnitude > 0x7F800000    ? 0x7E00
                   : magnitude >= 0x47800000 ? 0x7C00
                   : magnitude >= 0x38800000 ? shift_to_nearest_even(magnitude - 0x38000000, 13)
                                             : FLOAT_BITS(BITS_FLOAT(magnitude) + 0.5f) & 0x7FF;
    return narrow | (FLOAT_BITS(value) >> 16 & 0x8000);
}

FUNCTION bits4 to_bfloat(float value) {
    return value != value ? 0x7FC0 : shift_to_nearest_even(FLOAT_BITS(value), 16);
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
