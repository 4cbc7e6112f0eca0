/* C, NASM and GNU syntax in one program, with a callback through all three. */
#include <stdio.h>

long twice(long (*function)(long), long value);
long cube(long value);

static long add_one(long value) { return value + 1; }

int main(void) {
    printf("%ld %ld\n", twice(cube, 2), twice(add_one, 40));
    return 0;
}
