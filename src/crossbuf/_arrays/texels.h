/* How a kernel loads, scales and stores texels. It needs dialects.h and these macros:

   SOURCE_ and TARGET_ KIND, SIZE, CHANNELS, SWAPPED   the element type and channel count
   ..._ACCESS                 BYTES, WORDS or IMAGE
   ..._RUN_TEXELS, ..._RUN_CHANNELS, ..._WORD   a run is that many texels of that many channels, which
                              are consecutive in memory and move as aligned words of WORD bytes
   VOLUME, NORMALIZED         what kind of image a side is, if one is
   SCALED, DIVIDES, FLOORED   which steps of a Scaling apply, and DOUBLES: in which precision
   NORMALIZES                 the Scaling only divides an integer by its highest level before it multiplies,
                              which needs no division
   LOWEST, HIGHEST            what a scaled integer is clamped to
   INDEX_SIZE                 the bytes of an integer that holds every count and offset */

#if HOST && SCALED && SOURCE_SIZE == 1 && SOURCE_WORD == 4
/* Held as bytes, the channels of a word would be packed into vectors of bytes, only to be widened again. */
typedef signed4 source_bits;
#else
typedef JOIN(bits, SOURCE_SIZE) source_bits;
#endif
typedef JOIN(bits, TARGET_SIZE) target_bits;
typedef JOIN(signed, INDEX_SIZE) position;
typedef JOIN(bits, INDEX_SIZE) counter;

typedef struct {
    real subtract[4], divide[4], multiply[4], add[4];
} Scaling;

#undef DECODE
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

#undef ENCODE
#if TARGET_KIND == HALF && SOURCE_KIND < HALF
#define ENCODE(value) number_to_half(narrow(value))
#elif TARGET_KIND == HALF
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

#define FULL(kind, size) ((1 << (8 * (size) - ((kind) == SIGNED))) - 1)

FUNCTION target_bits scale_value(real value, const Scaling *scaling, int channel) {
#if NORMALIZES
    /* The first product is exact and the second is small, so their sum rounds as the quotient does. */
    const int full = FULL(SOURCE_KIND, SOURCE_SIZE);
    value = ADD_EXACT_PRODUCT(value, 1.0f / (full + 1), value * (1.0f / ((float)full * (full + 1))));
#else
    value -= scaling->subtract[channel];
#endif
#if DIVIDES
    value /= scaling->divide[channel];
#endif
    value = value * scaling->multiply[channel] + scaling->add[channel];
#if TARGET_KIND >= HALF
    return (target_bits)ENCODE(value);
#elif HOST && TARGET_KIND == UNSIGNED
    /* As below, but clamped as integers, which compilers vectorise better. The carry makes every NaN the lowest. */
    const bits4 carry = 0x00400000, zero = FLOAT_BITS(ROUNDING_BIAS) + carry;
    return (target_bits)lesser(greater(FLOAT_BITS(value + ROUNDING_BIAS) + carry, zero), zero + HIGHEST);
#else
    const real lowest = LOWEST, highest = HIGHEST;
#if TARGET_KIND == SIGNED
    value = value == value ? value : 0;
#endif
    value = value > lowest ? value : lowest;
    value = value < highest ? value : highest;
    /* The sum's low bits are the value, rounded to nearest even. */
    return (target_bits)REAL_BITS(value + ROUNDING_BIAS);
#endif
}

FUNCTION target_bits convert_value(source_bits bits, const Scaling *scaling, int channel) {
    (void)scaling, (void)channel;
#if !SCALED && SOURCE_KIND == TARGET_KIND && SOURCE_SIZE == TARGET_SIZE
    return bits;
#elif !SCALED
    return (target_bits)ENCODE(DECODE(bits));
#else
    real value = (real)DECODE(bits);
#if FLOORED
    const real lowest_source = -FULL(SOURCE_KIND, SOURCE_SIZE);
    value = value > lowest_source ? value : lowest_source;
#endif
    return scale_value(value, scaling, channel);
#endif
}

/* A word of 1 to 16 bytes is held as up to four 32-bit parts. */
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

typedef JOIN(bits, SOURCE_SIZE) ANYWHERE source_value;
typedef target_bits ANYWHERE target_value;
typedef JOIN(word, SOURCE_WORD) ANYWHERE source_word;
typedef JOIN(word, TARGET_WORD) ANYWHERE target_word;

/* Where a step's first texel lies, and how many texels further each of the others does. */
typedef struct {
    position at, step, channel_step, gap;
    int x, y, z;
} Place;

#define COLUMN(place, texel) (place.x + (texel) * (int)place.gap)
#define ADDRESS(memory, place, texel, channel) \
    (memory + (place.at + (texel) * place.gap * place.step + (channel) * place.channel_step))

FUNCTION void load_run(source_bits *values, SOURCE_MEMORY source, Place place, int texel, int channel) {
#if SOURCE_ACCESS == IMAGE && OPENCL
    /* OpenCL gives an image's values, in RGBA order however they are stored, and not its bits. */
    const int2 where = (int2)(COLUMN(place, texel), place.y);
#if NORMALIZED
    uint4 word = convert_uint4_rte(read_imagef(source, where) * (float)FULL(UNSIGNED, SOURCE_SIZE));
#elif SOURCE_KIND == UNSIGNED
    uint4 word = read_imageui(source, where);
#elif SOURCE_KIND == SIGNED
    uint4 word = as_uint4(read_imagei(source, where));
#else
    uint4 word = as_uint4(read_imagef(source, where));
#endif
    bits4 parts[4];
    SPLIT16(parts, word);
    EACH(c, SOURCE_CHANNELS, 1) values[c] = SOURCE_KIND == HALF ? to_half(BITS_FLOAT(parts[c])) : parts[c];
#elif SOURCE_ACCESS == BYTES
    GLOBAL const bits1 *bytes = ADDRESS(source, place, texel, channel);
    values[0] = 0;
    EACH(b, SOURCE_SIZE, 1) values[0] |= (source_bits)bytes[SOURCE_SWAPPED ? SOURCE_SIZE - 1 - b : b] << 8 * b;
#elif SOURCE_ACCESS == WORDS && SOURCE_WORD == SOURCE_SIZE
    GLOBAL const source_value *run = (GLOBAL const source_value *)ADDRESS(source, place, texel, channel);
    EACH(i, SOURCE_RUN_TEXELS * SOURCE_RUN_CHANNELS, 1) values[i] = run[i];
#else
    EACH(first, SOURCE_RUN_TEXELS * SOURCE_RUN_CHANNELS, SOURCE_WORD / SOURCE_SIZE) {
#if SOURCE_ACCESS == WORDS
        source_word word = *(GLOBAL const source_word *)(ADDRESS(source, place, texel, channel) + first * SOURCE_SIZE);
#elif VOLUME
        source_word word = surf3Dread<source_word>(source, COLUMN(place, texel) * SOURCE_WORD, place.y, place.z);
#else
        source_word word = surf2Dread<source_word>(source, COLUMN(place, texel) * SOURCE_WORD, place.y);
#endif
        bits4 parts[4];
        JOIN(SPLIT, SOURCE_WORD)(parts, word);
        EACH(i, SOURCE_WORD / SOURCE_SIZE, 1) {
#if SOURCE_SIZE == 8
            values[first + i] = (bits8)parts[2 * i + 1] << 32 | parts[2 * i];
#else
            values[first + i] = (JOIN(bits, SOURCE_SIZE))(parts[i * SOURCE_SIZE / 4] >> i * SOURCE_SIZE % 4 * 8);
#endif
        }
    }
#endif
}

FUNCTION void store_run(const target_bits *values, TARGET_MEMORY target, Place place, int texel, int channel) {
#if TARGET_ACCESS == IMAGE && OPENCL
    const int2 where = (int2)(COLUMN(place, texel), place.y);
    bits4 parts[4] = {0, 0, 0, 0};
    EACH(c, TARGET_CHANNELS, 1) {
        parts[c] = TARGET_KIND == HALF     ? FLOAT_BITS(from_half(values[c]))
                   : TARGET_KIND == SIGNED ? (bits4)(int)(JOIN(signed, TARGET_SIZE))values[c]
                                           : values[c];
    }
    uint4 word;
    MERGE16(word, parts);
#if NORMALIZED
    write_imagef(target, where, convert_float4(word) / (float)FULL(UNSIGNED, TARGET_SIZE));
#elif TARGET_KIND == UNSIGNED
    write_imageui(target, where, word);
#elif TARGET_KIND == SIGNED
    write_imagei(target, where, as_int4(word));
#else
    write_imagef(target, where, as_float4(word));
#endif
#elif TARGET_ACCESS == BYTES
    GLOBAL bits1 *bytes = ADDRESS(target, place, texel, channel);
    EACH(b, TARGET_SIZE, 1) bytes[TARGET_SWAPPED ? TARGET_SIZE - 1 - b : b] = (bits1)(values[0] >> 8 * b);
#elif TARGET_ACCESS == WORDS && TARGET_WORD == TARGET_SIZE
    GLOBAL target_value *run = (GLOBAL target_value *)ADDRESS(target, place, texel, channel);
    EACH(i, TARGET_RUN_TEXELS * TARGET_RUN_CHANNELS, 1) run[i] = values[i];
#else
    EACH(first, TARGET_RUN_TEXELS * TARGET_RUN_CHANNELS, TARGET_WORD / TARGET_SIZE) {
        bits4 parts[4] = {0, 0, 0, 0};
        EACH(i, TARGET_WORD / TARGET_SIZE, 1) {
            parts[i * TARGET_SIZE / 4] |= (bits4)values[first + i] << i * TARGET_SIZE % 4 * 8;
#if TARGET_SIZE == 8
            parts[2 * i + 1] = (bits4)(values[first + i] >> 32);
#endif
        }
        target_word word;
        JOIN(MERGE, TARGET_WORD)(word, parts);
#if TARGET_ACCESS == WORDS
        *(GLOBAL target_word *)(ADDRESS(target, place, texel, channel) + first * TARGET_SIZE) = word;
#elif VOLUME
        surf3Dwrite(word, target, COLUMN(place, texel) * TARGET_WORD, place.y, place.z);
#else
        surf2Dwrite(word, target, COLUMN(place, texel) * TARGET_WORD, place.y);
#endif
    }
#endif
}
