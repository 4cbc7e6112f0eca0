; Copy standard input to standard output.
SIZE    equ 65536
global _start
section .bss
buffer: resb SIZE
section .text
_start:
    xor     eax, eax
    xor     edi, edi
    mov     esi, buffer
    mov     edx, SIZE
    syscall
    test    rax, rax
    jle     .end
    mov     rdx, rax
    inc     edi
.write:
    mov     eax, 1
    syscall
    test    rax, rax
    js      .end
    add     rsi, rax
    sub     rdx, rax
    jnz     .write
    jmp     _start
.end:
    mov     edi, eax
    mov     eax, 60
    syscall
