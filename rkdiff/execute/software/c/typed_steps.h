/* Conversions and steps in one working type. steps.h includes this file for float and again for double, with:
 * T, the type; V, a vector of it; BITS, its size; TYPED(name), which makes a name for it; and MATH(name) for libm's. */

#define VECTORS (BITS / 32) /* Of one pixel of a block. */
#define SPLAT(number) ((T)(number) - (V){0})
#define EXTREME(name, x, a) ((V)PASTE(EXTREME_, BITS)(name, x, a))
#define NEAREST(x) ((V)PASTE(NEAREST_, BITS)(x))

/* `count` is a multiple of LANES. */
static void TYPED(read)(const void *restrict from, Count type, T *restrict v, Count count)
{
    switch (type) {
    case INT8: EACH v[i] = ((const int8_t *)from)[i]; break;
    case UINT8: EACH v[i] = ((const uint8_t *)from)[i]; break;
    case INT16: EACH v[i] = ((const int16_t *)from)[i]; break;
    case INT32: EACH v[i] = ((const int32_t *)from)[i]; break;
    case FLOAT32: EACH v[i] = ((const float *)from)[i]; break;
    case FLOAT64: EACH v[i] = ((const double *)from)[i]; break;
    case FLOAT16:
        for (Count i = 0; i < count; i += LANES) {
            const Floats wide = WIDEN(from + 2 * i);
            if (BITS == 32) *(Floats *)(v + i) = wide;
            else for (int lane = 0; lane < LANES; lane++) v[i + lane] = wide[lane];
        }
    }
}

/* Integers round to the nearest and saturate, and a NaN becomes 0. This changes `v`. */
static void TYPED(write)(T *restrict v, void *restrict to, Count type, Count count)
{
    if (type <= INT32) {
        const Count high = ((Count)1 << (8 * SIZES[type] - 1)) - 1;
        const V lowest = SPLAT(-high - 1), highest = SPLAT(high);
        for (V *at = (V *)v; at < (V *)(v + count); at++) {
            const V x = BITS == 32 ? (V)((Integers)*at & (Integers)(*at == *at)) : *at;
            const V raised = EXTREME(max, x, lowest);
            *at = NEAREST(EXTREME(min, raised, highest));
        }
    }
    switch (type) {
    case INT8: EACH ((int8_t *)to)[i] = (int32_t)v[i]; break;
    case INT16: EACH ((int16_t *)to)[i] = (int32_t)v[i]; break;
    case INT32: EACH ((int32_t *)to)[i] = (int32_t)v[i]; break;
    case FLOAT32: EACH ((float *)to)[i] = v[i]; break;
    case FLOAT64: EACH ((double *)to)[i] = v[i]; break;
    case FLOAT16: /* Doubles hold integers, so going through a float does not round them twice. */
        for (Count i = 0; i < count; i += LANES) {
            Floats wide = *(Floats *)(v + i);
            if (BITS == 64) for (int lane = 0; lane < LANES; lane++) wide[lane] = v[i + lane];
            NARROW(to + 2 * i, wide);
        }
    }
}

static void TYPED(load)(const Cube *cube, Part part, T *v)
{
    char block[BLOCK * LANES * sizeof(double)] ALIGNED;
    const Count count = part.pixels * LANES;
    if (!cube->address) {
        EACH v[i] = cube->number;
        return;
    }
    transfer(cube, part, block, 0);
    TYPED(read)(block, cube->type, v, count);
}

/* Point each step at its operands for a block. `room` is for those that differ from pixel to pixel. */
static void TYPED(load_operands)(Calculation *c, Part part, V (*room)[BLOCK * VECTORS])
{
    for (Step *step = c->steps; step < c->steps + c->step_count; step++)
        for (Count n = 0; n < step->operand_count && step->operation != LOOK_UP; n++) {
            const Cube *cube = step->operands + n;
            V *values = cube->height ? *room++ : (V *)step->shared[part.channel / LANES % MOST_GROUPS][n];
            step->values[n] = values, step->masks[n] = cube->height ? -1 : 0;
            if (cube->height) TYPED(load)(cube, part, (T *)values);
            else if (!part.pixel && (cube->address || part.channel < MOST_GROUPS * LANES)) {
                TYPED(load)(cube, (Part){0, 1, part.channel}, (T *)values);
                for (int j = VECTORS; j < CHUNK; j++) values[j] = values[j - VECTORS];
            }
        }
}

/* `table` has the members of a LookupTable. */
__attribute__((noinline)) static void TYPED(look_up)(V *restrict chunk, const Cube *table)
{
    enum { COUNT = CHUNK * LANES / VECTORS };
    const float *entries = (const float *)table[0].address, *rises = (const float *)table[1].address;
    const T last = table[0].channels - 1, start = table[2].number, step = table[3].number;
    const V low = SPLAT(start), high = SPLAT(start + last * step), top = SPLAT(last);
    const V below = SPLAT(table[4].number), above = SPLAT(table[5].number);
    V insides[CHUNK], positions[CHUNK], wholes[CHUNK], found[2][CHUNK];
    int32_t indices[COUNT];
    for (int j = 0; j < CHUNK; j++) {
        const V raised = SELECT(V, chunk[j] > low, chunk[j], low);
        insides[j] = EXTREME(min, raised, high);
        positions[j] = (insides[j] - low) * (1 / step);
        wholes[j] = EXTREME(min, positions[j], top);
    }
    for (int i = 0; i < COUNT; i++) indices[i] = ((T *)wholes)[i], ((T *)wholes)[i] = indices[i];
    for (int i = 0; i < COUNT; i++) ((T *)found[0])[i] = entries[indices[i]], ((T *)found[1])[i] = rises[indices[i]];
    for (int j = 0; j < CHUNK; j++) {
        const V x = chunk[j], y = found[1][j] * (positions[j] - wholes[j]) + found[0][j];
        const V slope = SELECT(V, x < low, below, above), beyond = y + (x - insides[j]) * slope;
        chunk[j] = SELECT(V, ((slope != 0) & (x != insides[j])) | (x != x), beyond, y);
    }
}

/* A block's last chunk may reach past its pixels. What is computed there is not stored. */
static void TYPED(finish)(Calculation *c, const void *block, Count type, Part part)
{
    V v[BLOCK * VECTORS] ALIGNED, room[MOST_PIXEL_OPERANDS][BLOCK * VECTORS] ALIGNED;
    const V *from = type == FLOAT32 && BITS == 32 ? block : v;
    if (from == v) TYPED(read)(block, type, (T *)v, part.pixels * LANES);
    TYPED(load_operands)(c, part, room);
    for (Count at = 0; at < part.pixels * VECTORS; at += CHUNK) {
        V chunk[CHUNK];
#define OPERAND(n) ((const V *)step->values[n] + (at & step->masks[n]))[j]
#define APPLY(formula) UNROLLED for (int j = 0; j < CHUNK; j++) { const V x = chunk[j]; chunk[j] = formula; } break
        UNROLLED for (int j = 0; j < CHUNK; j++) chunk[j] = from[at + j];
        for (const Step *step = c->steps, *end = step + c->step_count; step < end; step++)
            switch (step->operation) {
            case ADD: APPLY(x + OPERAND(0));
            case SUBTRACT: APPLY(x - OPERAND(0));
            case MULTIPLY: APPLY(x * OPERAND(0));
            case DIVIDE: APPLY(x / OPERAND(0));
            case MAXIMUM: APPLY(EXTREME(max, x, OPERAND(0)));
            case MINIMUM: APPLY(EXTREME(min, x, OPERAND(0)));
            case ROUND: APPLY(NEAREST(x));
            case BY_SIGN: APPLY(SELECT(V, x < 0, x * OPERAND(0) + OPERAND(2), x * OPERAND(1) + OPERAND(3)));
            default:
                UNROLLED for (int j = 0; j < CHUNK; j++) v[at + j] = chunk[j];
                if (step->operation == LOOK_UP) TYPED(look_up)(v + at, step->operands);
                else for (T *x = (T *)(v + at); x < (T *)(v + at + CHUNK); x++)
                    *x = MATH(trunc)(*x + MATH(copysign)(0.5, *x));
                UNROLLED for (int j = 0; j < CHUNK; j++) chunk[j] = v[at + j];
            }
        UNROLLED for (int j = 0; j < CHUNK; j++) v[at + j] = chunk[j];
    }
    TYPED(write)((T *)v, room, c->target.type, part.pixels * LANES);
    transfer(&c->target, part, (char *)room, 1);
}

#undef T
#undef V
#undef BITS
#undef TYPED
#undef MATH
