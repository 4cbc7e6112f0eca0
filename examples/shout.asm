; Copies its input to its output, in capitals.

SYS_READ    equ 0
SYS_WRITE   equ 1
SYS_EXIT    equ 60
STDIN       equ 0
STDOUT      equ 1
BUFFER_SIZE equ 4096

section .bss
buffer: resb BUFFER_SIZE

section .text
global _start
_start:
    mov     eax, SYS_READ
    mov     edi, STDIN
    lea     rsi, [rel buffer]
    mov     edx, BUFFER_SIZE
    syscall
    test    rax, rax
    jle     .finished

    mov     rdx, rax
.next:
    mov     cl, [rsi + rax - 1]
    sub     cl, 'a'
    cmp     cl, 'z' - 'a'
    ja      .kept
    sub     byte [rsi + rax - 1], 'a' - 'A'
.kept:
    dec     rax
    jnz     .next

    mov     eax, SYS_WRITE
    mov     edi, STDOUT
    syscall
    jmp     _start

.finished:
    mov     edi, eax                    ; 0 at the end of the input, or minus an error's number
    neg     edi
    mov     eax, SYS_EXIT
    syscall
