#include <stdio.h>

#include "routines.h"

int main(void) {
    double values[] = {1.5, 2.25, 10, -4};
    printf("%ld %.4f\n", weigh(1, 2, 3, 4, 5, 6, 700, 8), mean(values, 4));
    return 0;
}
