; Start, print, exit.
global _start
section .rodata
text:   db "hello", 10
section .text
_start:
    mov     eax, 1
    mov     edi, 1
    mov     esi, text
    mov     edx, 6
    syscall
    mov     eax, 60
    xor     edi, edi
    syscall
