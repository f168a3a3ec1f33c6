/* The module crossbuf._native. crossbuf/_native.pyi describes what it offers. */

#include "executor.h"
#include "native.h"

PyTypeObject *array_type, *block_type, *calls_type, *executor_type, *shortcut_type;
Py_ssize_t tuple_header_size;
#define DEFINE(name) PyObject *name##_name;
NAMES(DEFINE)

PyObject *take_error(void) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback) PyException_SetTraceback(error, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return error;
}

void raise_again(PyObject *error) {
    if (!error) return;
    PyObject *newer = take_error();
    if (newer == error) {
        Py_DECREF(newer);
    } else if (newer) {
        PyException_SetContext(newer, error);
        error = newer;
    }
    PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(error)), error, PyException_GetTraceback(error));
}

static int add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type) {
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type ? PyModule_AddType(module, *type) : -1;
}

static int add_conversions(PyObject *module) {
    PyObject *table = PyDict_New();
    int status = PyModule_AddObjectRef(module, "conversions", table);
    const struct conversion *kernels[] = {crossbuf_conversions(), crossbuf_samplings()};
    for (int kernel = 0; kernel < 2; kernel++) {
        for (const struct conversion *each = kernels[kernel]; !status && each->name; each++) {
            PyObject *address = PyLong_FromVoidPtr(each->function);
            status = address ? PyDict_SetItemString(table, each->name, address) : -1;
            Py_XDECREF(address);
        }
    }
    Py_XDECREF(table);
    return status;
}

static int measure_tuples(void) {
    PyObject *size = PyObject_GetAttrString((PyObject *)&PyTuple_Type, "__basicsize__");
    PyObject *sample = size ? PyTuple_Pack(2, Py_True, Py_False) : NULL;
    tuple_header_size = sample ? PyLong_AsSsize_t(size) : -1;
    if (tuple_header_size >= 0 && (ITEMS(sample)[0] != Py_True || ITEMS(sample)[1] != Py_False))
        PyErr_SetString(PyExc_ImportError, "this Python lays out its tuples in an unknown way");
    Py_XDECREF(size);
    Py_XDECREF(sample);
    return PyErr_Occurred() ? -1 : 0;
}

static int fill(PyObject *module) {
#define INTERN(name) \
    if (!(name##_name = PyUnicode_InternFromString(#name))) return -1;
    NAMES(INTERN)
    if (measure_tuples()) return -1;
    PyObject *numpy = PyImport_ImportModule("numpy");
    array_type = numpy ? (PyTypeObject *)PyObject_GetAttrString(numpy, "ndarray") : NULL;
    Py_XDECREF(numpy);
    return !array_type || add_type(module, &block_spec, &block_type) || add_type(module, &calls_spec, &calls_type) ||
           add_type(module, &executor_spec, &executor_type) || add_type(module, &shortcut_spec, &shortcut_type) ||
           PyModule_AddFunctions(module, shortcut_functions) || add_conversions(module);
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "crossbuf._native", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && fill(module)) Py_CLEAR(module);
    return module;
}
