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

/* Transpose 8x8 matrices of dwords. */
KERNEL transpose(void) {
    for (int i = 0; i < VECTORS; i += 8) {
        __m256i pairs[8], quads[8];
#pragma GCC unroll 4
        for (int j = 0; j < 8; j += 2) {
            pairs[j] = _mm256_unpacklo_epi32(a[i + j], a[i + j + 1]);
            pairs[j + 1] = _mm256_unpackhi_epi32(a[i + j], a[i + j + 1]);
        }
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) {
            int from = j / 2 * 4 + j % 2;
            quads[2 * j] = _mm256_unpacklo_epi64(pairs[from], pairs[from + 2]);
            quads[2 * j + 1] = _mm256_unpackhi_epi64(pairs[from], pairs[from + 2]);
        }
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) {
            out[i + j] = _mm256_permute2x128_si256(quads[j], quads[j + 4], 0x20);
            out[i + j + 4] = _mm256_permute2x128_si256(quads[j], quads[j + 4], 0x31);
        }
    }
}

/* Turn six bits of each byte into a digit or a letter, as a base64 encoder does. */
KERNEL lookup(void) {
    __m256i offsets = _mm256_set1_epi32('0' | ('A' - 10) << 8 | ('a' - 36) << 16);
    for (int i = 0; i < VECTORS; i++) {
        __m256i value = _mm256_srli_epi16(a[i], 2) & _mm256_set1_epi8(63);
        __m256i is_letter = _mm256_cmpgt_epi8(value, _mm256_set1_epi8(9));
        __m256i is_small = _mm256_cmpgt_epi8(value, _mm256_set1_epi8(35));
        __m256i range = _mm256_abs_epi8(_mm256_add_epi8(is_letter, is_small));
        out[i] = _mm256_add_epi8(value, _mm256_shuffle_epi8(offsets, range));
    }
}

/* Four xorshift generators side by side. */
KERNEL xorshift(void) {
    __m256i first = a[1], second = a[2];
    for (int i = 0; i < VECTORS; i++) {
        __m256i mixed = first ^ _mm256_slli_epi64(first, 23);
        first = second;
        second ^= mixed ^ _mm256_srli_epi64(mixed, 17) ^ _mm256_srli_epi64(second, 26);
        out[i] = _mm256_add_epi64(first, second);
    }
}

/* The median of each three neighbouring words, as in a noise filter. */
KERNEL median(void) {
    for (int i = 0; i < VECTORS - 1; i++) {
        __m256i left = a[i], middle = _mm256_loadu_si256((__m256i *)((int16_t *)&a[i] + 1));
        __m256i right = _mm256_loadu_si256((__m256i *)((int16_t *)&a[i] + 2));
        out[i] = _mm256_max_epi16(_mm256_min_epi16(left, middle),
                                  _mm256_min_epi16(_mm256_max_epi16(left, middle), right));
    }
}

/* Running totals of dwords. */
KERNEL prefix(void) {
    __m256i carry = _mm256_setzero_si256();
    for (int i = 0; i < VECTORS; i++) {
        __m256i x = _mm256_add_epi32(a[i], _mm256_slli_si256(a[i], 4));
        x = _mm256_add_epi32(x, _mm256_slli_si256(x, 8));
        x = _mm256_add_epi32(x, _mm256_shuffle_epi32(_mm256_permute2x128_si256(x, x, 0x08), 0xFF));
        out[i] = x = _mm256_add_epi32(x, carry);
        carry = _mm256_permutevar8x32_epi32(x, _mm256_set1_epi32(7));
    }
}

/* Map dwords through a table. */
KERNEL gather(void) {
    for (int i = 0; i < VECTORS; i++)
        out[i] = _mm256_i32gather_epi32((int *)b, a[i] & _mm256_set1_epi32(255), 4);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(void);
        int passes;
    } kernels[] = {
        {"sum", sum, 200000},       {"sad", sad, 60000},           {"blend", blend, 8000},
        {"scan", scan, 100000},     {"chacha", chacha, 120000},    {"transpose", transpose, 60000},
        {"lookup", lookup, 12000},  {"xorshift", xorshift, 170000}, {"median", median, 60000},
        {"prefix", prefix, 7000},   {"gather", gather, 35000},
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
