; Add up an array with SSE2, many times. MOVE is movdqa or movdqu. It exits with 0 if that is right.
%ifndef MOVE
%define MOVE movdqa
%endif
SIZE    equ 16384
PASSES  equ 60_000
global _start
section .data align=16
numbers: times SIZE / 4 dd 3
section .text
_start:
    mov     ebx, PASSES
.pass:
    pxor    xmm0, xmm0
    mov     esi, numbers
.add:
    MOVE    xmm1, [rsi]
    paddd   xmm0, xmm1
    add     rsi, 16
    cmp     rsi, numbers + SIZE
    jb      .add
    dec     ebx
    jnz     .pass
    movd    edi, xmm0
    cmp     edi, 3 * SIZE / 16
    setne   dil
    mov     eax, 60
    syscall
