; Count the primes below ten million, a byte for each number. It exits with 0 if that is right.
LIMIT   equ 10_000_000
PRIMES  equ 664_579
global _start
section .bss
struck: resb LIMIT
section .text
_start:
    xor     ebx, ebx
    mov     ecx, 2
.number:
    cmp     byte [struck + rcx], 0
    jne     .next
    inc     ebx
    mov     rax, rcx
    imul    rax, rax
    jmp     .test
.strike:
    mov     byte [struck + rax], 1
    add     rax, rcx
.test:
    cmp     rax, LIMIT
    jb      .strike
.next:
    inc     ecx
    cmp     ecx, LIMIT
    jb      .number
    xor     edi, edi
    cmp     ebx, PRIMES
    setne   dil
    mov     eax, 60
    syscall
