/* Floating-point loops as C programs have them. Usage: floating NAME ROUNDS */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xmmintrin.h>

#define LOOP(name, type, term)                                                                     \
    static long double name(int rounds) {                                                          \
        type sum = 0;                                                                              \
        for (int i = 1; i <= rounds; i++) {                                                        \
            type x = (type)(i % 1000 + 1) / 137;                                                   \
            sum += term;                                                                           \
        }                                                                                          \
        return sum;                                                                                \
    }

static char text[80];

LOOP(run_sin, double, sin(x))
LOOP(run_tan, double, tan(x))
LOOP(run_atan2, double, atan2(x, 1.5))
LOOP(run_exp, double, exp(x))
LOOP(run_log, double, log(x))
LOOP(run_pow, double, pow(x, 1.7))
LOOP(run_floor, double, floor(x))
LOOP(run_sinf, float, sinf(x))
LOOP(run_expf, float, expf(x))
LOOP(run_powf, float, powf(x, 1.7f))
LOOP(run_printf, double, snprintf(text, sizeof text, "%f %g", x, x))
LOOP(run_polynomial, double, ((x * 0.3 + 1.1) * x - 0.7) * x / (x + 2))
LOOP(run_polynomiall, long double, ((x * 0.3L + 1.1L) * x - 0.7L) * x / (x + 2))
LOOP(run_sinl, long double, sinl(x))
LOOP(run_expl, long double, expl(x))
LOOP(run_logl, long double, logl(x))
LOOP(run_powl, long double, powl(x, 1.7L))
LOOP(run_atanl, long double, atanl(x))
LOOP(run_fmodl, long double, fmodl(x, 0.3L))
LOOP(run_floorl, long double, floorl(x))
LOOP(run_printfl, long double, snprintf(text, sizeof text, "%Lf", x))

static long double run_flushing(int rounds) {
    _mm_setcsr(_mm_getcsr() | 0x8040);
    return run_polynomial(rounds);
}

static long double run_trapping(int rounds) {
    _mm_setcsr(_mm_getcsr() & ~(_MM_MASK_INVALID | _MM_MASK_DIV_ZERO | _MM_MASK_OVERFLOW));
    return run_sin(rounds);
}

#define ENTRY(name) {#name, run_##name}
static const struct {
    const char *name;
    long double (*run)(int);
} loops[] = {
    ENTRY(sin), ENTRY(tan), ENTRY(atan2), ENTRY(exp), ENTRY(log),
    ENTRY(pow), ENTRY(floor), ENTRY(sinf), ENTRY(expf), ENTRY(powf),
    ENTRY(printf), ENTRY(polynomial), ENTRY(sinl), ENTRY(expl), ENTRY(logl),
    ENTRY(powl), ENTRY(atanl), ENTRY(fmodl), ENTRY(floorl), ENTRY(printfl),
    ENTRY(polynomiall), ENTRY(flushing), ENTRY(trapping),
};

int main(int count, char **arguments) {
    for (size_t i = 0; count == 3 && i < sizeof loops / sizeof *loops; i++)
        if (strcmp(arguments[1], loops[i].name) == 0)
            return printf("%.20Lg\n", loops[i].run(atoi(arguments[2]))) < 0;
    return 2;
}
