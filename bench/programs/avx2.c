/* AVX2 integer kernels of the kinds that people write by hand. The argument names one. */
#include <immintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define VECTORS 512
#define KERNEL static __attribute__((noipa)) void

static __m256i a[VECTORS], b[VECTORS], out[VECTORS];

KERNEL sum(void) {
    __m256i total = out[0];
    for (int i = 0; i < VECTORS; i++) total = _mm256_add_epi32(total, a[i]);
    out[0] = total;
}

/* The sum of absolute differences, as in a video encoder's motion search. */
KERNEL sad(void) {
    __m256i total = out[0];
    for (int i = 0; i < VECTORS; i++) total = _mm256_add_epi64(total, _mm256_sad_epu8(a[i], b[i]));
    out[0] = total;
}

/* A weighted mean of two pictures. */
KERNEL blend(void) {
    __m256i weights = _mm256_set1_epi16(0x2818), round = _mm256_set1_epi16(512);
    for (int i = 0; i < VECTORS; i++) {
        __m256i low = _mm256_maddubs_epi16(_mm256_unpacklo_epi8(a[i], b[i]), weights);
        __m256i high = _mm256_maddubs_epi16(_mm256_unpackhi_epi8(a[i], b[i]), weights);
        out[i] = _mm256_packus_epi16(_mm256_mulhrs_epi16(low, round),
                                     _mm256_mulhrs_epi16(high, round));
    }
}

/* Count a byte, as in a text scanner. */
KERNEL scan(void) {
    int count = 0;
    for (int i = 0; i < VECTORS; i++)
        count += _popcnt32(_mm256_movemask_epi8(_mm256_cmpeq_epi8(a[i], _mm256_set1_epi8('\n'))));
    out[0] = _mm256_set1_epi32(count);
}

#define ROTATE(x, n) _mm256_or_si256(_mm256_slli_epi32(x, n), _mm256_srli_epi32(x, 32 - n))
#define STEP(p, q, r, n) x[p] = _mm256_add_epi32(x[p], x[q]), x[r] = ROTATE(x[r] ^ x[p], n)
#define QUARTER(p, q, r, s) STEP(p, q, s, 16), STEP(r, s, q, 12), STEP(p, q, s, 8), STEP(r, s, q, 7)

/* ChaCha's rounds on eight blocks at once. It needs all sixteen registers, and more. */
KERNEL chacha(void) {
    __m256i x[16];
    memcpy(x, a, sizeof x);
    for (int round = 0; round < 20; round++) {
        QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
        QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
    }
    memcpy(out, x, sizeof x);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(void);
        int passes;
    } kernels[] = {
        {"sum", sum, 200000},   {"sad", sad, 50000},       {"blend", blend, 15000},
        {"scan", scan, 50000},  {"chacha", chacha, 20000},
    };
    for (size_t i = 0; i < sizeof a; i++) ((uint8_t *)a)[i] = i * i >> 3, ((uint8_t *)b)[i] = i * 7;
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (count > 1 && !strcmp(arguments[1], kernels[i].name)) {
            for (int pass = 0; pass < kernels[i].passes; pass++) kernels[i].run();
            printf("%llx\n", (long long)_mm256_extract_epi64(out[0], 3));
            return 0;
        }
    return 2;
}
