/* Vectors of the processor's own width, and the few operations on them that differ between processors. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ALIGNED __attribute__((aligned(64)))
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define EACH for (Count i = 0; i < count; i++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* ORDER(n) lists the lanes that interleave half of one vector, from lane n on, with the same half of another. */
#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 16
#define ORDER(n) n, n + 16, n + 1, n + 17, n + 2, n + 18, n + 3, n + 19, \
    n + 4, n + 20, n + 5, n + 21, n + 6, n + 22, n + 7, n + 23
#define X86(name) _mm512_##name
#define NEAREST_32(x) _mm512_roundscale_ps(x, 0)
#define NEAREST_64(x) _mm512_roundscale_pd(x, 0)
#define MULTIPLY_ADD(a, b, c) _mm512_fmadd_ps(a, b, c)
#define WIDEN(from) _mm512_cvtph_ps(_mm256_loadu_si256(from))
#define NARROW(to, x) _mm256_storeu_si256(to, _mm512_cvtps_ph(x, 0))
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES 8
#define ORDER(n) n, n + 8, n + 1, n + 9, n + 2, n + 10, n + 3, n + 11
#define X86(name) _mm256_##name
#define NEAREST_32(x) _mm256_round_ps(x, 0)
#define NEAREST_64(x) _mm256_round_pd(x, 0)
#define MULTIPLY_ADD(a, b, c) _mm256_fmadd_ps(a, b, c)
#define WIDEN(from) _mm256_cvtph_ps(_mm_loadu_si128(from))
#define NARROW(to, x) _mm_storeu_si128(to, _mm256_cvtps_ph(x, 0))
#elif defined(__F16C__)
#include <immintrin.h>
#define LANES 4
#define ORDER(n) n, n + 4, n + 1, n + 5
#define X86(name) _mm_##name
#define NEAREST_32(x) _mm_round_ps(x, 0)
#define NEAREST_64(x) _mm_round_pd(x, 0)
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define WIDEN(from) _mm_cvtph_ps(_mm_loadl_epi64(from))
#define NARROW(to, x) _mm_storel_epi64(to, _mm_cvtps_ph(x, 0))
#else
#include <arm_neon.h>
#define LANES 4
#define ORDER(n) n, n + 4, n + 1, n + 5
#define NEAREST_32(x) vrndnq_f32(x)
#define NEAREST_64(x) vrndnq_f64(x)
#define MULTIPLY_ADD(a, b, c) vfmaq_f32(c, a, b)
#define WIDEN(from) vcvt_f32_f16(vld1_f16(from))
#define NARROW(to, x) vst1_f16(to, vcvt_f16_f32(x))
#endif

typedef int64_t Count;
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef double Doubles __attribute__((vector_size(4 * LANES), aligned(8), may_alias));
typedef int32_t Integers __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* `name` is min or max. A NaN among floats gives a NaN, as in numpy. Doubles hold integers, and never a NaN. */
#ifdef X86
#define EXTREME_32(name, x, a) ((Floats)((Integers)X86(name##_ps)(x, a) | (x != x)))
#define EXTREME_64(name, x, a) X86(name##_pd)(x, a)
#else
#define EXTREME_32(name, x, a) v##name##q_f32(x, a)
#define EXTREME_64(name, x, a) v##name##q_f64(x, a)
#endif

#ifdef __clang__
#define INTERLEAVE(a, b, n) __builtin_shufflevector(a, b, ORDER(n))
#else
#define INTERLEAVE(a, b, n) __builtin_shuffle(a, b, (Integers){ORDER(n)})
#endif

/* Mirror a square of LANES vectors along its diagonal, with log2(LANES) perfect shuffles. */
INLINE void transpose(Floats *square)
{
    Floats mixed[LANES];
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        UNROLLED for (int k = 0; k < LANES / 2; k++) {
            mixed[2 * k] = INTERLEAVE(square[k], square[k + LANES / 2], 0);
            mixed[2 * k + 1] = INTERLEAVE(square[k], square[k + LANES / 2], LANES / 2);
        }
        UNROLLED for (int k = 0; k < LANES; k++) square[k] = mixed[k];
    }
}
