/* The inner loops of the software NPU. native.py builds this file on first use and describes the arguments.
 * Each function has a counterpart in numpy, which is the definition of what it computes. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#define TILE 8
#elif defined(__AVX2__)
#define LANES 8
#define TILE 6
#else
#define LANES 4
#define TILE 8
#endif
#define PANEL (2 * LANES) /* The kernels that are summed together, for TILE pixels at a time. */
#define BLOCK 512         /* About this many values pass through all the steps while they are in the cache. */

typedef int64_t Count;
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Integers __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

enum Type { INT8, UINT8, INT16, INT32, FLOAT16, FLOAT32, FLOAT64 };
static const int SIZES[] = {1, 1, 2, 4, 2, 4, 8};

#define EACH for (Count i = 0; i < count; i++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))

#ifdef __F16C__
#include <immintrin.h>
static void widen(const uint16_t *from, float *to, Count count)
{
    Count i = 0;
    for (; i + 8 <= count; i += 8) _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
    for (; i < count; i++) to[i] = _cvtsh_ss(from[i]);
}

static void narrow(const float *from, uint16_t *to, Count count)
{
    Count i = 0;
    for (; i + 8 <= count; i += 8) _mm_storeu_si128((void *)(to + i), _mm256_cvtps_ph(_mm256_loadu_ps(from + i), 0));
    for (; i < count; i++) to[i] = _cvtss_sh(from[i], 0);
}
#else
static void widen(const __fp16 *from, float *to, Count count) { EACH to[i] = from[i]; }
static void narrow(const float *from, __fp16 *to, Count count) { EACH to[i] = from[i]; }
#endif

/* Element-wise steps */

enum Operation { OPERAND, ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, ROUND, ROUND_AWAY, BY_SIGN, LOOK_UP };

/* A step with its first operand. Any further operands follow as records whose operation is OPERAND. */
typedef struct {
    Count operation;
    Count length; /* Of `values`: one for each channel, or one for each element. 0 where `number` is the operand. */
    double number;
    const void *values;
} Record;

#define READ(S) EACH v[i] = ((const S *)from)[i]; break
#define WRITE(S) EACH ((S *)to)[i] = v[i]; break
#define SATURATE(S, low, high)                                                                          \
    EACH {                                                                                              \
        __typeof__(+v[0]) x = v[i] == v[i] ? v[i] : 0;                                                  \
        ((S *)to)[i] = (int32_t)(x < (low) ? (low) : x > (high) ? (high) : x);                          \
    }                                                                                                   \
    break

/* The same functions for float and double; `f` is the suffix of the C library's names. Python asks for float16 only
 * with float, and for int32 results only with double. */
#define DEFINE_STEPS(T, f)                                                                              \
    static void read_##T(const void *from, Count type, T *restrict v, Count count)                      \
    {                                                                                                   \
        switch (type) {                                                                                 \
        case INT8: READ(int8_t);                                                                        \
        case UINT8: READ(uint8_t);                                                                      \
        case INT16: READ(int16_t);                                                                      \
        case INT32: READ(int32_t);                                                                      \
        case FLOAT16: widen(from, (float *)v, count); break;                                            \
        case FLOAT32: READ(float);                                                                      \
        case FLOAT64: READ(double);                                                                     \
        }                                                                                               \
    }                                                                                                   \
                                                                                                        \
    static void write_##T(const T *restrict v, void *to, Count type, Count count)                       \
    {                                                                                                   \
        switch (type) {                                                                                 \
        case INT8: SATURATE(int8_t, INT8_MIN, INT8_MAX);                                                \
        case INT16: SATURATE(int16_t, INT16_MIN, INT16_MAX);                                            \
        case INT32: SATURATE(int32_t, INT32_MIN, INT32_MAX);                                            \
        case FLOAT16: narrow((const float *)v, to, count); break;                                       \
        case FLOAT32: WRITE(float);                                                                     \
        case FLOAT64: WRITE(double);                                                                    \
        }                                                                                               \
    }                                                                                                   \
                                                                                                        \
    static void look_up_##T(T *restrict v, Count count, const Record *table)                            \
    {                                                                                                   \
        const float *entries = table[0].values, *rises = table[1].values;                               \
        const T start = table[2].number, end = table[3].number, per_step = 1 / table[4].number;         \
        const T below = table[5].number, above = table[6].number;                                       \
        EACH {                                                                                          \
            T x = v[i], inside = x > start ? MIN(x, end) : start, position = (inside - start) * per_step; \
            int32_t index = (int32_t)position;                                                          \
            T y = rises[index] * (position - index) + entries[index], slope = x < start ? below : above; \
            v[i] = x != x ? x : slope != 0 ? y + (x - inside) * slope : y;                              \
        }                                                                                               \
    }                                                                                                   \
                                                                                                        \
    static void step_##T(T *restrict v, Count count, const Record *step, const T *const *operands)      \
    {                                                                                                   \
        const T *a = operands[0];                                                                       \
        switch (step->operation) {                                                                      \
        case ADD: EACH v[i] += a[i]; break;                                                             \
        case SUBTRACT: EACH v[i] -= a[i]; break;                                                        \
        case MULTIPLY: EACH v[i] *= a[i]; break;                                                        \
        case DIVIDE: EACH v[i] /= a[i]; break;                                                          \
        case MAXIMUM: EACH v[i] = (v[i] > a[i]) | (v[i] != v[i]) ? v[i] : a[i]; break;                  \
        case MINIMUM: EACH v[i] = (v[i] < a[i]) | (v[i] != v[i]) ? v[i] : a[i]; break;                  \
        case ROUND: EACH v[i] = __builtin_rint##f(v[i]); break;                                         \
        case ROUND_AWAY: EACH v[i] = __builtin_trunc##f(v[i] + __builtin_copysign##f(0.5, v[i])); break; \
        case LOOK_UP: look_up_##T(v, count, step); break;                                               \
        case BY_SIGN:                                                                                   \
            EACH {                                                                                      \
                T negative = v[i] * a[i] + operands[2][i], positive = v[i] * operands[1][i] + operands[3][i]; \
                v[i] = v[i] < 0 ? negative : positive;                                                  \
            }                                                                                           \
        }                                                                                               \
    }                                                                                                   \
                                                                                                        \
    int calculate_##T(const char *from, Count from_type, char *to, Count to_type, Count total, Count channels, \
                      const Record *records, Count record_count)                                        \
    {                                                                                                   \
        const Count block = MIN((BLOCK + channels - 1) / channels * channels, total), room = (block + 15) & ~15; \
        T *v = aligned_alloc(64, sizeof(T) * room * (record_count + 1));                                \
        const T *operands[record_count + 1];                                                            \
        if (!v) return 1;                                                                               \
        for (Count r = 0; r < record_count; r++) { /* Repeat numbers and rows of channels to fill a block. */ \
            T *repeated = v + room * (r + 1);                                                           \
            operands[r] = records[r].length == total ? records[r].values : repeated;                    \
            if (!records[r].length)                                                                     \
                for (Count i = 0; i < block; i++) repeated[i] = records[r].number;                      \
            else if (records[r].length == channels)                                                     \
                for (Count i = 0; i < block; i += channels) memcpy(repeated + i, records[r].values, sizeof(T) * channels); \
        }                                                                                               \
        for (Count done = 0; done < total; done += block) {                                             \
            const Count count = MIN(block, total - done);                                               \
            read_##T(from + done * SIZES[from_type], from_type, v, count);                              \
            for (Count r = 0; r < record_count; r++) step_##T(v, count, records + r, operands + r);     \
            write_##T(v, to + done * SIZES[to_type], to_type, count);                                   \
            for (Count r = 0; r < record_count; r++) operands[r] += records[r].length == total ? count : 0; \
        }                                                                                               \
        free(v);                                                                                        \
        return 0;                                                                                       \
    }

DEFINE_STEPS(float, f)
DEFINE_STEPS(double, )

/* Convolutions, of float pixels by row, column and channel that are already padded */

typedef struct {
    Count outputs, taps, stride, dilation;
} Window;

typedef struct {
    Window rows, columns;
    Count width, channels; /* Of the padded input. */
} Geometry;

static const float *first_tap(const float *pixels, const Geometry *g, Count row, Count column)
{
    return pixels + (row * g->rows.stride * g->width + column * g->columns.stride) * g->channels;
}

static Count tap_offset(const Geometry *g, Count row, Count column)
{
    return (row * g->rows.dilation * g->width + column * g->columns.dilation) * g->channels;
}

void depthwise(const float *pixels, const Geometry *g, const float *weights, float *restrict sums)
{
    const Count taps = g->rows.taps * g->columns.taps, channels = g->channels;
    Count offsets[taps];
    for (Count tap = 0; tap < taps; tap++) offsets[tap] = tap_offset(g, tap / g->columns.taps, tap % g->columns.taps);
    for (Count row = 0; row < g->rows.outputs; row++)
        for (Count column = 0; column < g->columns.outputs; column++, sums += channels) {
            const float *first = first_tap(pixels, g, row, column);
            Count c = 0;
#define SUM_CHANNELS(T, step)                                                                           \
    for (; c + (step) <= channels; c += (step)) {                                                       \
        T sum = {0};                                                                                    \
        for (Count tap = 0; tap < taps; tap++)                                                          \
            sum += *(const T *)(first + offsets[tap] + c) * *(const T *)(weights + tap * channels + c); \
        *(T *)(sums + c) = sum;                                                                         \
    }
            SUM_CHANNELS(Floats, LANES)
            SUM_CHANNELS(float, 1)
        }
}

/* Interleave the first halves of two vectors, and their second halves. */
#if LANES == 16
#define HALF(n) n, n + 16, n + 1, n + 17, n + 2, n + 18, n + 3, n + 19, n + 4, n + 20, n + 5, n + 21, n + 6, n + 22, n + 7, n + 23
#elif LANES == 8
#define HALF(n) n, n + 8, n + 1, n + 9, n + 2, n + 10, n + 3, n + 11
#else
#define HALF(n) n, n + 4, n + 1, n + 5
#endif
#ifdef __clang__
#define INTERLEAVE(a, b, n) __builtin_shufflevector(a, b, HALF(n))
#else
#define INTERLEAVE(a, b, n) __builtin_shuffle(a, b, (Integers){HALF(n)})
#endif

/* Store LANES kernels with the kernel as the innermost axis. Those from `kernels` on are zeros. */
static void fill_half_panel(const char *weights, Count type, const float *offsets, Count kernels, Count depth, float *panel)
{
    float rows[LANES][BLOCK] = {{0}};
    for (Count start = 0; start < depth; start += BLOCK) {
        const Count count = MIN(BLOCK, depth - start);
        for (Count k = 0; k < MIN(kernels, LANES); k++) {
            read_float(weights + (k * depth + start) * SIZES[type], type, rows[k], count);
            if (offsets) EACH rows[k][i] += offsets[k];
        }
        for (Count i = 0; i < count; i += LANES) {
            Floats square[LANES], mixed[LANES];
            for (int k = 0; k < LANES; k++) square[k] = *(Floats *)(rows[k] + i);
            for (int round = 1; round < LANES; round *= 2) { /* log2(LANES) perfect shuffles transpose a square. */
                for (int k = 0; k < LANES / 2; k++) {
                    mixed[2 * k] = INTERLEAVE(square[k], square[k + LANES / 2], 0);
                    mixed[2 * k + 1] = INTERLEAVE(square[k], square[k + LANES / 2], LANES / 2);
                }
                for (int k = 0; k < LANES; k++) square[k] = mixed[k];
            }
            for (int k = 0; k < LANES; k++) *(Floats *)(panel + (start + i + k) * PANEL) = square[k];
        }
    }
}

#define EACH_SUM _Pragma("GCC unroll 8") for (int p = 0; p < TILE; p++) _Pragma("GCC unroll 2") for (int h = 0; h < 2; h++)

/* The sums of one panel for TILE pixels. With `run`, they are int32, to which float sums of that many products are added. */
static void sum_tile(const float *const *firsts, const Geometry *g, const float *panel, Count run, Integers (*restrict totals)[2])
{
    /* Without dilation, the taps of a row lie side by side. */
    const Count joined = g->columns.dilation == 1 ? g->columns.taps : 1;
    Count left = run ? run : INT64_MAX;
    Floats sums[TILE][2];
    EACH_SUM sums[p][h] = (Floats){0}, totals[p][h] = (Integers){0};
    for (Count row = 0; row < g->rows.taps; row++)
        for (Count column = 0; column < g->columns.taps; column += joined)
            for (Count i = tap_offset(g, row, column), end = i + joined * g->channels; i < end;) {
                const Count stop = i + MIN(end - i, left);
                for (left -= stop - i; i < stop; i++, panel += PANEL)
                    EACH_SUM sums[p][h] += firsts[p][i] * ((const Floats *)panel)[h];
                if (!left) {
                    EACH_SUM totals[p][h] += __builtin_convertvector(sums[p][h], Integers), sums[p][h] = (Floats){0};
                    left = run;
                }
            }
    if (run) EACH_SUM totals[p][h] += __builtin_convertvector(sums[p][h], Integers);
    else EACH_SUM totals[p][h] = (Integers)sums[p][h];
}

/* `sums` has `outputs` channels, of float or int32 as `run` says. Those from `kernels` on are zeros. */
int direct(const float *pixels, const Geometry *g, const char *weights, Count type, const float *offsets, Count kernels,
           Count run, int32_t *sums, Count outputs)
{
    const Count depth = g->rows.taps * g->columns.taps * g->channels, total = g->rows.outputs * g->columns.outputs;
    float *panel = aligned_alloc(64, sizeof(float) * PANEL * ((depth + 15) & ~15));
    if (!panel) return 1;
    for (Count first = 0; first < outputs; first += PANEL) {
        const Count wide = MIN(PANEL, outputs - first);
        for (Count k = first; k < first + PANEL; k += LANES)
            fill_half_panel(weights + k * depth * SIZES[type], type, offsets ? offsets + k : 0, kernels - k, depth, panel + k - first);
        for (Count done = 0, row = 0, column = 0; done < total; done += TILE) {
            const Count count = MIN(TILE, total - done);
            const float *firsts[TILE];
            Integers totals[TILE][2];
            for (int p = 0; p < TILE; p++) {
                firsts[p] = p < count ? first_tap(pixels, g, row, column) : pixels;
                if (++column == g->columns.outputs) column = 0, row++;
            }
            sum_tile(firsts, g, panel, run, totals);
            EACH {
                int32_t *to = sums + (done + i) * outputs + first;
                if (wide == PANEL) memcpy(to, totals[i], sizeof totals[i]);
                else if (wide == LANES) memcpy(to, totals[i], sizeof totals[i][0]);
                else memcpy(to, totals[i], sizeof *to * wide);
            }
        }
    }
    free(panel);
    return 0;
}
