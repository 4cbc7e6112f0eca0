/* The C preprocessor gives the system calls their numbers. No C library is linked. */
#include <sys/syscall.h>
#define STATUS 9

        .data
text:   .ascii "through cpp\n"
end:
        .text
        .globl _start
_start:
        mov $SYS_write, %eax
        mov $1, %edi
        lea text(%rip), %rsi
        mov $end - text, %edx
        syscall
        mov $SYS_exit, %eax
        mov $STATUS, %edi
        syscall
