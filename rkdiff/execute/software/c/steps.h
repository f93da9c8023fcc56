/* The element-wise steps of arithmetic.py, applied to one block while it is in the cache. */

#define MOST_STEPS 32
#define MOST_OPERANDS 6

enum Operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, ROUND, ROUND_AWAY, BY_SIGN, LOOK_UP, OPERATIONS };
static const char *const OPERATION_NAMES[] = {
    "ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "MAX", "MIN", "ROUND", "ROUND_AWAY", "BY_SIGN", "LOOK_UP"};

typedef struct {
    Count operation, operand_count;
    Cube operands[MOST_OPERANDS]; /* For LOOK_UP, the members of a LookupTable. */
    /* The operands that all pixels share, for the two groups of channels that are being worked on. */
    double shared[2][MOST_OPERANDS][LANES];
} Step;

typedef struct {
    Step steps[MOST_STEPS];
    Count step_count, integer;
    Cube target;
} Calculation;

#define SELECT(V, condition, then, otherwise) \
    ((V)(((Integers)(condition) & (Integers)(then)) | (~(Integers)(condition) & (Integers)(otherwise))))
#define OPERAND(n) operands[n][i & masks[n]]
#define BINARY(V, formula) EACH { const V x = v[i], a = OPERAND(0); v[i] = formula; } break

#define DEFINE_STEPS(T, V, f)                                                                           \
    static void look_up_##T(T *restrict v, Count count, const Cube *table)                              \
    {                                                                                                   \
        const float *entries = (const float *)table[0].address, *rises = (const float *)table[1].address; \
        const T start = table[2].number, end = start + (table[0].channels - 1) * table[3].number;       \
        const T per_step = 1 / table[3].number, below = table[4].number, above = table[5].number;       \
        const int32_t last = table[0].channels - 1;                                                     \
        EACH {                                                                                          \
            T x = v[i], inside = x > start ? MIN(x, end) : start, position = (inside - start) * per_step; \
            int32_t whole = (int32_t)position, index = MIN(whole, last);                                \
            T y = rises[index] * (position - whole) + entries[index], slope = x < start ? below : above; \
            v[i] = x != x ? x : slope != 0 ? y + (x - inside) * slope : y;                              \
        }                                                                                               \
    }                                                                                                   \
                                                                                                        \
    /* `count` is in vectors. A mask makes an operand of one pixel repeat. */                           \
    static void combine_##T(V *restrict v, Count count, Count operation, const V *const *operands, const Count *masks) \
    {                                                                                                   \
        switch (operation) {                                                                            \
        case ADD: BINARY(V, x + a);                                                                     \
        case SUBTRACT: BINARY(V, x - a);                                                                \
        case MULTIPLY: BINARY(V, x * a);                                                                \
        case DIVIDE: BINARY(V, x / a);                                                                  \
        case MAXIMUM: BINARY(V, SELECT(V, (x > a) | (x != x), x, a));                                   \
        case MINIMUM: BINARY(V, SELECT(V, (x < a) | (x != x), x, a));                                   \
        case BY_SIGN: BINARY(V, SELECT(V, x < 0, x * a + OPERAND(2), x * OPERAND(1) + OPERAND(3)));     \
        }                                                                                               \
    }                                                                                                   \
                                                                                                        \
    static void step_##T(T *restrict v, Part part, Step *step)                                          \
    {                                                                                                   \
        const Count count = part.pixels * LANES, vectors = sizeof(T) / 4;                               \
        T loaded[MOST_OPERANDS][BLOCK * LANES] ALIGNED;                                                 \
        const V *operands[MOST_OPERANDS];                                                               \
        Count masks[MOST_OPERANDS];                                                                     \
        switch (step->operation) {                                                                      \
        case ROUND: EACH v[i] = __builtin_rint##f(v[i]); return;                                        \
        case ROUND_AWAY: EACH v[i] = __builtin_trunc##f(v[i] + __builtin_copysign##f(0.5, v[i])); return; \
        case LOOK_UP: look_up_##T(v, count, step->operands); return;                                    \
        }                                                                                               \
        for (Count n = 0; n < step->operand_count; n++) {                                               \
            const Cube *cube = step->operands + n;                                                      \
            T *values = cube->height ? loaded[n] : (T *)step->shared[part.channel / LANES % 2][n];      \
            if (cube->height) load_##T(cube, part, values);                                             \
            else if (!part.pixel) load_##T(cube, (Part){0, 1, part.channel}, values);                   \
            operands[n] = (const V *)values, masks[n] = cube->height ? -1 : vectors - 1;                \
        }                                                                                               \
        combine_##T((V *)v, part.pixels * vectors, step->operation, operands, masks);                   \
    }                                                                                                   \
                                                                                                        \
    static void finish_##T(Calculation *c, const void *block, Count type, Part part)                    \
    {                                                                                                   \
        T v[BLOCK * LANES] ALIGNED;                                                                     \
        read_##T(block, type, v, part.pixels * LANES);                                                  \
        for (Count n = 0; n < c->step_count; n++) step_##T(v, part, c->steps + n);                      \
        store_##T(v, part, &c->target);                                                                 \
    }
DEFINE_STEPS(float, Floats, f)
DEFINE_STEPS(double, Doubles, )

/* Apply the steps to a block and store it. Each group of channels must begin with pixel 0. */
static void finish(Calculation *c, const void *block, Count type, Part part)
{
    if (part.channel < c->target.channels) (c->integer ? finish_double : finish_float)(c, block, type, part);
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
