#include <math.h>
#include <stdio.h>

int calls;

void describe(const char *name, int value) {
    calls++;
    printf("%s: log %d = %.5f\n", name, value, log(value));
}
