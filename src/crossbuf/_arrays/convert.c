/* One pass of a conversion. It needs texels.h and these macros, which kernel.py puts in front:

   SOURCE_ and TARGET_ STEP, CHANNEL_STEP   bytes to the next texel in a row, and to the next channel
   GROUP, APART               a step converts GROUP texels: neighbours, or spread evenly over the row
   LANE(c)                    the source channel of target channel c; -1 is an opaque alpha
   PER_CHANNEL                whether each target channel has coefficients of its own
   OUTER                      how many axes lie outside a row
   SERIAL                     one work item takes this many steps along a row, which suits a CPU */

typedef struct {
    signed8 steps, rows;
    signed8 source_step, source_channel_step, target_step, target_channel_step;
    signed8 extents[OUTER], source_strides[OUTER], target_strides[OUTER];
    signed8 x, y, z;
    bits8 opaque;
    Scaling scaling;
} Parameters;

/* Every load comes before the first store, so that all of them are in flight together. */
FUNCTION void convert_group(SOURCE_MEMORY source, Place from, TARGET_MEMORY target, Place to, target_bits opaque,
                            const Scaling *scaling) {
    source_bits given[GROUP][SOURCE_CHANNELS];
    EACH(texel, GROUP, SOURCE_RUN_TEXELS) EACH(channel, SOURCE_CHANNELS, SOURCE_RUN_CHANNELS) {
        source_bits run[SOURCE_RUN_TEXELS * SOURCE_RUN_CHANNELS];
        load_run(run, source, from, texel, channel);
        EACH(t, SOURCE_RUN_TEXELS, 1) EACH(c, SOURCE_RUN_CHANNELS, 1) {
            given[texel + t][channel + c] = run[t * SOURCE_RUN_CHANNELS + c];
        }
    }
    EACH(texel, GROUP, TARGET_RUN_TEXELS) EACH(channel, TARGET_CHANNELS, TARGET_RUN_CHANNELS) {
        target_bits run[TARGET_RUN_TEXELS * TARGET_RUN_CHANNELS];
        EACH(t, TARGET_RUN_TEXELS, 1) EACH(c, TARGET_RUN_CHANNELS, 1) {
            const int lane = LANE(channel + c);
            run[t * TARGET_RUN_CHANNELS + c] =
                lane < 0 ? opaque : convert_value(given[texel + t][lane], scaling, PER_CHANNEL ? channel + c : 0);
        }
        store_run(run, target, to, texel, channel);
    }
}

KERNEL void convert(SOURCE_MEMORY source, signed8 source_start, TARGET_MEMORY target, signed8 target_start,
                    const Parameters p) {
    const position steps = (position)p.steps, gap = APART ? steps : 1;
    const Scaling scaling = p.scaling;
#if SOURCE_ACCESS != IMAGE
    source += source_start;
#endif
#if TARGET_ACCESS != IMAGE
    target += target_start;
#endif
    for (position row = ITEM_Y; row < (position)p.rows; row += ITEMS_Y) {
        position source_row = 0, target_row = 0, index[OUTER];
        counter rest = row;
        EACH(inner, OUTER, 1) {
            const int axis = OUTER - 1 - inner;
            index[axis] = axis ? rest % (counter)p.extents[axis] : rest;
            if (axis) rest /= (counter)p.extents[axis];
            source_row += index[axis] * (position)p.source_strides[axis];
            target_row += index[axis] * (position)p.target_strides[axis];
        }
        const int y = (int)(p.y + index[OUTER - 1]), z = (int)(p.z + index[0]);

#if SERIAL
        const position first = ITEM_X * SERIAL, end = first + SERIAL < steps ? first + SERIAL : steps;
        INDEPENDENT for (position step = first; step < end; step++) {
#else
        const position step = ITEM_X;
        if (step < steps) {
#endif
            const position x = APART ? step : step * GROUP;
            const int column = (int)(p.x + x);
            const Place from = {source_row + x * SOURCE_STEP, SOURCE_STEP, SOURCE_CHANNEL_STEP, gap, column, y, z};
            const Place to = {target_row + x * TARGET_STEP, TARGET_STEP, TARGET_CHANNEL_STEP, gap, column, y, z};
            convert_group(source, from, target, to, (target_bits)p.opaque, &scaling);
        }
    }
}
