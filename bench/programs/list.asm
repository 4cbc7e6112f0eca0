; Builds a linked list of blocks from malloc, sums it and frees it, again and again.
default rel
global main
extern malloc, free

NODES   equ 1000
ROUNDS  equ 200

section .text
main:
    push    rbx
    push    r12
    push    r13
    mov     r13d, ROUNDS
.round:
    xor     ebx, ebx
    mov     r12d, NODES
.build:
    mov     edi, 24
    call    malloc
    mov     [rax], rbx
    mov     [rax + 8], r12
    mov     rbx, rax
    dec     r12d
    jnz     .build
.release:
    add     r12, [rbx + 8]
    mov     rdi, rbx
    mov     rbx, [rbx]
    call    free
    test    rbx, rbx
    jnz     .release
    dec     r13d
    jnz     .round
    xor     eax, eax
    cmp     r12, NODES * (NODES + 1) / 2
    setne   al
    pop     r13
    pop     r12
    pop     rbx
    ret
