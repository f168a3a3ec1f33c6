/* Surveys and paints an array on its own device, so that only a small picture is downloaded. It does what
   survey.py and colours.py do on the host. shrinking.py puts dialects.h in front, and these macros:

   ELEMENT, DECODE(bits)   how a number is stored, and its value
   COMPLEX                 whether an element is two numbers, whose magnitude is shown
   CHANNELS                1 to 4
   BATCH_AXES              how many axes run over the tiles
   PAINTING                which of the two kernels to compile */

typedef signed8 position;

/* Strides are in bytes. */
typedef struct {
    position items, start, height, width, row_stride, column_stride, channel_stride;
    /* The survey takes each tile in this many parts. */
    position parts;
    /* A painted pixel stands for a block of the whole grid. `range_step` is 0 if all tiles have one range. */
    position tiles, columns, cell_width, cell_height, whole_width, whole_height, block_width, block_height;
    position range_step;
    position batch_extents[BATCH_AXES], batch_strides[BATCH_AXES];
} Plan;

#define COLOURS (CHANNELS < 3 ? CHANNELS : 3)
#define ENDLESS ((real)BITS_FLOAT(0x7F800000u))

FUNCTION position tile_start(GLOBAL const Plan *plan, position tile) {
    position start = plan->start;
    for (int axis = BATCH_AXES - 1; axis >= 0; axis--) {
        start += tile % plan->batch_extents[axis] * plan->batch_strides[axis];
        tile /= plan->batch_extents[axis];
    }
    return start;
}

FUNCTION real value_at(GLOBAL const bits1 *bytes) {
    GLOBAL const ELEMENT *numbers = (GLOBAL const ELEMENT *)bytes;
#if COMPLEX
    return hypot(numbers[0], numbers[1]);
#else
    return (real)DECODE(numbers[0]);
#endif
}

FUNCTION int mark_of(real value) {
    return value != value ? 1 : value == ENDLESS ? 2 : value == -ENDLESS ? 4 : 0;
}

#if !PAINTING

/* Each item gives its least and its greatest finite value, and its counts of NaN, +inf and -inf. */
KERNEL void shrink(GLOBAL const bits1 *array, GLOBAL const Plan *plan, GLOBAL real *found) {
    const position item = ITEM_X;
    if (item >= plan->items) return;
    const position start = tile_start(plan, item / plan->parts);
    real low = ENDLESS, high = -ENDLESS;
    bits4 counts[3] = {0, 0, 0};
    /* Neighbouring items read neighbouring elements, which a GPU fetches together. */
    for (position index = item % plan->parts; index < plan->height * plan->width; index += plan->parts) {
        const position at = start + index / plan->width * plan->row_stride + index % plan->width * plan->column_stride;
        EACH(channel, CHANNELS, 1) {
            const real value = value_at(array + at + channel * plan->channel_stride);
            const int mark = mark_of(value);
            EACH(kind, 3, 1) counts[kind] += mark >> kind & 1;
            if (!mark && channel < COLOURS) {
                low = value < low ? value : low;
                high = value > high ? value : high;
            }
        }
    }
    found[5 * item] = low;
    found[5 * item + 1] = high;
    EACH(kind, 3, 1) found[5 * item + 2 + kind] = (real)counts[kind];
}

#else

FUNCTION int step_of(real value, real low, real high) {
    const real level = (value / 2 - low / 2) / (high / 2 - low / 2);
    return level > 0 ? (int)((level < 1 ? level : 1) * 255 + (real)0.5f) : 0;
}

/* Each item gives a block's mean colour and its mark. `palette` has 256 colours, and then the background. */
KERNEL void shrink(GLOBAL const bits1 *array, GLOBAL const Plan *plan, GLOBAL const real *ranges,
                   GLOBAL const bits1 *palette, GLOBAL bits1 *pixels) {
    const position item = ITEM_X;
    if (item >= plan->items) return;
    const position across = (plan->whole_width + plan->block_width - 1) / plan->block_width;
    const position left = item % across * plan->block_width, top = item / across * plan->block_height;
    bits8 sums[3] = {0, 0, 0}, count = 0;
    int mark = 0;
    for (position y = top; y < top + plan->block_height && y < plan->whole_height; y++) {
        const position row = y % plan->cell_height, first_tile = y / plan->cell_height * plan->columns;
        for (position x = left; x < left + plan->block_width && x < plan->whole_width; x++, count++) {
            const position column = x % plan->cell_width, tile = first_tile + x / plan->cell_width;
            if (row >= plan->height || column >= plan->width || tile >= plan->tiles) {
                EACH(part, 3, 1) sums[part] += palette[3 * 256 + part];
                continue;
            }
            const position at = tile_start(plan, tile) + row * plan->row_stride + column * plan->column_stride;
            const real low = ranges[tile * plan->range_step], high = ranges[tile * plan->range_step + 1];
            EACH(channel, CHANNELS, 1) {
                const real value = value_at(array + at + channel * plan->channel_stride);
                const int step = step_of(value, low, high);
                mark |= mark_of(value);
                if (CHANNELS == 1) {
                    EACH(part, 3, 1) sums[part] += palette[3 * step + part];
                } else if (channel < COLOURS) {
                    sums[channel % 3] += step;
                }
            }
        }
    }
    EACH(part, 3, 1) pixels[4 * item + part] = (bits1)((sums[part] + count / 2) / count);
    pixels[4 * item + 3] = (bits1)mark;
}

#endif
