; Prints a line, then uses `phaddd xmm0, xmm0`, which the harness of format 1 got wrong. The first
; letter of its argument says where the result goes: to a register, to the output, or through a
; signal's frame and then to the output.
default rel
global _start

section .data
align 16
numbers: dd 1, 2, 3, 4
action: dq on_signal, 0x04000000, restore, 0
before: db "before", 10

section .text
_start:
    lea     rsi, [before]
    mov     edx, 7
    call    print
    movdqa  xmm0, [numbers]
    phaddd  xmm0, xmm0
    phaddd  xmm0, xmm0
    mov     rax, [rsp + 16]
    cmp     byte [rax], 'o'
    je      .output
    cmp     byte [rax], 's'
    je      .signal
    pextrd  edi, xmm0, 3
    jmp     .exit
.signal:
    mov     eax, 13                     ; rt_sigaction(SIGTRAP)
    mov     edi, 5
    lea     rsi, [action]
    xor     edx, edx
    mov     r10d, 8
    syscall
    int3
.output:
    movdqa  [numbers], xmm0
    lea     rsi, [numbers]
    mov     edx, 16
    call    print
    xor     edi, edi
.exit:
    mov     eax, 60
    syscall

print:
    mov     eax, 1
    mov     edi, 1
    syscall
    ret

on_signal:
    ret

restore:
    mov     eax, 15
    syscall
