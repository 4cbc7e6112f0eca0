; Prints the results of pdep, bzhi and blsi, and CPUID's features. Then it counts until a timer's
; signal arrives, and prints how far it got. Its recordings depend on every instruction here.
default rel
global _start

section .data
action: dq on_signal, 0x04000000, restore, 0
timer:  dq 0, 0, 0, 50

section .bss
out:    resq 6
done:   resb 1

section .text
_start:
    mov     eax, 0b1011
    mov     ecx, 0xF0F0
    pdep    rdx, rax, rcx
    mov     [out], rdx
    bzhi    rdx, rcx, rax
    mov     [out + 8], rdx
    blsi    rdx, rcx
    mov     [out + 16], rdx
    mov     eax, 1
    cpuid
    mov     [out + 24], ecx
    mov     [out + 28], edx
    mov     eax, 7
    xor     ecx, ecx
    cpuid
    mov     [out + 32], ebx
    mov     eax, 13                     ; rt_sigaction(SIGALRM)
    mov     edi, 14
    lea     rsi, [action]
    xor     edx, edx
    mov     r10d, 8
    syscall
    mov     eax, 38                     ; setitimer
    xor     edi, edi
    lea     rsi, [timer]
    syscall
    movq    xmm3, [out]
.count:
    inc     qword [out + 40]
    lea     rdi, [rsp - 16]
    mov     ecx, 3
    rep stosb
    cmp     byte [done], 0
    je      .count
    movq    [out], xmm3
    mov     eax, 1
    mov     edi, 1
    lea     rsi, [out]
    mov     edx, 48
    syscall
    mov     eax, 60
    mov     edi, 3
    syscall

on_signal:
    inc     byte [done]
    ret

restore:
    mov     eax, 15
    syscall
