/* glibc asks CPUID which string routines to use, and sets the fs base with arch_prctl. */
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static volatile int caught;
static void on_signal(int number) { caught = number; }

int main(void) {
    char line[64], copy[64];
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    if (!fgets(line, sizeof line, stdin)) return 1;
    volatile double third = strlen(strcpy(copy, line)) / 3.0;
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    printf("AVX %d, signal %d, %.3f, %s", !!(c & bit_AVX), caught, third, copy);
    return 0;
}
