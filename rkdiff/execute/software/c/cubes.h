/* Moving values between arrays and blocks. A block holds LANES channels of up to BLOCK pixels, pixel by pixel. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#define BLOCK 96
#define ALIGNED __attribute__((aligned(64)))
#define INLINE static inline __attribute__((always_inline))
#define EACH for (Count i = 0; i < count; i++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef int64_t Count;
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef double Doubles __attribute__((vector_size(4 * LANES), aligned(8), may_alias));
typedef int32_t Integers __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

enum Type { INT8, UINT8, INT16, INT32, FLOAT16, FLOAT32, FLOAT64 };
static const int SIZES[] = {1, 1, 2, 4, 2, 4, 8};

/* An array by row, column, plane and lane. Steps are in bytes. */
typedef struct {
    char *address; /* Null where `number` stands for every value. */
    double number;
    Count type, height, width, channels, lanes; /* A height of 0 means that all pixels have the same values. */
    Count row_step, pixel_step, plane_step;
} Cube;

#ifdef __F16C__
#include <immintrin.h>
INLINE void widen(const void *from, float *to, Count count)
{
#if LANES == 16
    for (Count i = 0; i < count; i += 16) _mm512_storeu_ps(to + i, _mm512_cvtph_ps(_mm256_loadu_si256(from + 2 * i)));
#else
    for (Count i = 0; i < count; i += 4) _mm_storeu_ps(to + i, _mm_cvtph_ps(_mm_loadl_epi64(from + 2 * i)));
#endif
}

INLINE void narrow(const float *from, void *to, Count count)
{
#if LANES == 16
    for (Count i = 0; i < count; i += 16) _mm256_storeu_si256(to + 2 * i, _mm512_cvtps_ph(_mm512_loadu_ps(from + i), 0));
#else
    for (Count i = 0; i < count; i += 4) _mm_storel_epi64(to + 2 * i, _mm_cvtps_ph(_mm_loadu_ps(from + i), 0));
#endif
}
#else
INLINE void widen(const __fp16 *from, float *to, Count count) { EACH to[i] = from[i]; }
INLINE void narrow(const float *from, __fp16 *to, Count count) { EACH to[i] = from[i]; }
#endif

/* Conversions of a multiple of LANES values, for float and for double; `f` is the suffix of the C library's names. */
#define READ(S) EACH v[i] = ((const S *)from)[i]; break
#define WRITE(S) EACH ((S *)to)[i] = v[i]; break
#define SATURATE(T, f, S, low, high)                                                                    \
    EACH {                                                                                              \
        T x = v[i] == v[i] ? __builtin_rint##f(v[i]) : 0;                                               \
        ((S *)to)[i] = (int32_t)(x < (low) ? (low) : x > (high) ? (high) : x);                          \
    }                                                                                                   \
    break
#define DEFINE_CONVERSIONS(T, f)                                                                        \
    static void read_##T(const void *restrict from, Count type, T *restrict v, Count count)             \
    {                                                                                                   \
        float singles[BLOCK * LANES] ALIGNED;                                                           \
        switch (type) {                                                                                 \
        case INT8: READ(int8_t);                                                                        \
        case UINT8: READ(uint8_t);                                                                      \
        case INT16: READ(int16_t);                                                                      \
        case INT32: READ(int32_t);                                                                      \
        case FLOAT32: READ(float);                                                                      \
        case FLOAT64: READ(double);                                                                     \
        case FLOAT16:                                                                                   \
            widen(from, sizeof(T) == 4 ? (float *)v : singles, count);                                  \
            if (sizeof(T) != 4) EACH v[i] = singles[i];                                                 \
        }                                                                                               \
    }                                                                                                   \
                                                                                                        \
    static void write_##T(const T *restrict v, void *restrict to, Count type, Count count)              \
    {                                                                                                   \
        float singles[BLOCK * LANES] ALIGNED;                                                           \
        switch (type) {                                                                                 \
        case INT8: SATURATE(T, f, int8_t, INT8_MIN, INT8_MAX);                                          \
        case INT16: SATURATE(T, f, int16_t, INT16_MIN, INT16_MAX);                                      \
        case INT32: SATURATE(T, f, int32_t, INT32_MIN, INT32_MAX);                                      \
        case FLOAT32: WRITE(float);                                                                     \
        case FLOAT64: WRITE(double);                                                                    \
        case FLOAT16: /* Doubles hold integers, so they are not rounded twice. */                       \
            if (sizeof(T) != 4) EACH singles[i] = v[i];                                                 \
            narrow(sizeof(T) == 4 ? (const float *)v : singles, to, count);                             \
        }                                                                                               \
    }
DEFINE_CONVERSIONS(float, f)
DEFINE_CONVERSIONS(double, )

static void copy_pieces(char *to, Count to_step, const char *from, Count from_step, Count size, Count count)
{
#define PIECES(n) EACH memcpy(to + i * to_step, from + i * from_step, n); break
    if (size == to_step && size == from_step) size *= count, count = 1;
    switch (size) {
    case 3: PIECES(3);
    case 6: PIECES(6);
    case 8: PIECES(8);
    case 12: PIECES(12);
    case 16: PIECES(16);
    case 32: PIECES(32);
    case 64: PIECES(64);
    default: PIECES(size);
    }
}

/* Which values a block holds: pixels are counted row after row. */
typedef struct {
    Count pixel, pixels, channel;
} Part;

/* Copy a part of a cube into a block of the cube's own type, or back. Channels that the cube lacks read as zeros. */
static void transfer(const Cube *cube, Part part, char *block, int to_cube)
{
    const Count size = SIZES[cube->type], step = LANES * size, end = MIN(part.channel + LANES, cube->channels);
    const Count width = cube->row_step == cube->width * cube->pixel_step ? INT64_MAX : cube->width;
    if (!to_cube && end < part.channel + LANES) memset(block, 0, part.pixels * step);
    for (Count channel = part.channel, lanes; channel < end; channel += lanes) {
        const Count lane = channel % cube->lanes;
        char *row = cube->address + channel / cube->lanes * cube->plane_step + lane * size + part.pixel / width * cube->row_step;
        lanes = MIN(cube->lanes - lane, end - channel);
        for (Count done = 0, column = part.pixel % width, run; done < part.pixels; done += run, column = 0) {
            char *inside = block + done * step + (channel - part.channel) * size, *outside = row + column * cube->pixel_step;
            run = MIN(width - column, part.pixels - done);
            if (to_cube) copy_pieces(outside, cube->pixel_step, inside, step, lanes * size, run);
            else copy_pieces(inside, step, outside, cube->pixel_step, lanes * size, run);
            row += cube->row_step;
        }
    }
}

#define DEFINE_TRANSFERS(T)                                                                             \
    static void load_##T(const Cube *cube, Part part, T *v)                                             \
    {                                                                                                   \
        char block[BLOCK * LANES * sizeof(double)] ALIGNED;                                             \
        const Count count = part.pixels * LANES;                                                        \
        if (cube->address) transfer(cube, part, block, 0), read_##T(block, cube->type, v, count);       \
        else EACH v[i] = cube->number;                                                                  \
    }                                                                                                   \
                                                                                                        \
    static void store_##T(const T *v, Part part, const Cube *cube)                                      \
    {                                                                                                   \
        char block[BLOCK * LANES * sizeof(double)] ALIGNED;                                             \
        write_##T(v, block, cube->type, part.pixels * LANES);                                           \
        transfer(cube, part, block, 1);                                                                 \
    }
DEFINE_TRANSFERS(float)
DEFINE_TRANSFERS(double)
