/* The C library's own vector and floating-point code: strings, libm, long double and fenv.h. */
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static volatile double numbers[] = {0.1, -0.75, 3, 1e-18, 123.456, 1e18 + 7, 5e-324, 0};

static int compare(const void *a, const void *b) { return strcmp(a, b); }

static void strings(void) {
    static char text[700], other[700], names[40][8];
    unsigned long sum = 0;
    for (int size = 0; size < 600; size += 1 + size / 5)
        for (int start = 0; start < 40; start += 13) {
            char *at = text + start;
            memset(text, 'x', sizeof text);
            for (int i = 0; i < size; i++) at[i] = 'a' + (i * i + size) % 7;
            at[size] = 0;
            strcpy(other + 3, at);
            memmove(other + 1, other + 3, size + 1);
            other[1 + size / 2] ^= size & 32;
            sum = sum * 31 + strlen(at) + strspn(at, "abcd") + strcspn(at, "fg");
            sum = sum * 31 + (strcmp(at, other + 1) > 0) + (memcmp(at, other + 1, size) < 0);
            sum = sum * 31 + (strcasecmp(at, other + 1) == 0) + (strchrnul(at, 'g') - at);
            sum = sum * 31 + (strstr(at, "cdg") ?: at) - (strrchr(at, 'b') ?: at);
            sum = sum * 31 + ((char *)memchr(text, 0, sizeof text) - text);
        }
    for (int i = 0; i < 40; i++) sprintf(names[i], "%x", i * 7919 % 1000);
    qsort(names, 40, sizeof *names, compare);
    printf("%lx %s %s %zu\n", sum, names[0], names[39], wcslen(L"a wide string of some length"));
}

int main(void) {
    strings();
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        double x = numbers[i], size = fabs(x);
        printf("%a %a %a %a %a %a\n", sin(x), cos(x), tan(x), exp(x), log(size), pow(size, 0.3));
        printf("%a %a %a %a %a %ld\n", atan2(x, 2), cbrt(x), fma(x, x, -x * x), fmod(x, 10),
               floor(x), lrint(x));
        printf("%a %a %a %a\n", sinf(x), expf(x), logf(size), powf(size, 1.7f));
        /* The x87's transcendental instructions may differ in their last bit. */
        long double wide = x;
        printf("%La %La %La %.15Lg %.15Lg %.15Lg %.15Lg\n", wide / 3, sqrtl(size), fmodl(wide, 10),
               sinl(wide), logl(size), expm1l(wide), atanl(wide));
    }
    int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
    for (int i = 0; i < 4; i++) {
        fesetround(modes[i]);
        feclearexcept(FE_ALL_EXCEPT);
        volatile double quotient = numbers[0] / numbers[2], infinite = numbers[2] / numbers[7];
        int raised = fetestexcept(FE_ALL_EXCEPT);
        printf("%a %a %x %a %La\n", quotient, infinite, raised, rint(numbers[1]),
               strtold("0.1", NULL));
    }
}
