/* The variants of sample.c that the extension has. Every other sampling pass on the host is NumPy's.

   variants.h explains a FORM. RGB is `packed`, or `strided` in any way. YUV has its subsampled chroma in `pairs`, in
   planes that are `halves` of luma's width, or with its samples any distance `apart`. The work is the kind of
   resizing. Each form adds about half a second to the build. */

/* YUV into RGBA8 and RGB8. */
#define FORM u1, 1, pairs, u1, 4, packed, 012x, same_size
#include "sampling_variant.h"
#define FORM u1, 1, halves, u1, 4, packed, 012x, same_size
#include "sampling_variant.h"
#define FORM u1, 1, apart, u1, 4, packed, 012x, same_size
#include "sampling_variant.h"
#define FORM u2, 1, apart, u1, 4, packed, 012x, same_size
#include "sampling_variant.h"
#define FORM u1, 1, apart, u1, 3, strided, 012, same_size
#include "sampling_variant.h"
#define FORM u1, 1, apart, u1, 4, packed, 012x, bilinear
#include "sampling_variant.h"

/* RGBA8 for an encoder. */
#define FORM u1, 4, packed, u1, 1, pairs, 012, same_size
#include "sampling_variant.h"
#define FORM u1, 4, packed, u1, 1, halves, 012, same_size
#include "sampling_variant.h"

/* RGBA8 for a model, or as a smaller picture. */
#define FORM u1, 4, packed, f4, 3, strided, 012, bilinear
#include "sampling_variant.h"
#define FORM u1, 4, packed, u1, 3, strided, 012, bilinear
#include "sampling_variant.h"

/* A model's output, or a camera's, into RGBA8. */
#define FORM f4, 3, strided, u1, 4, packed, 012x, bilinear
#include "sampling_variant.h"
#define FORM u1, 3, strided, u1, 4, packed, 012x, bilinear
#include "sampling_variant.h"
#define FORM f4, 3, strided, u1, 4, packed, 012x, nearest
#include "sampling_variant.h"
