; hello.asm: run it with `harness run hello.asm`.
default rel
global main
extern printf

section .rodata
greeting: db "Hello from x86-64: 6 * 7 = %d", 10, 0

section .text
main:
    sub     rsp, 8              ; a call needs rsp to be a multiple of 16
    lea     rdi, [greeting]
    mov     esi, 6
    imul    esi, esi, 7
    xor     eax, eax            ; printf gets no floating-point arguments
    call    printf
    xor     eax, eax
    add     rsp, 8
    ret
