/* One pass of a conversion, as OpenCL C and as CUDA C++. kernel.py puts the macros in front:

   SOURCE_ and TARGET_ KIND, SIZE, CHANNELS, SWAPPED   the element type and channel count
   ..._ACCESS                 BYTES, ELEMENTS, TEXELS (one aligned load or store) or IMAGE
   ..._STEP, ..._CHANNEL_STEP bytes to the next texel in a row, and to the next channel
   LANES                      the source channel of each target channel; -1 is an opaque alpha
   SCALED, DIVIDES, FLOORED   which steps of a Scaling apply, and DOUBLES: in which precision
   OUTER                      how many axes lie outside a row
   SERIAL                     one work item takes a whole run of a row, which suits a CPU */

#define UNSIGNED 1
#define SIGNED 2
#define BOOLEAN 3
#define HALF 4
#define BFLOAT 5
#define SINGLE 6
#define DOUBLE 7

#define BYTES 1
#define ELEMENTS 2
#define TEXELS 3
#define IMAGE 4

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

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
#define FUNCTION static inline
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
#define ITEM_X ((signed8)blockIdx.x * blockDim.x + threadIdx.x)
#define ITEM_Y ((signed8)blockIdx.y * blockDim.y + threadIdx.y)
#define ITEMS_Y ((signed8)gridDim.y * blockDim.y)
#define FLOAT_BITS __float_as_uint
#define BITS_FLOAT __uint_as_float
#define DOUBLE_BITS __double_as_longlong
#define BITS_DOUBLE __longlong_as_double
#endif

typedef JOIN(bits, SOURCE_SIZE) source_bits;
typedef JOIN(bits, TARGET_SIZE) target_bits;

#if DOUBLES
typedef double real;
#define ROUNDING_BIAS 6755399441055744.0
#else
typedef float real;
#define ROUNDING_BIAS 12582912.0f
#endif

typedef struct {
    signed8 width, rows;
    signed8 source_step, source_channel_step, target_step, target_channel_step;
    signed8 extents[OUTER], source_strides[OUTER], target_strides[OUTER];
    signed8 x, y, z;
    bits8 opaque;
    real subtract, divide, multiply, add;
} Parameters;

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

#if SOURCE_KIND == UNSIGNED
#define DECODE(bits) (bits)
#elif SOURCE_KIND == SIGNED
#define DECODE(bits) ((JOIN(signed, SOURCE_SIZE))(bits))
#elif SOURCE_KIND == BOOLEAN
#define DECODE(bits) ((int)((bits) != 0))
#elif SOURCE_KIND == HALF
#define DECODE(bits) from_half(bits)
#elif SOURCE_KIND == BFLOAT
#define DECODE(bits) BITS_FLOAT((bits4)(bits) << 16)
#elif SOURCE_KIND == SINGLE
#define DECODE(bits) BITS_FLOAT(bits)
#else
#define DECODE(bits) BITS_DOUBLE(bits)
#endif

#if TARGET_KIND == HALF
#define ENCODE(value) to_half(narrow(value))
#elif TARGET_KIND == BFLOAT
#define ENCODE(value) to_bfloat((float)(value))
#elif TARGET_KIND == SINGLE
#define ENCODE(value) FLOAT_BITS((float)(value))
#elif TARGET_KIND == DOUBLE
#define ENCODE(value) DOUBLE_BITS((double)(value))
#else
#define ENCODE(value) (value)
#endif

#define HIGHEST(kind, size) ((1 << (8 * (size) - ((kind) == SIGNED))) - 1)

FUNCTION target_bits convert_value(source_bits bits, real subtract, real divide, real multiply, real add) {
#if !SCALED && SOURCE_KIND == TARGET_KIND && SOURCE_SIZE == TARGET_SIZE
    return bits;
#elif !SCALED
    return (target_bits)ENCODE(DECODE(bits));
#else
    real value = (real)DECODE(bits);
#if FLOORED
    const real lowest_source = -HIGHEST(SOURCE_KIND, SOURCE_SIZE);
    value = value > lowest_source ? value : lowest_source;
#endif
    value -= subtract;
#if DIVIDES
    value /= divide;
#endif
    value = value * multiply + add;
#if TARGET_KIND >= HALF
    return (target_bits)ENCODE(value);
#else
    const real highest = HIGHEST(TARGET_KIND, TARGET_SIZE);
    const real lowest = TARGET_KIND == SIGNED ? -highest : 0;
#if TARGET_KIND == SIGNED
    value = value == value ? value : 0;
#endif
    value = value > lowest ? value : lowest;
    value = value < highest ? value : highest;
    return (target_bits)(int)(value + ROUNDING_BIAS - ROUNDING_BIAS);
#endif
#endif
}

/* A whole texel moves as one word of 1 to 16 bytes, held as four 32-bit parts. */
typedef bits1 word1;
typedef bits2 word2;
typedef bits4 word4;
typedef uint2 word8;
typedef uint4 word16;
#define SPLIT1(parts, word) parts[0] = word
#define SPLIT2 SPLIT1
#define SPLIT4 SPLIT1
#define SPLIT8(parts, word) parts[0] = word.x, parts[1] = word.y
#define SPLIT16(parts, word) SPLIT8(parts, word), parts[2] = word.z, parts[3] = word.w
#define MERGE1(word, parts) word = parts[0]
#define MERGE2 MERGE1
#define MERGE4 MERGE1
#define MERGE8(word, parts) word.x = parts[0], word.y = parts[1]
#define MERGE16(word, parts) MERGE8(word, parts), word.z = parts[2], word.w = parts[3]

#if SOURCE_ACCESS == IMAGE
#define SOURCE_MEMORY SOURCE_IMAGE
#else
#define SOURCE_MEMORY GLOBAL const bits1 *RESTRICT
#endif
#if TARGET_ACCESS == IMAGE
#define TARGET_MEMORY TARGET_IMAGE
#else
#define TARGET_MEMORY GLOBAL bits1 *RESTRICT
#endif

FUNCTION void load(source_bits *values, SOURCE_MEMORY source, signed8 at, signed8 step, int x, int y, int z) {
#if SOURCE_ACCESS == IMAGE && OPENCL
    /* OpenCL gives an image's values, in RGBA order however they are stored, and not its bits. */
#if NORMALIZED
    uint4 word = convert_uint4_rte(read_imagef(source, (int2)(x, y)) * (float)HIGHEST(UNSIGNED, SOURCE_SIZE));
#elif SOURCE_KIND == UNSIGNED
    uint4 word = read_imageui(source, (int2)(x, y));
#elif SOURCE_KIND == SIGNED
    uint4 word = as_uint4(read_imagei(source, (int2)(x, y)));
#else
    uint4 word = as_uint4(read_imagef(source, (int2)(x, y)));
#endif
    bits4 parts[4];
    SPLIT16(parts, word);
    for (int c = 0; c < SOURCE_CHANNELS; c++)
        values[c] = SOURCE_KIND == HALF ? to_half(BITS_FLOAT(parts[c])) : parts[c];
#elif SOURCE_ACCESS >= TEXELS
    typedef JOIN(word, SOURCE_TEXEL) texel;
#if SOURCE_ACCESS == TEXELS
    texel word = *(GLOBAL const texel *)(source + at);
#elif VOLUME
    texel word = surf3Dread<texel>(source, x * SOURCE_TEXEL, y, z);
#else
    texel word = surf2Dread<texel>(source, x * SOURCE_TEXEL, y);
#endif
    bits4 parts[4];
    JOIN(SPLIT, SOURCE_TEXEL)(parts, word);
    for (int c = 0; c < SOURCE_CHANNELS; c++)
        values[c] = (source_bits)(parts[c * SOURCE_SIZE / 4] >> c * SOURCE_SIZE % 4 * 8);
#else
    for (int c = 0; c < SOURCE_CHANNELS; c++) {
        GLOBAL const bits1 *element = source + at + c * step;
#if SOURCE_ACCESS == ELEMENTS
        values[c] = *(GLOBAL const source_bits *)element;
#else
        values[c] = 0;
        for (int b = 0; b < SOURCE_SIZE; b++)
            values[c] |= (source_bits)element[SOURCE_SWAPPED ? SOURCE_SIZE - 1 - b : b] << 8 * b;
#endif
    }
#endif
}

FUNCTION void store(target_bits *values, TARGET_MEMORY target, signed8 at, signed8 step, int x, int y, int z) {
#if TARGET_ACCESS == IMAGE && OPENCL
    bits4 parts[4] = {0, 0, 0, 0};
    for (int c = 0; c < TARGET_CHANNELS; c++)
        parts[c] = TARGET_KIND == HALF     ? FLOAT_BITS(from_half(values[c]))
                   : TARGET_KIND == SIGNED ? (bits4)(int)(JOIN(signed, TARGET_SIZE))values[c]
                                           : values[c];
    uint4 word;
    MERGE16(word, parts);
#if NORMALIZED
    write_imagef(target, (int2)(x, y), convert_float4(word) / (float)HIGHEST(UNSIGNED, TARGET_SIZE));
#elif TARGET_KIND == UNSIGNED
    write_imageui(target, (int2)(x, y), word);
#elif TARGET_KIND == SIGNED
    write_imagei(target, (int2)(x, y), as_int4(word));
#else
    write_imagef(target, (int2)(x, y), as_float4(word));
#endif
#elif TARGET_ACCESS >= TEXELS
    typedef JOIN(word, TARGET_TEXEL) texel;
    bits4 parts[4] = {0, 0, 0, 0};
    for (int c = 0; c < TARGET_CHANNELS; c++)
        parts[c * TARGET_SIZE / 4] |= (bits4)values[c] << c * TARGET_SIZE % 4 * 8;
    texel word;
    JOIN(MERGE, TARGET_TEXEL)(word, parts);
#if TARGET_ACCESS == TEXELS
    *(GLOBAL texel *)(target + at) = word;
#elif VOLUME
    surf3Dwrite(word, target, x * TARGET_TEXEL, y, z);
#else
    surf2Dwrite(word, target, x * TARGET_TEXEL, y);
#endif
#else
    for (int c = 0; c < TARGET_CHANNELS; c++) {
        GLOBAL bits1 *element = target + at + c * step;
#if TARGET_ACCESS == ELEMENTS
        *(GLOBAL target_bits *)element = values[c];
#else
        for (int b = 0; b < TARGET_SIZE; b++)
            element[TARGET_SWAPPED ? TARGET_SIZE - 1 - b : b] = (bits1)(values[c] >> 8 * b);
#endif
    }
#endif
}

KERNEL void convert(SOURCE_MEMORY source, signed8 source_start, TARGET_MEMORY target, signed8 target_start,
                    const Parameters p) {
    const int lanes[TARGET_CHANNELS] = {LANES};
    for (signed8 row = ITEM_Y; row < p.rows; row += ITEMS_Y) {
        signed8 source_row = source_start, target_row = target_start, rest = row, index[OUTER];
        for (int axis = OUTER - 1; axis >= 0; axis--) {
            index[axis] = axis ? rest % p.extents[axis] : rest;
            if (axis) rest /= p.extents[axis];
            source_row += index[axis] * p.source_strides[axis];
            target_row += index[axis] * p.target_strides[axis];
        }
        const int y = (int)(p.y + index[OUTER - 1]), z = (int)(p.z + index[0]);

#if SERIAL
        const signed8 first = ITEM_X * SERIAL, end = first + SERIAL < p.width ? first + SERIAL : p.width;
        for (signed8 x = first; x < end; x++) {
#else
        const signed8 x = ITEM_X;
        if (x < p.width) {
#endif
            source_bits given[SOURCE_CHANNELS];
            target_bits made[TARGET_CHANNELS];
            load(given, source, source_row + x * SOURCE_STEP, SOURCE_CHANNEL_STEP, (int)(p.x + x), y, z);
            for (int c = 0; c < TARGET_CHANNELS; c++)
                made[c] = lanes[c] < 0 ? (target_bits)p.opaque
                                       : convert_value(given[lanes[c] < 0 ? 0 : lanes[c]], p.subtract,
                                                       p.divide, p.multiply, p.add);
            store(made, target, target_row + x * TARGET_STEP, TARGET_CHANNEL_STEP, (int)(p.x + x), y, z);
        }
    }
}
