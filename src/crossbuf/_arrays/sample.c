/* A pass in which a target texel comes from several of the source: resizing, YUV, or both. It needs texels.h
   and these macros, which sample_kernel.py puts in front:

   SOURCE_ and TARGET_ STEP, CHANNEL_STEP, U_STEP, V_STEP   bytes to the next texel in a row, or channel
   LANE(c)             the source channel of target channel c; -1 is an opaque alpha
   RESIZE              SAME_SIZE, NEAREST or BILINEAR
   FROM_YUV, TO_YUV    whether that side is a luma plane, with two planes of chroma beside it
   SUBSAMPLED          whether chroma has half the columns
   PAIRED              whether a source's V directly follows its U, so that both load as one aligned word
   STACK               how many axes lie outside a picture
   RUN                 how many neighbouring texels of a target row are made at a time
   CHUNK               how many source columns are filtered at a time
   SERIAL              whether those two are long and a work item makes a whole row, which suits a CPU. If not,
                       they are short enough to unroll, and a work item makes one run.

   YUV is converted at the array's size: before resizing if it is the source, and after if it is the target. */

#define SAME_SIZE 0
#define NEAREST 1
#define BILINEAR 2

#define CHANNELS (TO_YUV ? 3 : TARGET_CHANNELS)
/* Subsampled chroma also depends on the column before a run, and on the one after. */
#define MARGIN (TO_YUV && SUBSAMPLED)
#define WINDOW (RUN + 2 * MARGIN)
/* A CPU takes a wide filter this many taps at a time, and so reads up to as many past a chunk. */
#define TAPS (SERIAL ? 8 : 0)
#define SPAN (RESIZE ? CHUNK + TAPS : WINDOW)

/* A loop over part of an array. A GPU keeps the array in registers only if each index is a constant. */
#if SERIAL
#define PART(i, first, end, length) for (int i = (first), i##_end = (end); i < i##_end; i++)
#else
#define PART(i, first, end, length) EACH(i, length, 1) if (i >= (first) && i < (end))
#endif
#define DISTANCE(a, b) BITS_FLOAT(FLOAT_BITS((a) - (b)) & 0x7FFFFFFF)

#if FROM_YUV
typedef GLOBAL const bits1 *ChromaMemory;
#else
typedef GLOBAL bits1 *ChromaMemory;
#endif

/* Across or down a picture. */
typedef struct {
    int source_length, target_length, chroma_length;
    /* Luma texels to each of chroma, and how far after the first of them the chroma is sited. */
    int subsampling;
    float siting;
    /* Source texels to each of the target, and how far the filter reaches to either side. */
    float scale, reach;
    /* It keeps the sum of the weights below 1, so that no sum of values overflows. */
    float gain;
} Axis;

typedef struct {
    signed8 pitch, stack[STACK];
} Strides;

typedef struct {
    signed8 source_step, source_channel_step, target_step, target_channel_step, u_step, v_step;
    Strides source, target, u, v;
    /* A picture has `bands` rows of work items: as many as the target has rows or, if it is YUV, chroma rows. */
    signed8 all_bands, bands, extents[STACK];
    /* An image's first texel, and 1 or -1 for the way that its rows go from there. */
    signed8 x, y, z, down;
    bits8 opaque;
    /* The greatest sample of a YUV target, and how many bits below it stay zero. */
    int highest, shift;
    Axis columns, rows;
    /* From YUV: V's share of red, U's and V's of green, and U's of blue. To YUV: the colours' shares of luma. */
    float matrix[4];
    /* For YUV, it applies to the three planes. */
    Scaling scaling;
} Parameters;

typedef struct {
    Place first;
    position pitch;
    int down;
} Plane;

/* What a work item knows of its picture. */
typedef struct {
    Plane source, target, chroma[2];
    ChromaMemory chroma_memory[2];
    Axis columns, rows;
    float matrix[4];
    Scaling scaling;
    target_bits opaque;
    int highest, shift;
} Picture;

FUNCTION Place place_in(const Plane *plane, int x, int y) {
    Place place = plane->first;
    place.at += y * plane->pitch + x * place.step;
    place.x += x;
    place.y += y * plane->down;
    return place;
}

FUNCTION void load_texel(source_bits *texel, SOURCE_MEMORY source, Place place, int column) {
    EACH(c, SOURCE_CHANNELS, SOURCE_RUN_CHANNELS) load_run(texel + c, source, place, column, c);
}

FUNCTION void store_texel(const target_bits *texel, TARGET_MEMORY target, Place place, int column) {
    EACH(c, TARGET_CHANNELS, TARGET_RUN_CHANNELS) store_run(texel + c, target, place, column, c);
}

/* Past a picture's edge, its outermost values repeat. At most one is missing before, and two after. */
FUNCTION void repeat_edges(real *values, int first, int end, const int length) {
    if (first) values[0] = values[1];
    PART(i, end, lesser(end + 2, length), WINDOW + SPAN + 2) if (i > 0) values[i] = values[i - 1];
}

FUNCTION real decode_value(source_bits bits) {
    const real value = (real)DECODE(bits);
#if FLOORED
    return value > -FULL(SOURCE_KIND, SOURCE_SIZE) ? value : -FULL(SOURCE_KIND, SOURCE_SIZE);
#else
    return value;
#endif
}

FUNCTION target_bits encode_value(real value) {
    const Scaling unchanged = {{0}, {1}, {1}, {-0.0f}};
    return scale_value(value, &unchanged, 0);
}

/* With resizing, the rows of a filter are summed in place. */
FUNCTION void take(real *sum, real value, float weight) { *sum = RESIZE ? *sum + weight * value : value; }

#if FROM_YUV

/* U and V, from the places of their rows. */
FUNCTION void load_pair(int *pair, const Picture *picture, const Place *rows, int column) {
#if PAIRED
#if SOURCE_SIZE == 1
    typedef bits2 ANYWHERE both;
#else
    typedef bits4 ANYWHERE both;
#endif
    const bits4 word = *(GLOBAL const both *)ADDRESS(picture->chroma_memory[0], rows[0], column, 0);
    pair[0] = word & FULL(UNSIGNED, SOURCE_SIZE), pair[1] = word >> 8 * SOURCE_SIZE;
#else
    EACH(plane, 2, 1) {
        source_bits bits;
        load_texel(&bits, picture->chroma_memory[plane], rows[plane], column);
        pair[plane] = bits;
    }
#endif
}

/* U and V, interpolated at `count` luma texels from an even `x` on. If SUBSAMPLED, they start one texel earlier. */
FUNCTION void load_chroma(real values[2][SPAN + 2], const Picture *picture, int x, int y, int count) {
    const Axis *columns = &picture->columns, *rows = &picture->rows;
    const float centre = y ? ((float)y - rows->siting) * (rows->subsampling == 2 ? 0.5f : 1.0f) : 0.0f;
    const int above = (int)centre, below = lesser(above + (centre > (float)above), rows->chroma_length - 1);
    const float lower_share = centre - (float)above;
    const real zero = picture->scaling.subtract[1], gain = picture->scaling.multiply[1];

    enum { LENGTH = SUBSAMPLED ? SPAN / 2 + 2 : SPAN };
    const int gaps = count / 2 + 1, start = SUBSAMPLED ? x / 2 - 1 : x, first = start < 0;
    const int end = SUBSAMPLED ? lesser(gaps + 1, columns->chroma_length - start) : count;
    Place upper_rows[2], lower_rows[2];
    EACH(plane, 2, 1) {
        upper_rows[plane] = place_in(&picture->chroma[plane], start, above);
        lower_rows[plane] = place_in(&picture->chroma[plane], start, below);
    }
#if SUBSAMPLED
    real samples[2][LENGTH];
#else
    real(*samples)[SPAN + 2] = values;
#endif
    PART(i, first, end, LENGTH) {
        int upper[2], lower[2];
        load_pair(upper, picture, upper_rows, i);
        load_pair(lower, picture, lower_rows, i);
        EACH(plane, 2, 1) {
            const real rise = (real)(lower[plane] - upper[plane]);
            samples[plane][i] = ((real)upper[plane] - zero + lower_share * rise) * gain;
        }
    }
#if SUBSAMPLED
    /* Two luma texels lie in each gap between samples. */
    const float share = 0.5f - columns->siting / 2;
    EACH(plane, 2, 1) {
        repeat_edges(samples[plane], first, end, LENGTH);
        PART(i, 0, gaps, SPAN / 2 + 1) {
            const real left = samples[plane][i], rise = samples[plane][i + 1] - left;
            values[plane][2 * i] = left + share * rise;
            values[plane][2 * i + 1] = left + (share + 0.5f) * rise;
        }
    }
#endif
}

#endif

/* Takes the texels from `x + first` to `x + end` of a source row, in the target's order of channels. */
FUNCTION void take_source(real values[CHANNELS][SPAN], SOURCE_MEMORY source, const Picture *picture, int x, int y,
                          int first, int end, float weight) {
    const Place row = place_in(&picture->source, x, y);
#if FROM_YUV
    real chroma[2][SPAN + 2];
    load_chroma(chroma, picture, x, y, end);
    const real *u = chroma[0] + SUBSAMPLED, *v = chroma[1] + SUBSAMPLED;
#endif
    PART(i, first, end, SPAN) {
        source_bits texel[SOURCE_CHANNELS];
        load_texel(texel, source, row, i);
#if FROM_YUV
        const float *matrix = picture->matrix;
        const real luma = ((real)texel[0] - picture->scaling.subtract[0]) * picture->scaling.multiply[0];
        take(&values[0][i], luma + matrix[0] * v[i], weight);
        take(&values[1][i], luma + matrix[1] * u[i] + matrix[2] * v[i], weight);
        take(&values[2][i], luma + matrix[3] * u[i], weight);
#else
        EACH(c, CHANNELS, 1) if (LANE(c) >= 0) take(&values[c][i], decode_value(texel[LANE(c)]), weight);
#endif
    }
}

/* The source texels that make one of the target along an axis. */
typedef struct {
    int first, end;
} Taps;

FUNCTION float centre_of(const Axis *axis, int index) { return ((float)index + 0.5f) * axis->scale; }

FUNCTION Taps taps_of(const Axis *axis, int index) {
    Taps taps;
    const float centre = centre_of(axis, index);
#if RESIZE == BILINEAR
    const float low = centre - axis->reach + 0.5f, high = centre + axis->reach - 0.5f;
    const int end = (int)high + ((float)(int)high < high);
    taps.first = greater((int)low, 0);
    taps.end = lesser(end, axis->source_length);
#else
    taps.first = lesser((int)centre, axis->source_length - 1);
    taps.end = taps.first + 1;
#endif
    return taps;
}

FUNCTION float weight_of(const Axis *axis, int index, int tap) {
    const float distance = DISTANCE((float)tap + 0.5f, centre_of(axis, index));
    return RESIZE == BILINEAR ? (axis->reach - distance) * axis->gain : 1.0f;
}

/* Or else 0. A factor of 0 would turn infinity into NaN, and GCC does not vectorise a choice between floats. */
FUNCTION real only_if(int condition, real value) {
#if DOUBLES
    return condition ? value : 0;
#else
    return BITS_FLOAT(FLOAT_BITS(value) & -condition);
#endif
}

#if SERIAL && RESIZE
/* Filters one target texel from `taps` of a chunk. Each channel, and last the weights, gets TAPS sums that are yet to
   be added up. Neighbouring taps load as one vector, where those of neighbouring texels would each load alone. */
FUNCTION void sum_taps(real parts[CHANNELS + 1][WINDOW][TAPS], int i, real sums[CHANNELS][SPAN], const Axis *columns,
                       int x, int chunk, Taps taps) {
    real own[CHANNELS + 1][TAPS] = {{0}};
    for (int k = taps.first; k < taps.end; k += TAPS) {
        _Pragma("GCC unroll 1") for (int tap = 0; tap < TAPS; tap++) {
            const int taken = k + tap < taps.end;
            const float weight = weight_of(columns, x + i, chunk + k + tap);
            own[CHANNELS][tap] += only_if(taken, weight);
            EACH(c, CHANNELS, 1) own[c][tap] += only_if(taken, weight * (sums[c] + k)[tap]);
        }
    }
    EACH(c, CHANNELS + 1, 1) for (int tap = 0; tap < TAPS; tap++) parts[c][i][tap] = own[c][tap];
}

FUNCTION real total_of(const real *part) {
    return ((part[0] + part[1]) + (part[2] + part[3])) + ((part[4] + part[5]) + (part[6] + part[7]));
}
#endif

/* The texels from `x + first` to `x + end` of a row of the source, as it is at the target's size. */
FUNCTION void load_resized(real values[CHANNELS][WINDOW], SOURCE_MEMORY source, const Picture *picture, int x,
                           int y, int first, int end) {
#if RESIZE
    const Axis *columns = &picture->columns, *rows = &picture->rows;
    const Taps down = taps_of(rows, y);
    float row_weights = 0, column_weights[WINDOW];
    for (int row = down.first; row < down.end; row++) row_weights += weight_of(rows, y, row);
    int firsts[WINDOW], ends[WINDOW];
    PART(i, first, end, WINDOW) {
        const Taps across = taps_of(columns, x + i);
        firsts[i] = across.first, ends[i] = across.end, column_weights[i] = 0;
        EACH(c, CHANNELS, 1) values[c][i] = 0;
    }

    /* Columns are summed first, since that reads along rows. A chunk of YUV starts at an even one. */
    const int start = taps_of(columns, x + first).first & (FROM_YUV ? ~1 : ~0);
    const int stop = taps_of(columns, x + end - 1).end;
    int low = first, high = SERIAL ? first : end;
    for (int chunk = start; chunk < stop; chunk += CHUNK) {
        const int count = lesser(stop - chunk, CHUNK);
        real sums[CHANNELS][SPAN];
        EACH(c, CHANNELS, 1) PART(k, 0, count + TAPS, SPAN) sums[c][k] = 0;
        for (int row = down.first; row < down.end; row++) {
            take_source(sums, source, picture, chunk, row, 0, count, weight_of(rows, y, row));
        }
#if SERIAL
        /* Only the texels that reach into the chunk are visited, and each from its own first tap on. */
        while (ends[low] <= chunk && low + 1 < end) low++;
        while (high < end && firsts[high] < chunk + count) high++;
        int turns = 0;
        PART(i, low, high, WINDOW) turns = greater(turns, lesser(ends[i] - firsts[i], count));
        if (turns >= TAPS) {
            real parts[CHANNELS + 1][WINDOW][TAPS];
            PART(i, low, high, WINDOW) {
                const Taps taps = {greater(firsts[i] - chunk, 0), lesser(ends[i] - chunk, count)};
                sum_taps(parts, i, sums, columns, x, chunk, taps);
            }
            PART(i, low, high, WINDOW) column_weights[i] += total_of(parts[CHANNELS][i]);
            EACH(c, CHANNELS, 1) PART(i, low, high, WINDOW) values[c][i] += total_of(parts[c][i]);
            continue;
        }
#else
        const int turns = count;
#endif
        PART(turn, 0, turns, CHUNK) PART(i, low, high, WINDOW) {
            const int k = SERIAL ? greater(firsts[i] - chunk, 0) + turn : turn, column = chunk + k;
            const int taken = (k < count) & (column >= firsts[i]) & (column < ends[i]);
            const float weight = weight_of(columns, x + i, column);
            column_weights[i] += only_if(taken, weight);
            EACH(c, CHANNELS, 1) if (LANE(c) >= 0) {
                values[c][i] += only_if(taken, weight * sums[c][SERIAL ? lesser(k, count - 1) : k]);
            }
        }
    }
    PART(i, first, end, WINDOW) EACH(c, CHANNELS, 1) values[c][i] /= column_weights[i] * row_weights;
#else
    take_source(values, source, picture, x, y, first, end, 1);
#endif
}

#if TO_YUV

FUNCTION target_bits sample_of(real value, const Picture *picture, const int plane) {
    const target_bits bits = scale_value(value, &picture->scaling, plane);
    return TARGET_SIZE == 1 ? bits : (target_bits)(lesser(bits, picture->highest) << picture->shift);
}

/* The weight in a chroma sample of the luma texel that is `index` after the sample's first. */
FUNCTION float chroma_weight(const Axis *axis, int index) {
    return axis->subsampling == 2 ? (2 - DISTANCE((float)index, axis->siting)) / 4 : 1.0f;
}

/* Makes one row of chroma, and the rows of luma that go with it. */
FUNCTION void make_run(SOURCE_MEMORY source, TARGET_MEMORY target, const Picture *picture, int x, int band,
                       int count) {
    const Axis *columns = &picture->columns, *rows = &picture->rows;
    const int first = x < MARGIN, end = lesser(count + 2 * MARGIN, columns->target_length - x + MARGIN);
    const int top = band * rows->subsampling, margin = rows->subsampling - 1;
    real chroma[2][WINDOW];
    EACH(plane, 2, 1) PART(i, first, end, WINDOW) chroma[plane][i] = 0;

    for (int index = -margin; index <= margin + (rows->siting > 0); index++) {
        const int y = greater(lesser(top + index, rows->target_length - 1), 0);
        const float weight = chroma_weight(rows, index), *matrix = picture->matrix;
        real values[CHANNELS][WINDOW], luma[WINDOW];
        load_resized(values, source, picture, x - MARGIN, y, first, end);
        PART(i, first, end, WINDOW) {
            luma[i] = matrix[0] * values[0][i] + matrix[1] * values[1][i] + matrix[2] * values[2][i];
            chroma[0][i] += weight * (values[2][i] - luma[i]);
            chroma[1][i] += weight * (values[0][i] - luma[i]);
        }
        if (index >= 0 && index <= margin && y == top + index) {
            const Place row = place_in(&picture->target, x, y);
            PART(i, 0, count, RUN) {
                const target_bits bits = sample_of(luma[i + MARGIN], picture, 0);
                store_texel(&bits, target, row, i);
            }
        }
    }

    EACH(plane, 2, 1) {
        real *values = chroma[plane];
        const Place row = place_in(&picture->chroma[plane], x >> SUBSAMPLED, band);
#if SUBSAMPLED
        repeat_edges(values, first, end, WINDOW);
        float weights[4];
        EACH(k, 4, 1) weights[k] = chroma_weight(columns, k - 1);
#endif
        const int length = (count + SUBSAMPLED) >> SUBSAMPLED;
        target_bits samples[RUN];
        PART(i, 0, length, RUN >> SUBSAMPLED) {
#if SUBSAMPLED
            real value = 0;
            EACH(k, 4, 1) value += weights[k] * values[2 * i + k];
#else
            const real value = values[i];
#endif
            samples[i] = sample_of(value, picture, 1 + plane);
        }
        /* Apart, since a CPU cannot vectorise a loop that stores every other byte. */
        PART(i, 0, length, RUN >> SUBSAMPLED) store_texel(samples + i, picture->chroma_memory[plane], row, i);
    }
}

#elif RESIZE == NEAREST && !FROM_YUV

/* No arithmetic is added, so that integers of any width arrive unchanged. */
FUNCTION void make_run(SOURCE_MEMORY source, TARGET_MEMORY target, const Picture *picture, int x, int y, int count) {
    const Place from = place_in(&picture->source, 0, taps_of(&picture->rows, y).first);
    const Place to = place_in(&picture->target, x, y);
    /* These are three loops so that a CPU can vectorise the first and the last. */
    int columns[RUN];
    PART(i, 0, count, RUN) columns[i] = taps_of(&picture->columns, x + i).first;
    source_bits given[SOURCE_CHANNELS][RUN];
    PART(i, 0, count, RUN) {
        source_bits texel[SOURCE_CHANNELS];
        load_texel(texel, source, from, columns[i]);
        EACH(c, SOURCE_CHANNELS, 1) given[c][i] = texel[c];
    }
    PART(i, 0, count, RUN) {
        target_bits texel[CHANNELS];
        EACH(c, CHANNELS, 1) {
            texel[c] = LANE(c) < 0 ? picture->opaque : convert_value(given[LANE(c)][i], &picture->scaling, c);
        }
        store_texel(texel, target, to, i);
    }
}

#else

FUNCTION void make_run(SOURCE_MEMORY source, TARGET_MEMORY target, const Picture *picture, int x, int y, int count) {
    real values[CHANNELS][WINDOW];
    load_resized(values, source, picture, x, y, 0, count);
    const Place to = place_in(&picture->target, x, y);
    PART(i, 0, count, RUN) {
        target_bits texel[CHANNELS];
        EACH(c, CHANNELS, 1) {
            texel[c] = LANE(c) < 0 ? picture->opaque
                       : FROM_YUV  ? encode_value(values[c][i])
                                   : scale_value(values[c][i], &picture->scaling, c);
        }
        store_texel(texel, target, to, i);
    }
}

#endif

FUNCTION Plane plane_at(const position *index, Strides strides, position step, position channel_step, Place image,
                        int down) {
    Plane plane = {{0, step, channel_step, 1, image.x, image.y, image.z}, (position)strides.pitch, down};
    EACH(axis, STACK, 1) plane.first.at += index[axis] * (position)strides.stack[axis];
    return plane;
}

KERNEL void sample(SOURCE_MEMORY source, signed8 source_start, TARGET_MEMORY target, signed8 target_start,
                   const Parameters p
#if FROM_YUV || TO_YUV
                   , ChromaMemory u, signed8 u_start, ChromaMemory v, signed8 v_start
#endif
) {
    const int start = (int)ITEM_X * RUN, width = p.columns.target_length;
    if (start >= width) return;
#if SOURCE_ACCESS != IMAGE
    source += source_start;
#endif
#if TARGET_ACCESS != IMAGE
    target += target_start;
#endif
    Picture picture;
    picture.columns = p.columns, picture.rows = p.rows, picture.scaling = p.scaling;
    picture.opaque = (target_bits)p.opaque, picture.highest = p.highest, picture.shift = p.shift;
    EACH(i, 4, 1) picture.matrix[i] = p.matrix[i];

    for (position item = ITEM_Y; item < (position)p.all_bands; item += ITEMS_Y) {
        position index[STACK];
        counter rest = (counter)item / (counter)p.bands;
        const int band = (int)((counter)item - rest * (counter)p.bands);
        EACH(inner, STACK, 1) {
            const int axis = STACK - 1 - inner;
            index[axis] = axis ? rest % (counter)p.extents[axis] : rest;
            if (axis) rest /= (counter)p.extents[axis];
        }
        const Place image = {0, 0, 0, 0, (int)p.x, (int)p.y, (int)(p.z + index[STACK - 1])};
        picture.source = plane_at(index, p.source, SOURCE_STEP, SOURCE_CHANNEL_STEP, image, (int)p.down);
        picture.target = plane_at(index, p.target, TARGET_STEP, TARGET_CHANNEL_STEP, image, (int)p.down);
#if FROM_YUV || TO_YUV
        picture.chroma[0] = plane_at(index, p.u, U_STEP, 0, image, 0);
        picture.chroma[1] = plane_at(index, p.v, V_STEP, 0, image, 0);
        picture.chroma_memory[0] = u + u_start, picture.chroma_memory[1] = v + v_start;
#endif
        for (int x = start; x < (SERIAL ? width : start + 1); x += RUN) {
            make_run(source, target, &picture, x, band, lesser(width - x, RUN));
        }
    }
}
