/* Loops that gcc -O3 -march=haswell turns into AVX2, FMA and BMI, with a checksum of each. */
#include <immintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define N 1003
#define KERNEL static __attribute__((noipa))

static uint8_t bytes[2][N];
static int16_t words[2][N];
static int32_t dwords[3][N];
static uint64_t qwords[2][N];
static float floats[3][N];
static double doubles[3][N];

static uint64_t next(void) {
    static uint64_t state = 88172645463325252u;
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

static void show(const char *name, const void *data, size_t size) {
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++) sum = _mm_crc32_u8(sum, ((const uint8_t *)data)[i]);
    printf("%-10s %08lx\n", name, sum);
}

KERNEL int distance(void) {
    int sum = 0;
    for (int i = 0; i < N; i++) sum += __builtin_abs(bytes[0][i] - bytes[1][i]);
    return sum;
}

KERNEL int dot(void) {
    int sum = 0;
    for (int i = 0; i < N; i++) sum += words[0][i] * (words[1][i] >> 9);
    return sum;
}

KERNEL void blend(void) {
    for (int i = 0; i < N; i++) bytes[0][i] = (bytes[0][i] * 77 + bytes[1][i] * 179 + 128) >> 8;
}

KERNEL void grey(void) {
    for (int i = 0; i < N / 3; i++)
        bytes[0][i] = (bytes[1][3 * i] + 2 * bytes[1][3 * i + 1] + bytes[1][3 * i + 2]) / 4;
}

KERNEL void clamp(void) {
    for (int i = 0; i < N; i++) {
        int value = dwords[0][i] >> 14;
        words[0][i] = value < -32768 ? -32768 : value > 32767 ? 32767 : value;
    }
}

KERNEL void shifts(void) {
    for (int i = 0; i < N; i++) dwords[2][i] = dwords[0][i] >> (dwords[1][i] & 31);
    for (int i = 0; i < N; i++) qwords[0][i] = (qwords[0][i] << (qwords[1][i] & 63)) * 1000003;
}

KERNEL void gather(void) {
    for (int i = 0; i + 8 <= N; i += 8) {
        __m256i at = _mm256_srli_epi32(_mm256_loadu_si256((void *)(dwords[1] + i)), 23);
        _mm256_storeu_si256((void *)(dwords[2] + i), _mm256_i32gather_epi32(dwords[0], at, 4));
        _mm256_storeu_pd(doubles[2] + i,
                         _mm256_i32gather_pd(doubles[0], _mm256_castsi256_si128(at), 8));
    }
}

KERNEL void masked(int32_t *restrict to, const int32_t *restrict from) {
    for (int i = 0; i < N; i++)
        if (from[i] > 0) to[i] = from[i] / 7;
}

KERNEL void reverse(void) {
    for (int i = 0; i < N; i++) dwords[2][i] = __builtin_bswap32(dwords[0][N - 1 - i]);
}

KERNEL void convert(void) {
    for (int i = 0; i < N; i++) floats[2][i] = doubles[0][i] * floats[0][i] + words[1][i];
    for (int i = 0; i < N; i++) dwords[2][i] = floats[2][i] > 0 ? floats[2][i] : doubles[1][i];
}

KERNEL void matrices(void) {
    for (int i = 0; i < 24; i++)
        for (int k = 0; k < 24; k++)
            for (int j = 0; j < 24; j++)
                doubles[2][24 * i + j] += doubles[0][24 * i + k] * doubles[1][24 * k + j];
}

KERNEL void halves(void) {
    for (int i = 0; i + 8 <= N; i += 8) {
        __m128i narrow = _mm256_cvtps_ph(_mm256_loadu_ps(floats[0] + i), 0);
        _mm256_storeu_ps(floats[2] + i, _mm256_cvtph_ps(narrow));
    }
}

KERNEL void bits(void) {
    for (int i = 0; i < N; i++) {
        uint64_t a = qwords[0][i], b = qwords[1][i];
        qwords[0][i] = _pdep_u64(a, b) ^ _pext_u32(a, b) ^ _bzhi_u64(a, b & 127) ^ _blsi_u64(b)
                       ^ _bextr_u32(a, b & 31, b >> 58) ^ _lzcnt_u64(a) ^ _pdep_u32(b, a);
    }
}

int main(void) {
    for (int i = 0; i < N; i++)
        for (int n = 0; n < 2; n++) {
            bytes[n][i] = next(), words[n][i] = next(), dwords[n][i] = next();
            qwords[n][i] = next();
            floats[n][i] = (int16_t)next() / 77.f, doubles[n][i] = (int32_t)next() / 1e7;
        }
    printf("%d %d\n", distance(), dot());
    blend(), show("blend", bytes, sizeof bytes);
    grey(), show("grey", bytes, sizeof bytes);
    clamp(), show("clamp", words, sizeof words);
    shifts(), show("shifts", dwords, sizeof dwords), show("", qwords, sizeof qwords);
    gather(), show("gather", dwords, sizeof dwords), show("", doubles, sizeof doubles);
    masked(dwords[2], dwords[0]), show("masked", dwords, sizeof dwords);
    reverse(), show("reverse", dwords, sizeof dwords);
    convert(), show("convert", floats, sizeof floats), show("", dwords, sizeof dwords);
    matrices(), show("matrices", doubles, sizeof doubles);
    halves(), show("halves", floats, sizeof floats);
    bits(), show("bits", qwords, sizeof qwords);
    printf("%d%d%d%d%d\n", !!__builtin_cpu_supports("avx2"), !!__builtin_cpu_supports("fma"),
           !!__builtin_cpu_supports("bmi2"), !!__builtin_cpu_supports("aes"),
           !!__builtin_cpu_supports("x86-64-v3"));
}
