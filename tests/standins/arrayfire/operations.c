/* The few operations that the tests and the example use. All but indexing give lazy arrays. */
#include <math.h>

#include "standin.h"

#define EACH(index, array) for (dim_t index = 0; index < elements(array); index++)
#define ONLY_F32(type) \
    if (type != F32) return fail(ERR_NOT_SUPPORTED, "The stand-in computes in f32 only")

af_err af_constant(Array **result, double value, unsigned axes, const dim_t *dims, int type) {
    ONLY_F32(type);
    Array *made = *result = new_array(F32, axes, dims, NULL);
    EACH(index, made) ((float *)made->lazy)[index] = value;
    return 0;
}

/* The Python package makes one of these to see whether a library works. */
af_err af_randu(Array **result, unsigned axes, const dim_t *dims, int type) {
    return af_constant(result, 0.5, axes, dims, type);
}

af_err af_range(Array **result, unsigned axes, const dim_t *dims, int axis, int type) {
    TRY(af_constant(result, 0, axes, dims, type));
    Array *made = *result;
    EACH(index, made) ((float *)made->lazy)[index] = index / made->strides[axis] % made->dims[axis];
    return 0;
}

#define ELEMENTWISE(a, b, formula)                                                                  \
    TRY(check_array(a));                                                                            \
    TRY(check_array(b));                                                                            \
    ONLY_F32((a->type | b->type));                                                                  \
    if (memcmp(a->dims, b->dims, sizeof a->dims)) return fail(ERR_SIZE, "The dimensions differ");   \
    float *x = values_of(a), *y = values_of(b);                                                     \
    EACH(i, a) x[i] = formula;                                                                      \
    free(y);                                                                                        \
    return *result = new_array(F32, 4, a->dims, x), 0

af_err af_add(Array **result, Array *a, Array *b, bool batch) { ELEMENTWISE(a, b, x[i] + y[i]); }
af_err af_mul(Array **result, Array *a, Array *b, bool batch) { ELEMENTWISE(a, b, x[i] * y[i]); }
af_err af_sin(Array **result, Array *a) { ELEMENTWISE(a, a, sinf(x[i])); }
af_err af_cos(Array **result, Array *a) { ELEMENTWISE(a, a, cosf(x[i])); }

af_err af_transpose(Array **result, Array *array, bool conjugate) {
    TRY(check_array(array));
    dim_t rows = array->dims[0], columns = array->dims[1];
    size_t size = size_of(array->type);
    char *values = values_of(array);
    *result = new_array(array->type, 4, (dim_t[]){columns, rows, array->dims[2], array->dims[3]}, NULL);
    EACH(index, array) {
        dim_t within = index % (rows * columns), place = index - within + within / rows + within % rows * columns;
        memcpy((char *)(*result)->lazy + place * size, values + index * size, size);
    }
    return free(values), 0;
}

af_err af_join_many(Array **result, int axis, unsigned count, Array **parts) {
    dim_t rows = parts[0]->dims[0];
    float *joined = malloc(rows * count * sizeof *joined);
    for (unsigned part = 0; part < count; part++) {
        TRY(check_array(parts[part]));
        ONLY_F32(parts[part]->type);
        if (axis != 1 || elements(parts[part]) != rows) return fail(ERR_NOT_SUPPORTED, "Only columns join");
        float *values = values_of(parts[part]);
        memcpy(joined + part * rows, values, rows * sizeof *joined);
        free(values);
    }
    return *result = new_array(F32, 2, (dim_t[]){rows, count}, joined), 0;
}

typedef struct {
    double begin, end, step;
    bool is_sequence, is_batch;
} Index;

af_err af_index_gen(Array **result, Array *array, dim_t axes, const Index *indices) {
    TRY(af_eval(array));
    for (int axis = 0; axis < axes; axis++)
        if (!indices[axis].is_sequence) return fail(ERR_NOT_SUPPORTED, "Only sequences index");
    af_retain_array(result, array);
    Array *view = *result;
    view->view = true;
    for (int axis = 0; axis < axes; axis++) {
        dim_t begin = indices[axis].begin, end = indices[axis].end, step = indices[axis].step;
        /* No step means the whole axis. Both ends are included, and may count from the last. */
        if (!step) continue;
        if (begin < 0) begin += array->dims[axis];
        if (end < 0) end += array->dims[axis];
        view->offset += begin * array->strides[axis];
        view->dims[axis] = (end - begin) / step + 1;
        view->strides[axis] *= step;
    }
    return 0;
}
