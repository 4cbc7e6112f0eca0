/* Inline assembly, and a 128-bit division that needs the compiler's own library. */
#include <stdio.h>

int main(void) {
    volatile unsigned long factor = 0xFEDCBA9876543210;
    unsigned long low, high;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(factor), "r"(factor) : "cc");
    unsigned __int128 square = (unsigned __int128)high << 64 | low;
    printf("%lx %lx %lx\n", high, low, (unsigned long)(square / factor));
    return 0;
}
