/* The inner loops of the software NPU, which native.py builds on first use. What they compute is defined in numpy, by
 * arithmetic.py and mac.py. This file reads those modules' objects; the headers do the work. */
#include "vectors.h"
#include "cubes.h"
#include "steps.h"
#include "convolution.h"

/* From Python's stable ABI. It is declared here, so that no Python headers have to be installed. */
typedef struct Object Object;
typedef struct {
    char *buf;
    Object *obj;
    intptr_t len, itemsize;
    int readonly, ndim;
    char *format;
    intptr_t *shape, *strides, *suboffsets;
    void *internal;
} Buffer;
#define STRIDES_AND_FORMAT 0x1c
int PyObject_CheckBuffer(Object *), PyObject_GetBuffer(Object *, Buffer *, int);
void PyBuffer_Release(Buffer *), PyErr_Clear(void), *PyEval_SaveThread(void), PyEval_RestoreThread(void *);
intptr_t PyTuple_Size(Object *), PyList_Size(Object *);
Object *PyTuple_GetItem(Object *, intptr_t), *PyList_GetItem(Object *, intptr_t);
double PyFloat_AsDouble(Object *);
long long PyLong_AsLongLong(Object *);
int PyUnicode_CompareWithASCIIString(Object *, const char *);

/* Reads a number, an array by channel (one or two axes), or one by row, column and channel (three or four). The
 * caller's arguments keep the array alive. Says whether the loops can use it. */
static int read_cube(Object *object, Cube *cube)
{
    static const char FORMATS[] = "bBhiefd"; /* In the order of enum Type. */
    Buffer b;
    *cube = (Cube){.width = 1};
    if (!PyObject_CheckBuffer(object)) return cube->number = PyFloat_AsDouble(object), 1;
    if (PyObject_GetBuffer(object, &b, STRIDES_AND_FORMAT)) return PyErr_Clear(), 0;
    const char *format = strchr(FORMATS, b.format[b.format[0] == '=']);
    const int last = b.ndim - 1, dense = b.ndim && (b.strides[last] == b.itemsize || b.shape[last] == 1);
    const int usable = !b.ndim || (format && b.len && b.ndim <= 4 && dense);
    if (!b.ndim) cube->number = PyFloat_AsDouble(object);
    else if (usable) {
        cube->address = b.buf, cube->type = format - FORMATS, cube->channels = cube->lanes = b.shape[last];
        if (b.ndim % 2 == 0) cube->channels *= b.shape[last - 1], cube->plane_step = b.strides[last - 1];
        if (b.ndim > 2) cube->height = b.shape[0], cube->width = b.shape[1];
        if (b.ndim > 2) cube->row_step = b.strides[0], cube->pixel_step = b.strides[1];
    }
    PyBuffer_Release(&b);
    return usable;
}

static void read_counts(Object *tuple, Count first, Count count, Count *to)
{
    EACH to[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, first + i));
}

static Count pixels_of(const Cube *cube) { return cube->height * cube->width; }

/* Whether storing the target block by block could change a part of the cube that is still to be read. */
static int overlaps(const Cube *target, const Cube *cube)
{
    const char *low[2], *high[2];
    for (int n = 0; n < 2; n++) {
        const Cube *c = n ? cube : target;
        if (!c->address) return 0;
        const Count reaches[] = {MAX(c->height - 1, 0) * c->row_step, (c->width - 1) * c->pixel_step,
                                 (c->channels / c->lanes - 1) * c->plane_step};
        low[n] = c->address, high[n] = c->address + c->lanes * SIZES[c->type];
        for (int axis = 0; axis < 3; axis++) low[n] += MIN(reaches[axis], 0), high[n] += MAX(reaches[axis], 0);
    }
    return low[0] < high[1] && low[1] < high[0];
}

static int read_operand(Object *object, const Cube *target, Cube *cube)
{
    return read_cube(object, cube) && !overlaps(target, cube);
}

static int read_steps(Object *steps, Calculation *c)
{
    if ((c->step_count = PyList_Size(steps)) > MOST_STEPS) return 0;
    for (Count n = 0, pixel_operands = 0; n < c->step_count; n++) {
        Step *step = c->steps + n;
        Object *pair = PyList_GetItem(steps, n), *name = PyTuple_GetItem(pair, 0), *operands = PyTuple_GetItem(pair, 1);
        for (step->operation = 0; PyUnicode_CompareWithASCIIString(name, OPERATION_NAMES[step->operation]);)
            if (++step->operation == OPERATIONS) return 0;
        const Count count = step->operand_count = PyTuple_Size(operands);
        EACH {
            Cube *cube = step->operands + i;
            if (!read_operand(PyTuple_GetItem(operands, i), &c->target, cube)) return 0;
            if (cube->height && pixels_of(cube) != pixels_of(&c->target)) return 0;
            if (cube->height && ++pixel_operands > MOST_PIXEL_OPERANDS) return 0;
        }
    }
    return 1;
}

/* The members of mac.PendingSums, in their order. */
static int read_convolution(Object *object, const Cube *target, PendingSums *conv)
{
    Object *weights = PyTuple_GetItem(object, 3);
    Weights *w = &conv->weights;
    Cube *cubes[] = {&conv->pixels, &conv->fill, &conv->offsets};
    for (int n = 0; n < 3; n++)
        if (!read_operand(PyTuple_GetItem(object, n), target, cubes[n])) return 0;
    if (!read_operand(PyTuple_GetItem(weights, 0), target, &w->values)) return 0;
    read_counts(weights, 1, 6, &w->number);
    read_counts(PyTuple_GetItem(object, 4), 0, 5, &conv->rows.outputs);
    read_counts(PyTuple_GetItem(object, 5), 0, 5, &conv->columns.outputs);
    read_counts(object, 6, 2, &conv->channels);
    return conv->rows.outputs * conv->columns.outputs == pixels_of(target) && w->channels >= conv->channels &&
           w->values.channels >= w->number * w->height * w->width * w->channels;
}

/* Apply steps to an array or a convolution, and store the result in `target`. Only DONE means that it was touched. */
int calculate(Object *source, Object *steps, int integer, Object *target)
{
    Calculation c;
    PendingSums conv;
    Cube array;
    const int convolves = !PyObject_CheckBuffer(source);
    c.integer = integer;
    if (!read_cube(target, &c.target) || !c.target.height || !read_steps(steps, &c)) return DECLINED;
    if (c.target.type == UINT8 || (c.target.type == INT32 && !integer)) return DECLINED;
    if (convolves && !read_convolution(source, &c.target, &conv)) return DECLINED;
    if (!convolves && (!read_operand(source, &c.target, &array) || pixels_of(&array) != pixels_of(&c.target)))
        return DECLINED;
    void *thread = PyEval_SaveThread();
    int status = DONE;
    if (convolves) status = calculate_from_convolution(&c, &conv);
    else calculate_from_array(&c, &array);
    PyEval_RestoreThread(thread);
    return status;
}
