/* The element-wise steps of arithmetic.py, applied to one block while it is in the cache. */

#define MOST_STEPS 24
#define MOST_OPERANDS 6                  /* Of one step. */
#define MOST_PIXEL_OPERANDS 6            /* Of all steps together. */
#define MOST_GROUPS (LANES == 8 ? 2 : 4) /* Of LANES channels, that a convolution works on together. */
#define CHUNK (LANES == 8 ? 8 : 16)      /* The vectors that stay in registers through all steps. It divides BLOCK. */

enum Operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, ROUND, ROUND_AWAY, BY_SIGN, LOOK_UP, OPERATIONS };
static const char *const OPERATION_NAMES[] = {
    "ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "MAX", "MIN", "ROUND", "ROUND_AWAY", "BY_SIGN", "LOOK_UP"};

typedef struct {
    Count operation, operand_count;
    Cube operands[MOST_OPERANDS]; /* For LOOK_UP, the members of a LookupTable. */
    /* The operands that all pixels share, repeated to fill a chunk, for each group of channels in progress. */
    Floats shared[MOST_GROUPS][4][CHUNK] ALIGNED;
    const void *values[4];
    Count masks[4]; /* 0 for an operand that all pixels share. */
} Step;

typedef struct {
    Step steps[MOST_STEPS];
    Count step_count, integer;
    Cube target;
} Calculation;

#define SELECT(V, condition, then, otherwise) \
    ((V)(((Integers)(condition) & (Integers)(then)) | (~(Integers)(condition) & (Integers)(otherwise))))
#define PASTE(a, b) PASTE_NOW(a, b)
#define PASTE_NOW(a, b) a##b

#define T float
#define V Floats
#define BITS 32
#define TYPED(name) name##_float
#define MATH(name) __builtin_##name##f
#include "typed_steps.h"

#define T double
#define V Doubles
#define BITS 64
#define TYPED(name) name##_double
#define MATH(name) __builtin_##name
#include "typed_steps.h"

/* Apply the steps to a block and store it. Each group of channels must begin with pixel 0. */
static void finish(Calculation *c, const void *block, Count type, Part part)
{
    (c->integer ? finish_double : finish_float)(c, block, type, part);
}

static void calculate_from_array(Calculation *c, const Cube *source)
{
    const Count total = source->height * source->width;
    char block[BLOCK * LANES * sizeof(double)] ALIGNED;
    for (Count channel = 0; channel < c->target.channels; channel += LANES)
        for (Count pixel = 0; pixel < total; pixel += BLOCK) {
            const Part part = {pixel, MIN(BLOCK, total - pixel), channel};
            transfer(source, part, block, 0);
            if (!c->step_count && source->type == c->target.type) transfer(&c->target, part, block, 1);
            else finish(c, block, source->type, part);
        }
}
