/* What the parts of the optional extension, crossbuf._native, have in common. */

#ifndef CROSSBUF_NATIVE_H
#define CROSSBUF_NATIVE_H

/* A compiled variant of the conversion, which programs call by its address. */
struct conversion {
    const char *name;
    void *function;
};

/* The variants of convert.c and of sample.c for this processor. The last of each has no name. */
const struct conversion *crossbuf_conversions(void);
const struct conversion *crossbuf_samplings(void);

#endif
