/* The executor of crossbuf/_core/executor.py, in C. `Call` in operations.py says what a call's fields mean.

   It knows no API. It calls addresses with integers, compares the answers, and leaves the rest to Python.
   The GIL is released from the first of a row of C calls to the last. */

#include "executor.h"

#define MAX_ARGUMENTS 16
/* Apple's AArch64 packs the parameters that do not fit its registers, so longer calls go through cffi. */
#if defined(__APPLE__) && defined(__aarch64__)
#define MAX_DIRECT_ARGUMENTS 8
#else
#define MAX_DIRECT_ARGUMENTS MAX_ARGUMENTS
#endif
#define NO_POSITION (-1)

typedef uint64_t Word;
typedef Word (*Function)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                         Word);

typedef struct {
    /* NULL if the call is made through `function`, the Python object. */
    Function address;
    /* The bytes of the result: 0 for none, and negative for a signed one. */
    int result_size;
    /* Bit i is set if argument i is the address of a cell, whose value is what the function gets. */
    unsigned from_cells;
    char has_preset, equal;
    Word *cell, preset, expected;
    Py_ssize_t skips, failed, after;
    /* These are borrowed from the record. */
    PyObject *otherwise, *function, *python_arguments, *python_expected;
    Word arguments[MAX_ARGUMENTS];
} Call;

typedef struct {
    PyObject_VAR_HEAD
    PyObject *records;
    Call calls[];
} Calls;

static int read_word(PyObject *number, Word *word) {
    *word = PyLong_AsUnsignedLongLongMask(number);
    return *word == (Word)-1 && PyErr_Occurred() ? -1 : 0;
}

static int read_position(PyObject *number, void *position) {
    *(Py_ssize_t *)position = number == Py_None ? NO_POSITION : PyLong_AsSsize_t(number);
    return !PyErr_Occurred();
}

/* Fill in the C form of the call, unless one of its arguments has none. */
static int bind(Call *call, PyObject *signature, PyObject *address_of) {
    unsigned long long address;
    if (!PyArg_ParseTuple(signature, "Ki", &address, &call->result_size)) return -1;
    Py_ssize_t count = PyTuple_Size(call->python_arguments);
    if (count > MAX_DIRECT_ARGUMENTS) return 0;
    for (int index = 0; index < count; index++) {
        PyObject *argument = PyTuple_GetItem(call->python_arguments, index);
        Word *word = &call->arguments[index];
        if (Py_IS_TYPE(argument, array_type)) {
            *word = (uintptr_t)((Array *)argument)->data;
            call->from_cells |= 1u << index;
            continue;
        }
        PyObject *number =
            PyLong_Check(argument) ? Py_NewRef(argument) : PyObject_CallFunctionObjArgs(address_of, argument, NULL);
        int is_number = number && number != Py_None, status = is_number ? read_word(number, word) : -!number;
        Py_XDECREF(number);
        if (status || !is_number) return status;
    }
    call->address = (Function)(uintptr_t)address;
    return 0;
}

static int read_record(Call *call, PyObject *record, PyObject *signature_of, PyObject *address_of) {
    PyObject *cell, *preset;
    int equal;
    if (!PyArg_ParseTuple(record, "OO!OOOpOnO&O&", &call->function, &PyTuple_Type, &call->python_arguments, &cell,
                          &preset, &call->python_expected, &equal, &call->otherwise, &call->skips, read_position,
                          &call->failed, read_position, &call->after))
        return -1;
    call->equal = (char)equal;
    call->has_preset = preset != Py_None;
    call->otherwise = call->otherwise == Py_None ? NULL : call->otherwise;
    if (Py_IS_TYPE(cell, array_type)) {
        call->cell = (Word *)((Array *)cell)->data;
    } else if (cell != Py_None || call->has_preset) {
        PyErr_SetString(PyExc_TypeError, "The call has no cell for its answer.");
        return -1;
    }
    int is_number = PyLong_Check(call->python_expected);
    if ((is_number && read_word(call->python_expected, &call->expected)) ||
        (call->has_preset && read_word(preset, &call->preset)))
        return -1;
    if (!is_number) return 0;
    PyObject *signature = PyObject_CallFunctionObjArgs(signature_of, call->function, NULL);
    int status = !signature ? -1 : signature == Py_None ? 0 : bind(call, signature, address_of);
    Py_XDECREF(signature);
    return status;
}

static PyObject *calls_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *records, *signature_of, *address_of;
    if (!PyArg_ParseTuple(arguments, "O!OO", &PyTuple_Type, &records, &signature_of, &address_of)) return NULL;
    Calls *self = (Calls *)PyType_GenericAlloc(type, PyTuple_Size(records));
    if (!self) return NULL;
    self->records = Py_NewRef(records);
    for (Py_ssize_t index = 0; self && index < PyTuple_Size(records); index++)
        if (read_record(&self->calls[index], PyTuple_GetItem(records, index), signature_of, address_of))
            Py_CLEAR(self);
    return (PyObject *)self;
}

static int calls_traverse(Calls *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)self));
    Py_VISIT(self->records);
    return 0;
}

static int calls_clear(Calls *self) {
    Py_SET_SIZE(&self->ob_base, 0);
    Py_CLEAR(self->records);
    return 0;
}

static Word call_c(const Call *call) {
    Word filled[MAX_ARGUMENTS];
    const Word *a = call->arguments;
    if (call->from_cells) {
        a = memcpy(filled, a, sizeof filled);
        for (int index = 0; call->from_cells >> index; index++)
            if (call->from_cells >> index & 1) filled[index] = *(Word *)(uintptr_t)filled[index];
    }
    Word result = call->address(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12],
                                a[13], a[14], a[15]);
    if (!call->result_size) return 0;
    /* A narrow result leaves the rest of its register undefined. */
    int unused = 64 - 8 * abs(call->result_size);
    return call->result_size < 0 ? (Word)((int64_t)(result << unused) >> unused) : result << unused >> unused;
}

static int is_wrong(const Call *call, Word result) {
    if (call->has_preset) return result || (*call->cell == call->expected) != call->equal;
    if (call->cell) *call->cell = result;
    return (result == call->expected) != call->equal;
}

static PyObject *result_object(const Call *call, Word result) {
    if (!call->result_size) Py_RETURN_NONE;
    return call->result_size < 0 ? PyLong_FromLongLong((int64_t)result) : PyLong_FromUnsignedLongLong(result);
}

/* `is_wrong` for what a Python object returned, or -1 after an exception. */
static int is_wrong_object(const Call *call, PyObject *result) {
    if (call->has_preset) {
        int failed = PyObject_IsTrue(result);
        return failed < 0 ? -1 : is_wrong(call, (Word)failed);
    }
    int same = PyObject_RichCompareBool(result, call->python_expected, Py_EQ);
    return same < 0 || (call->cell && read_word(result, call->cell)) ? -1 : same != call->equal;
}

/* Give the wrong answer to the call's `otherwise`, and keep what that wants called at the end. */
static int handle_wrong_answer(const Call *call, PyObject *result, PyObject **cleanups) {
    if (!*cleanups && !(*cleanups = PyList_New(0))) return -1;
    PyObject *cleanup = PyObject_CallFunctionObjArgs(call->otherwise, result, NULL);
    int status = !cleanup ? -1 : cleanup == Py_None ? 0 : PyList_Insert(*cleanups, 0, cleanup);
    Py_XDECREF(cleanup);
    return status;
}

static int make_calls(const Calls *calls, Py_ssize_t *position, PyObject **cleanups) {
    /* Set while the GIL is released. */
    PyThreadState *thread = NULL;
    for (const Call *call = calls->calls, *end = call + calls->ob_base.ob_size; call < end; call++) {
        if (call->has_preset) *call->cell = call->preset;
        *position = call->after;
        Word word = 0;
        if (call->address) {
            if (!thread) thread = PyEval_SaveThread();
            word = call_c(call);
            if (!call->otherwise || !is_wrong(call, word)) continue;
        }
        if (thread) PyEval_RestoreThread(thread);
        thread = NULL;

        PyObject *result =
            call->address ? result_object(call, word) : PyObject_Call(call->function, call->python_arguments, NULL);
        if (!result) return -1;
        int wrong = call->address ? 1 : call->otherwise ? is_wrong_object(call, result) : 0;
        if (wrong > 0) *position = call->failed;
        int failed = wrong > 0 ? handle_wrong_answer(call, result, cleanups) : wrong;
        Py_DECREF(result);
        if (failed) return -1;
        *position = call->after;
        if (wrong) call += call->skips;
    }
    if (thread) PyEval_RestoreThread(thread);
    return 0;
}

static void clean_up(PyObject *cleanups) {
    PyObject *error = take_error();
    for (Py_ssize_t index = 0; index < PyList_Size(cleanups) && !PyErr_Occurred(); index++)
        Py_XDECREF(PyObject_CallNoArgs(PyList_GetItem(cleanups, index)));
    raise_again(error);
}

int run_section(Executor *program, PyObject *section) {
    PyObject *calls = PyObject_GetAttr(section, compiled_name), *cleanups = NULL, *stop = NULL;
    if (!calls) return -1;
    Py_ssize_t position = NO_POSITION;
    int status = -1;
    if (Py_IS_TYPE(calls, calls_type))
        status = make_calls((Calls *)calls, &position, &cleanups);
    else
        PyErr_SetString(PyExc_TypeError, "The section has not been compiled.");

    if (!status) {
        stop = PyObject_GetAttr(section, stop_after_name);
        status = -!stop;
    } else if (position != NO_POSITION) {
        PyObject *error = take_error();
        stop = PyObject_CallMethod(section, "stop_at", "n", position);
        raise_again(error);
    }
    if (stop) {
        PyObject *before = program->stop;
        program->stop = stop;
        Py_XDECREF(before);
    }
    if (cleanups) {
        clean_up(cleanups);
        Py_DECREF(cleanups);
        status = PyErr_Occurred() ? -1 : 0;
    }
    Py_DECREF(calls);
    return status;
}

static PyObject *executor_run(Executor *self, PyObject *section) {
    return run_section(self, section) ? NULL : Py_NewRef(Py_None);
}

static int executor_traverse(Executor *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)self));
    Py_VISIT(self->stop);
    return 0;
}

static int executor_clear(Executor *self) {
    Py_CLEAR(self->stop);
    return 0;
}

DEALLOCATOR(calls)
DEALLOCATOR(executor)

PyType_Spec calls_spec = {
    "crossbuf._native.Calls", sizeof(Calls), sizeof(Call), Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    (PyType_Slot[]){{Py_tp_new, calls_new}, {Py_tp_traverse, calls_traverse}, {Py_tp_clear, calls_clear},
                    {Py_tp_dealloc, calls_dealloc}, {0, NULL}},
};

static PyMethodDef executor_methods[] = {{"run", (PyCFunction)executor_run, METH_O, NULL}, {0}};
static PyMemberDef executor_members[] = {{"stop", T_OBJECT, offsetof(Executor, stop), 0, NULL}, {0}};

PyType_Spec executor_spec = {
    "crossbuf._native.Executor", sizeof(Executor), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE,
    (PyType_Slot[]){{Py_tp_methods, executor_methods}, {Py_tp_members, executor_members},
                    {Py_tp_traverse, executor_traverse}, {Py_tp_clear, executor_clear}, {Py_tp_dealloc, executor_dealloc},
                    {0, NULL}},
};
