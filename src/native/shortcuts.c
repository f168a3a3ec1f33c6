/* Repeats a `write`, `read` or block that Python has already checked and compiled: see
   crossbuf/_resources/shortcuts.py. Whatever is out of the ordinary is left to Python. */

#include "executor.h"

#define ARRAY_IS_WRITEABLE 0x0400
/* Programs are compiled for an array's address modulo this. */
#define ALIGNMENT 16

/* The objects are in the order of the constructor's arguments. */
typedef struct {
    PyObject_HEAD
    /* The call's arguments but its array, and the program with its two sections. */
    PyObject *request, *program, *entry, *exit;
    /* What `Ownership.claim` looks at. */
    PyObject *ownership, *holder, *home, *retired;
    /* For a block: what gives its array, and the program's list for that. */
    PyObject *give, *given;
    /* For a batch: a tuple with a shortcut for each resource but the first, which serves only to claim it. */
    PyObject *others;
    /* For a transfer: the array's type. Without `recognise` it is NumPy's, and `geometry` has its shape and strides. */
    PyObject *kind, *recognise, *dtype, *geometry;
    /* What is told of an array that has been filled, and the program's operand with its cell for the address. */
    PyObject *written, *operand, *cell;
    /* The address modulo ALIGNMENT. From `low` up to `high`, the array would overlap the resource. */
    unsigned long long residue, low, high;
    /* Whether it is a `read`. */
    int fills;
} Shortcut;

#define OBJECTS(shortcut, object) \
    for (PyObject **object = &(shortcut)->request; object <= &(shortcut)->cell; object++)

typedef struct {
    PyObject_HEAD
    PyObject *resource, *stream, *shortcuts, *shortcut;
    /* While the block is open, one of these is set: its claim, or the Python block that took over. */
    PyObject *claim, *deputy;
    PyObject *weak_references;
} Block;

static PyObject *shortcut_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"request", "program", "entry", "exit", "ownership", "holder", "home", "retired",
                            "give", "given", "others", "kind", "recognise", "dtype", "geometry", "written", "operand",
                            "cell", "residue", "low", "high", "fills", NULL};
    Shortcut parsed = {.request = NULL}, *s = &parsed;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!O!OOOO!OO|$OO!O!OOOSOOO!KKKp", names, &PyTuple_Type,
                                     &s->request, executor_type, &s->program, &s->entry, &s->exit, &s->ownership,
                                     &PyDict_Type, &s->holder, &s->home, &s->retired, &s->give, &PyList_Type,
                                     &s->given, &PyTuple_Type, &s->others, &s->kind, &s->recognise, &s->dtype,
                                     &s->geometry, &s->written, &s->operand, array_type, &s->cell, &s->residue,
                                     &s->low, &s->high, &s->fills))
        return NULL;
    Shortcut *self = (Shortcut *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    parsed.ob_base = self->ob_base;
    *self = parsed;
    OBJECTS(self, object) *object = *object == Py_None ? NULL : Py_XNewRef(*object);
    return (PyObject *)self;
}

/* The functions below that return an int give 1 for yes, 0 for no, and -1 with an exception set. */

/* An error while a user's object is compared or looked at only means that Python has to see to the call. */
static int no_unless_interrupted(void) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return -1;
    PyErr_Clear();
    return 0;
}

static int is_same(PyObject *before, PyObject *now);

/* Whether the tuple `before` has the same `count` items as `now`. */
static int has_items(PyObject *before, PyObject *const *now, Py_ssize_t count) {
    int same = Py_SIZE(before) == count;
    for (Py_ssize_t index = 0; same > 0 && index < count; index++)
        if (ITEMS(before)[index] != now[index]) same = is_same(ITEMS(before)[index], now[index]);
    return same;
}

/* `==` is not enough: it finds no difference between 1 and True, or between 0.1 and numpy.float16(0.1). */
static int is_same(PyObject *before, PyObject *now) {
    if (Py_TYPE(before) != Py_TYPE(now)) return 0;
    if (PyTuple_CheckExact(now)) return has_items(before, ITEMS(now), Py_SIZE(now));
    if (PyList_CheckExact(now)) {
        PyObject *first = PyList_AsTuple(before), *second = first ? PyList_AsTuple(now) : NULL;
        int same = second ? has_items(first, ITEMS(second), Py_SIZE(second)) : -1;
        Py_XDECREF(first);
        Py_XDECREF(second);
        return same;
    }
    int same = PyObject_RichCompareBool(before, now, Py_EQ);
    /* An equal slice may still hold floats, which this refuses. */
    Py_ssize_t start, stop, step;
    return same > 0 && PySlice_Check(now) && PySlice_Unpack(now, &start, &stop, &step) ? -1 : same;
}

static int asks_the_same(PyObject *request, PyObject *const *arguments, Py_ssize_t count) {
    int same = has_items(request, arguments, count);
    return same < 0 ? no_unless_interrupted() : same;
}

static int is_like_numpy_array(const Shortcut *shortcut, const Array *array) {
    size_t size = (size_t)array->rank * sizeof(Py_ssize_t);
    const char *geometry = PyBytes_AsString(shortcut->geometry);
    if ((size_t)Py_SIZE(shortcut->geometry) != 2 * size || (shortcut->fills && !(array->flags & ARRAY_IS_WRITEABLE)))
        return 0;
    if (size && (memcmp(geometry, array->shape, size) || memcmp(geometry + size, array->strides, size))) return 0;
    int same = PyObject_RichCompareBool(shortcut->dtype, array->dtype, Py_EQ);
    return same < 0 ? no_unless_interrupted() : same;
}

/* Whether the shortcut's program serves `array`. If so, `address` is set. */
static int serves(const Shortcut *shortcut, PyObject *array, uint64_t *address) {
    if (shortcut->recognise) {
        PyObject *found = PyObject_CallFunctionObjArgs(shortcut->recognise, array, NULL);
        *address = found && found != Py_None ? PyLong_AsUnsignedLongLong(found) : 0;
        Py_XDECREF(found);
        if (PyErr_Occurred()) return no_unless_interrupted();
    } else {
        int like = is_like_numpy_array(shortcut, (Array *)array);
        if (like <= 0) return like;
        *address = (uintptr_t)((Array *)array)->data;
    }
    int overlaps = shortcut->low <= *address && *address < shortcut->high;
    return *address && *address % ALIGNMENT == shortcut->residue && !overlaps;
}

static int attribute_is_true(PyObject *object, PyObject *name) {
    PyObject *value = PyObject_GetAttr(object, name);
    int truth = value ? PyObject_IsTrue(value) : -1;
    Py_XDECREF(value);
    return truth;
}

static int is_listed(PyObject *shortcuts, const Shortcut *shortcut) {
    for (Py_ssize_t index = 0; index < Py_SIZE(shortcuts); index++)
        if (PyList_GetItem(shortcuts, index) == (PyObject *)shortcut) return 1;
    return 0;
}

/* `Ownership.claim`, if it would find nothing to do or to object to. No other thread runs during this. */
static int take_one_claim(const Shortcut *shortcut, PyObject *claim) {
    if (PyDict_Size(shortcut->holder)) return 0;
    int untidy = PyObject_IsTrue(shortcut->retired);
    untidy = untidy ? untidy : attribute_is_true(shortcut->home, lost_name);
    if (untidy) return untidy < 0 ? -1 : 0;

    PyObject *last = PyObject_GetAttr(shortcut->ownership, program_name);
    if (!last) return -1;
    PyObject *stop = PyObject_TypeCheck(last, executor_type) ? ((Executor *)last)->stop : NULL;
    int taken = stop && stop != Py_None ? 0 : PyDict_SetItem(shortcut->holder, Py_None, claim) ? -1 : 1;
    if (taken > 0 && last != shortcut->program && PyObject_SetAttr(shortcut->ownership, program_name, shortcut->program)) {
        PyDict_Clear(shortcut->holder);
        taken = -1;
    }
    Py_DECREF(last);
    return taken;
}

static const Shortcut *other_at(const Shortcut *shortcut, Py_ssize_t index) {
    if (!shortcut->others || index >= Py_SIZE(shortcut->others)) return NULL;
    return (Shortcut *)PyTuple_GetItem(shortcut->others, index);
}

static void release_claim(const Shortcut *shortcut, PyObject *claim) {
    const Shortcut *member = shortcut;
    for (Py_ssize_t index = 0; member; member = other_at(shortcut, index++))
        if (PyDict_GetItem(member->holder, Py_None) == claim) PyDict_Clear(member->holder);
}

/* Claims all of the shortcut's resources, or none. */
static int take_claim(PyObject *shortcuts, const Shortcut *shortcut, PyObject *claim) {
    int taken = is_listed(shortcuts, shortcut);
    const Shortcut *member = shortcut;
    for (Py_ssize_t index = 0; taken > 0 && member; member = other_at(shortcut, index++))
        taken = take_one_claim(member, claim);
    if (taken <= 0 && shortcut->others) release_claim(shortcut, claim);
    return taken;
}

static int run(const Shortcut *shortcut, PyObject *section) {
    return run_section((Executor *)shortcut->program, section);
}

/* Call the program's `recover(error)` or `abandon()` for the exception that is set. */
static void handle_failure(const Shortcut *shortcut, int abandon) {
    PyObject *error = take_error();
    Py_XDECREF(abandon ? PyObject_CallMethod(shortcut->program, "abandon", NULL)
                       : PyObject_CallMethod(shortcut->program, "recover", "(O)", error));
    raise_again(error);
}

static int transfer_claimed(const Shortcut *shortcut, PyObject *array, uint64_t address) {
    *(uint64_t *)((Array *)shortcut->cell)->data = address;
    int failed = PyObject_SetAttr(shortcut->operand, owner_name, array) || run(shortcut, shortcut->entry);
    PyObject *error = failed ? take_error() : NULL;
    failed |= PyObject_SetAttr(shortcut->operand, owner_name, Py_None);
    raise_again(error);
    if (!failed && shortcut->written) {
        PyObject *result = PyObject_CallFunctionObjArgs(shortcut->written, array, NULL);
        failed = !result;
        Py_XDECREF(result);
    }
    if (failed) handle_failure(shortcut, 0);
    return failed ? -1 : 1;
}

static int check_arguments(PyObject *const *arguments, Py_ssize_t count) {
    if (count >= 3 && PyList_CheckExact(arguments[0])) return 0;
    PyErr_SetString(PyExc_TypeError, "It takes a list of shortcuts, an object, and a request.");
    return -1;
}

/* A new reference to one of the list's shortcuts, or NULL. The list may change whenever Python runs. */
static Shortcut *shortcut_at(PyObject *shortcuts, Py_ssize_t index) {
    PyObject *item = index < Py_SIZE(shortcuts) ? PyList_GetItem(shortcuts, index) : NULL;
    return item && Py_IS_TYPE(item, shortcut_type) ? (Shortcut *)Py_NewRef(item) : NULL;
}

/* Whether one of the shortcuts serves the array and the request. If so, `found` is a new reference to it. */
static int find_transfer(PyObject *const *arguments, Py_ssize_t count, Shortcut **found, uint64_t *address) {
    int status = check_arguments(arguments, count);
    for (Py_ssize_t index = 0; !status && (*found = shortcut_at(arguments[0], index)); index++) {
        if ((PyObject *)Py_TYPE(arguments[1]) == (*found)->kind)
            status = asks_the_same((*found)->request, arguments + 2, count - 2);
        status = status > 0 ? serves(*found, arguments[1], address) : status;
        if (status <= 0) Py_CLEAR(*found);
    }
    return status;
}

static PyObject *has_transfer(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    Shortcut *shortcut = NULL;
    uint64_t address;
    int status = find_transfer(arguments, count, &shortcut, &address);
    Py_CLEAR(shortcut);
    return status < 0 ? NULL : PyBool_FromLong(status);
}

static PyObject *repeat_transfer(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    Shortcut *shortcut = NULL;
    uint64_t address = 0;
    int status = find_transfer(arguments, count, &shortcut, &address);
    if (status > 0) {
        PyObject *claim = PyList_New(0);
        status = claim ? take_claim(arguments[0], shortcut, claim) : -1;
        if (status > 0) {
            status = transfer_claimed(shortcut, arguments[1], address);
            release_claim(shortcut, claim);
        }
        Py_XDECREF(claim);
        Py_DECREF(shortcut);
    }
    return status < 0 ? NULL : PyBool_FromLong(status);
}

static PyObject *repeat_block(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    int status = check_arguments(arguments, count);
    Shortcut *shortcut;
    for (Py_ssize_t index = 0; !status && (shortcut = shortcut_at(arguments[0], index)); index++) {
        status = asks_the_same(shortcut->request, arguments + 3, count - 3);
        Block *block = status > 0 ? (Block *)PyType_GenericAlloc(block_type, 0) : NULL;
        if (block) {
            block->shortcuts = Py_NewRef(arguments[0]);
            block->resource = Py_NewRef(arguments[1]);
            block->stream = Py_NewRef(arguments[2]);
            block->shortcut = (PyObject *)shortcut;
            return (PyObject *)block;
        }
        Py_DECREF(shortcut);
    }
    return status ? NULL : Py_NewRef(Py_None);
}

static void replace(PyObject **field, PyObject *value) {
    PyObject *before = *field;
    *field = Py_XNewRef(value);
    Py_XDECREF(before);
}

static PyObject *enter_by_deputy(Block *self) {
    PyObject *request = ((Shortcut *)self->shortcut)->request;
    PyObject *deputy = PyObject_CallMethod(self->resource, "_block", "(O)", request);
    PyObject *native = deputy ? PyObject_CallMethod(deputy, "__enter__", NULL) : NULL;
    if (native) replace(&self->deputy, deputy);
    Py_XDECREF(deputy);
    return native;
}

static PyObject *enter_claimed(const Shortcut *shortcut) {
    PyObject *native = run(shortcut, shortcut->entry) ? NULL : PyObject_CallNoArgs(shortcut->give);
    if (native && PyList_SetItem(shortcut->given, 0, Py_NewRef(native))) Py_CLEAR(native);
    if (!native) handle_failure(shortcut, 1);
    return native;
}

static PyObject *block_enter(Block *self, PyObject *Py_UNUSED(nothing)) {
    const Shortcut *shortcut = (Shortcut *)self->shortcut;
    PyObject *claim = Py_BuildValue("[N]", PyWeakref_NewRef((PyObject *)self, NULL)), *native = NULL;
    int taken = claim ? take_claim(self->shortcuts, shortcut, claim) : -1;
    if (!taken)
        native = enter_by_deputy(self);
    else if (taken > 0 && (native = enter_claimed(shortcut)))
        replace(&self->claim, claim);
    else if (taken > 0)
        release_claim(shortcut, claim);
    Py_XDECREF(claim);
    return native;
}

static PyObject *block_exit(Block *self, PyObject *const *Py_UNUSED(arguments), Py_ssize_t Py_UNUSED(count)) {
    const Shortcut *shortcut = (Shortcut *)self->shortcut;
    PyObject *claim = self->claim, *deputy = self->deputy;
    self->claim = self->deputy = NULL;
    if (claim) {
        PyObject *stop = ((Executor *)shortcut->program)->stop;
        if (stop && stop != Py_None && run(shortcut, shortcut->exit)) handle_failure(shortcut, 0);
        release_claim(shortcut, claim);
    } else if (deputy) {
        Py_XDECREF(PyObject_CallMethod(deputy, "__exit__", "OOO", Py_None, Py_None, Py_None));
    }
    Py_XDECREF(claim);
    Py_XDECREF(deputy);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static int shortcut_traverse(Shortcut *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)self));
    OBJECTS(self, object) Py_VISIT(*object);
    return 0;
}

static int shortcut_clear(Shortcut *self) {
    OBJECTS(self, object) Py_CLEAR(*object);
    return 0;
}

static int block_traverse(Block *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)self));
    for (PyObject **object = &self->resource; object <= &self->deputy; object++) Py_VISIT(*object);
    return 0;
}

static int block_clear(Block *self) {
    for (PyObject **object = &self->resource; object <= &self->deputy; object++) Py_CLEAR(*object);
    return 0;
}

static void block_dealloc(Block *self) {
    PyObject_GC_UnTrack(self);
    if (self->weak_references) PyObject_ClearWeakRefs((PyObject *)self);
    block_clear(self);
    PyObject_GC_Del(self);
    Py_DECREF(block_type);
}

DEALLOCATOR(shortcut)

PyType_Spec shortcut_spec = {
    "crossbuf._native.Shortcut", sizeof(Shortcut), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    (PyType_Slot[]){{Py_tp_new, shortcut_new}, {Py_tp_traverse, shortcut_traverse}, {Py_tp_clear, shortcut_clear},
                    {Py_tp_dealloc, shortcut_dealloc}, {0, NULL}},
};

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static PyMethodDef block_methods[] = {
    {"__enter__", (PyCFunction)block_enter, METH_NOARGS, NULL}, {"__exit__", FAST(block_exit), NULL}, {0}};
static PyMemberDef block_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Block, weak_references), READONLY, NULL}, {0}};

PyType_Spec block_spec = {
    "crossbuf._native.Block", sizeof(Block), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    (PyType_Slot[]){{Py_tp_methods, block_methods}, {Py_tp_members, block_members}, {Py_tp_traverse, block_traverse},
                    {Py_tp_clear, block_clear}, {Py_tp_dealloc, block_dealloc}, {0, NULL}},
};

PyMethodDef shortcut_functions[] = {
    {"has_transfer", FAST(has_transfer), NULL}, {"repeat_transfer", FAST(repeat_transfer), NULL},
    {"repeat_block", FAST(repeat_block), NULL}, {0}};
