; Reads a number, sorts, and prints: a textbook's use of the C library.
default rel
global main
extern printf, scanf, qsort

section .data
ask:    db "How many? ", 0
format: db "%d", 0
answer: db "%d times %d, and %.2f", 10, 0
list:   dd 30, -10, 20
ratio:  dq 2.5

section .bss
count:  resd 1

section .text
main:
    push    rbx
    lea     rdi, [ask]
    xor     eax, eax
    call    printf
    lea     rdi, [format]
    lea     rsi, [count]
    xor     eax, eax
    call    scanf
    lea     rdi, [list]
    mov     esi, 3
    mov     edx, 4
    lea     rcx, [compare]
    call    qsort
    lea     rdi, [answer]
    mov     esi, [count]
    mov     edx, [list]
    movsd   xmm0, [ratio]
    mulsd   xmm0, xmm0
    mov     eax, 1
    call    printf
    pop     rbx
    mov     eax, 7
    ret

compare:
    mov     eax, [rdi]
    sub     eax, [rsi]
    ret
