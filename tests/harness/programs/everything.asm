; Prints what comes from outside: input, the clock, random bytes, rdtsc and rdrand. Then it counts
; until SIGUSR1 arrives, and prints how far it got.
default rel
global _start

section .data
action: dq on_signal, 0x04000000, restore, 0

section .bss
out:    resb 64
done:   resb 1

section .text
_start:
    mov     eax, 13                     ; rt_sigaction(SIGUSR1)
    mov     edi, 10
    lea     rsi, [action]
    xor     edx, edx
    mov     r10d, 8
    syscall
    xor     eax, eax                    ; read
    xor     edi, edi
    lea     rsi, [out]
    mov     edx, 16
    syscall
    mov     eax, 228                    ; clock_gettime
    lea     rsi, [out + 16]
    syscall
    mov     eax, 318                    ; getrandom
    lea     rdi, [out + 32]
    mov     esi, 16
    xor     edx, edx
    syscall
    rdtsc
    mov     [out + 48], rax
    rdrand  rax
    mov     [out + 56], rax
    call    print
.count:
    inc     qword [out]
    cmp     byte [done], 0
    je      .count
    call    print
    mov     eax, 60
    mov     edi, 7
    syscall

print:
    mov     eax, 1
    mov     edi, 1
    lea     rsi, [out]
    mov     edx, 64
    syscall
    ret

on_signal:
    inc     byte [done]
    ret

restore:
    mov     eax, 15
    syscall
