/* Handles, evaluation, pointers and locks. */
#include "standin.h"

enum { LIVE = 0xAF11FE };

static int locks, handles;

int standin_locks(void) { return locks; }
int standin_handles(void) { return handles; }

size_t size_of(int type) { return (size_t[TYPE_COUNT]){4, 8, 8, 16, 1, 4, 4, 1, 8, 8, 2, 2, 2, 1}[type]; }

dim_t elements(const Array *array) { return array->dims[0] * array->dims[1] * array->dims[2] * array->dims[3]; }

static size_t bytes(const Array *array) { return elements(array) * size_of(array->type); }

static void check_handle(const Array *array) {
    if (!array || array->magic != LIVE) misuse("not a live array");
}

static af_err check_backend(const Array *array) {
    check_handle(array);
    if (array->device->backend == active_device()->backend) return 0;
    return fail(ERR_BACKEND_MISMATCH, "The array belongs to another back end");
}

af_err check_array(const Array *array) {
    TRY(check_backend(array));
    return array->device == active_device() ? 0 : fail(ERR_DEVICE, "The array belongs to another device");
}

static void make_dense(Array *array) {
    array->offset = array->view = 0;
    for (int axis = 0; axis < 4; axis++)
        array->strides[axis] = axis ? array->strides[axis - 1] * array->dims[axis - 1] : 1;
}

Array *new_array(int type, unsigned axes, const dim_t *dims, void *values) {
    Array *array = malloc(sizeof *array);
    *array = (Array){LIVE, active_device(), type, {axes > 0, 1, 1, 1}};
    for (unsigned axis = 0; axis < axes; axis++) array->dims[axis] = dims[axis];
    make_dense(array);
    array->lazy = values ? values : calloc(bytes(array) + 1, 1);
    handles++;
    return array;
}

void *values_of(const Array *array) {
    size_t size = size_of(array->type);
    char *values = malloc(bytes(array) + 1);
    if (array->lazy) return memcpy(values, array->lazy, bytes(array));
    char *all = malloc(array->block->size + 1);
    download(array->block, all);
    for (dim_t index = 0; index < elements(array); index++) {
        dim_t place = array->offset, rest = index;
        for (int axis = 0; axis < 4; rest /= array->dims[axis++])
            place += rest % array->dims[axis] * array->strides[axis];
        memcpy(values + index * size, all + place * size, size);
    }
    free(all);
    return values;
}

af_err af_eval(Array *array) {
    TRY(check_array(array));
    if (array->lazy) array->block = new_block(array->device, array->lazy, bytes(array));
    array->lazy = NULL;
    return 0;
}

af_err af_create_handle(Array **result, unsigned axes, const dim_t *dims, int type) {
    return af_eval(*result = new_array(type, axes, dims, NULL));
}

af_err af_create_array(Array **result, const void *values, unsigned axes, const dim_t *dims, int type) {
    *result = new_array(type, axes, dims, NULL);
    memcpy((*result)->lazy, values, bytes(*result));
    return af_eval(*result);
}

af_err af_retain_array(Array **result, const Array *array) {
    TRY(check_backend(array));
    *result = memcpy(malloc(sizeof *array), array, sizeof *array);
    if (array->lazy) (*result)->lazy = values_of(array);
    else array->block->users++;
    return handles++, 0;
}

af_err af_release_array(Array *array) {
    if (!array) return 0;
    check_handle(array);
    if (array->lazy) free(array->lazy);
    else drop_block(array->block);
    array->magic = 0;
    return handles--, 0;
}

af_err af_get_data_ptr(void *target, Array *array) {
    TRY(af_eval(array));
    void *values = values_of(array);
    memcpy(target, values, bytes(array));
    return free(values), 0;
}

/* Like the real one on the CPU, it waits first and evaluates afterwards. */
af_err af_get_raw_ptr(void **result, Array *array) {
    TRY(check_array(array));
    if (array->device->backend == CPU) finish(array->device);
    af_eval(array);
    return *result = array->block->pointer, 0;
}

static af_err set_lock(Array *array, bool locked) {
    TRY(af_eval(array));
    locks += locked - array->block->locked;
    return array->block->locked = locked, 0;
}

af_err af_lock_array(Array *array) { return set_lock(array, true); }
af_err af_unlock_array(Array *array) { return set_lock(array, false); }

af_err af_get_device_ptr(void **result, Array *array) {
    TRY(af_eval(array));
    if (array->view || array->block->users > 1) {
        Block *copy = new_block(array->device, values_of(array), bytes(array));
        drop_block(array->block);
        array->block = copy;
        make_dense(array);
    }
    set_lock(array, true);
    return af_get_raw_ptr(result, array);
}

#define QUERY(name, type, check, value)            \
    af_err name(type *result, const Array *array) { \
        TRY(check);                                 \
        return *result = (value), 0;                \
    }

static unsigned axes_of(const Array *array) {
    unsigned axes = 4;
    while (axes > 1 && array->dims[axes - 1] == 1) axes--;
    return elements(array) ? axes : 0;
}

QUERY(af_get_backend_id, int, (check_handle(array), 0), array->device->backend)
QUERY(af_get_device_id, int, check_backend(array), array->device->number)
QUERY(af_get_type, int, check_backend(array), array->type)
QUERY(af_get_numdims, unsigned, check_backend(array), axes_of(array))
QUERY(af_get_elements, dim_t, check_backend(array), elements(array))
QUERY(af_get_offset, dim_t, check_array(array), array->offset)
QUERY(af_is_sparse, bool, check_backend(array), false)
QUERY(af_is_empty, bool, check_backend(array), !elements(array))
QUERY(af_get_data_ref_count, int, check_array(array), array->block ? array->block->users : 0)

#define PER_AXIS(name, field)                                                                     \
    af_err name(dim_t *first, dim_t *second, dim_t *third, dim_t *fourth, const Array *array) {   \
        TRY(check_backend(array));                                                                \
        *first = array->field[0], *second = array->field[1];                                      \
        *third = array->field[2], *fourth = array->field[3];                                      \
        return 0;                                                                                 \
    }

PER_AXIS(af_get_dims, dims)
PER_AXIS(af_get_strides, strides)
