/* The executor, as the other files that use Python's API see it. */

#ifndef CROSSBUF_EXECUTOR_H
#define CROSSBUF_EXECUTOR_H

#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <structmember.h>

/* Driver functions are called as if every parameter were a 64-bit integer, which only these ABIs allow. */
#if !(defined(__x86_64__) || defined(_M_X64) || defined(__aarch64__) || defined(_M_ARM64)) || SIZEOF_VOID_P != 8
#error "The extension is for x86-64 and AArch64. crossbuf works without it."
#endif
#if PY_BIG_ENDIAN || defined(Py_GIL_DISABLED)
#error "The extension needs a little-endian Python with a GIL. crossbuf works without it."
#endif

/* The first fields of a NumPy array, which are part of NumPy's ABI. */
typedef struct {
    PyObject_HEAD
    char *data;
    int rank;
    Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} Array;

/* The base class of a program. */
typedef struct {
    PyObject_HEAD
    PyObject *stop;
} Executor;

extern PyTypeObject *array_type, *block_type, *calls_type, *executor_type, *shortcut_type;
extern PyType_Spec block_spec, calls_spec, executor_spec, shortcut_spec;
extern PyMethodDef shortcut_functions[];

/* A tuple's items. The stable ABI offers only a function call for each, which a warm `write` would notice. */
extern Py_ssize_t tuple_header_size;
#define ITEMS(tuple) ((PyObject **)((char *)(tuple) + tuple_header_size))

/* The attributes that are read by name. */
#define NAMES(X) X(compiled) X(lost) X(owner) X(program) X(stop_after)
#define DECLARE(name) extern PyObject *name##_name;
NAMES(DECLARE)

/* `Executor.run`. It returns -1 with an exception set, or 0. */
int run_section(Executor *program, PyObject *section);

/* Defines `kind`_dealloc, from `kind`_clear. */
#define DEALLOCATOR(kind) \
    static void kind##_dealloc(PyObject *self) { \
        PyObject *type = (PyObject *)Py_TYPE(self); \
        PyObject_GC_UnTrack(self); \
        kind##_clear((void *)self); \
        PyObject_GC_Del(self); \
        Py_DECREF(type);  \
    }

/* `take_error` returns the exception that is set, and clears it. `raise_again` sets it again, unless a newer one
   is set, whose context it then becomes. Between them lies what Python would put in a `finally`. */
PyObject *take_error(void);
void raise_again(PyObject *error);

#endif
