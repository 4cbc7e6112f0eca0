; An array that realloc makes longer, until it is large enough to be mapped.
extern realloc, free, printf
section .rodata
format db "%ld", 10, 0
section .text
global main
main:
    push rbx
    push r12
    push r13
    xor r12d, r12d
    xor r13d, r13d
    mov ebx, 8
.grow:
    mov rdi, r12
    mov rsi, rbx
    call realloc
    mov r12, rax
    mov [r12 + rbx - 8], rbx
    add r13, [r12]
    shl rbx, 2
    cmp rbx, 1 << 20
    jb .grow
    mov rdi, r12
    call free
    mov edi, format
    mov rsi, r13
    xor eax, eax
    call printf
    xor eax, eax
    pop r13
    pop r12
    pop rbx
    ret
