/* The variants that the extension has. Every other conversion on the host is NumPy's.

   A FORM gives the type, channel count and arrangement of the source, the same of the target, the source channel of
   each target channel (x is opaque), and the arithmetic. Channels are `packed` together, or `planar`, with the
   planes at any distance. Values are `cast`, `scaled`, `normalized` (an integer is divided by its highest level, and
   scaled) or `divided` (by any number, and scaled). Each form adds about a tenth of a second to the build. */

/* Channels that stay as they are, of any number: flips, regions and casts. */
#define FORM u1, 1, packed, u1, 1, packed, 0, cast
#include "conversion_variant.h"
#define FORM u2, 1, packed, u2, 1, packed, 0, cast
#include "conversion_variant.h"
#define FORM u4, 1, packed, u4, 1, packed, 0, cast
#include "conversion_variant.h"
#define FORM f4, 1, packed, f2, 1, packed, 0, cast
#include "conversion_variant.h"
#define FORM f2, 1, packed, f4, 1, packed, 0, cast
#include "conversion_variant.h"
#define FORM f4, 1, packed, u1, 1, packed, 0, scaled
#include "conversion_variant.h"
#define FORM u1, 1, packed, f4, 1, packed, 0, normalized
#include "conversion_variant.h"
#define FORM f2, 1, packed, u1, 1, packed, 0, scaled
#include "conversion_variant.h"
#define FORM u1, 1, packed, f2, 1, packed, 0, normalized
#include "conversion_variant.h"

/* Bytes and RGBA8. */
#define FORM u1, 4, packed, u1, 4, packed, 2103, cast
#include "conversion_variant.h"
#define FORM u1, 1, packed, u1, 4, packed, 000x, cast
#include "conversion_variant.h"
#define FORM u1, 3, packed, u1, 4, packed, 012x, cast
#include "conversion_variant.h"
#define FORM u1, 4, packed, u1, 3, packed, 012, cast
#include "conversion_variant.h"
#define FORM u1, 3, packed, u1, 4, packed, 210x, cast
#include "conversion_variant.h"
#define FORM u1, 4, packed, u1, 3, packed, 210, cast
#include "conversion_variant.h"
#define FORM u1, 3, planar, u1, 4, packed, 012x, cast
#include "conversion_variant.h"
#define FORM u1, 4, packed, u1, 3, planar, 012, cast
#include "conversion_variant.h"
#define FORM u1, 4, planar, u1, 4, packed, 0123, cast
#include "conversion_variant.h"
#define FORM u1, 4, packed, u1, 4, planar, 0123, cast
#include "conversion_variant.h"

/* float32 and RGBA8. */
#define FORM f4, 1, packed, u1, 4, packed, 000x, scaled
#include "conversion_variant.h"
#define FORM f4, 3, planar, u1, 4, packed, 012x, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f4, 3, planar, 012, normalized
#include "conversion_variant.h"
#define FORM f4, 4, planar, u1, 4, packed, 0123, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f4, 4, planar, 0123, normalized
#include "conversion_variant.h"
#define FORM f4, 3, packed, u1, 4, packed, 012x, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f4, 3, packed, 012, normalized
#include "conversion_variant.h"
#define FORM f4, 3, packed, u1, 4, packed, 210x, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f4, 3, packed, 210, normalized
#include "conversion_variant.h"
#define FORM f4, 4, packed, u1, 4, packed, 0123, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f4, 4, packed, 0123, normalized
#include "conversion_variant.h"
#define FORM f4, 4, packed, u1, 4, packed, 2103, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f4, 4, packed, 2103, normalized
#include "conversion_variant.h"

/* float16 and RGBA8. */
#define FORM f2, 3, planar, u1, 4, packed, 012x, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f2, 3, planar, 012, normalized
#include "conversion_variant.h"
#define FORM f2, 4, planar, u1, 4, packed, 0123, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f2, 4, planar, 0123, normalized
#include "conversion_variant.h"
#define FORM f2, 3, packed, u1, 4, packed, 012x, scaled
#include "conversion_variant.h"
#define FORM u1, 4, packed, f2, 3, packed, 012, normalized
#include "conversion_variant.h"

/* RGB8. */
#define FORM u1, 3, packed, u1, 3, packed, 210, cast
#include "conversion_variant.h"
#define FORM u1, 3, planar, u1, 3, packed, 012, cast
#include "conversion_variant.h"
#define FORM u1, 3, packed, u1, 3, planar, 012, cast
#include "conversion_variant.h"
#define FORM f4, 3, planar, u1, 3, packed, 012, scaled
#include "conversion_variant.h"
#define FORM u1, 3, packed, f4, 3, planar, 012, normalized
#include "conversion_variant.h"
#define FORM f2, 3, planar, u1, 3, packed, 012, scaled
#include "conversion_variant.h"
#define FORM u1, 3, packed, f2, 3, planar, 012, normalized
#include "conversion_variant.h"

/* RGBA images of floats. */
#define FORM u4, 3, planar, u4, 4, packed, 012x, cast
#include "conversion_variant.h"
#define FORM u4, 4, packed, u4, 3, planar, 012, cast
#include "conversion_variant.h"
#define FORM u4, 4, planar, u4, 4, packed, 0123, cast
#include "conversion_variant.h"
#define FORM u4, 4, packed, u4, 4, planar, 0123, cast
#include "conversion_variant.h"
#define FORM u4, 3, packed, u4, 4, packed, 012x, cast
#include "conversion_variant.h"
#define FORM u4, 4, packed, u4, 3, packed, 012, cast
#include "conversion_variant.h"
#define FORM f4, 3, planar, f2, 4, packed, 012x, cast
#include "conversion_variant.h"
#define FORM f2, 4, packed, f4, 3, planar, 012, cast
#include "conversion_variant.h"
#define FORM f4, 3, planar, f4, 4, packed, 012x, divided
#include "conversion_variant.h"
#define FORM f4, 4, packed, f4, 3, planar, 012, scaled
#include "conversion_variant.h"
