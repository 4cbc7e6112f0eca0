; 50,000 writes of one byte.
global _start
section .rodata
dot:    db "."
section .text
_start:
    mov     ebx, 50_000
.again:
    mov     eax, 1
    mov     edi, 1
    mov     esi, dot
    mov     edx, 1
    syscall
    dec     ebx
    jnz     .again
    mov     eax, 60
    xor     edi, edi
    syscall
