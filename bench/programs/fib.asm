; The Nth Fibonacci number, by plain recursion. It exits with 0 if it got EXPECTED.
%ifndef N
    %define N 32
    %define EXPECTED 2178309
%endif
global _start
section .text
_start:
    mov     edi, N
    call    fib
    xor     edi, edi
    cmp     eax, EXPECTED
    setne   dil
    mov     eax, 60
    syscall

fib:
    mov     eax, edi
    cmp     edi, 2
    jb      .done
    push    rbx
    push    rdi
    dec     edi
    call    fib
    mov     ebx, eax
    pop     rdi
    sub     edi, 2
    call    fib
    add     eax, ebx
    pop     rbx
.done:
    ret
