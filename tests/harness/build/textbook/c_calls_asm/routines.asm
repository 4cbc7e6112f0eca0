; long weigh(long a, ..., long h) takes two arguments on the stack.
; double mean(const double *values, int count)
global weigh, mean
section .text
weigh:
    lea rax, [rdi + rsi*2]
    lea rax, [rax + rdx*4]
    add rax, rcx
    add rax, r8
    add rax, r9
    add rax, [rsp + 8]
    sub rax, [rsp + 16]
    ret
mean:
    xorpd xmm0, xmm0
    cvtsi2sd xmm1, esi
    movsxd rsi, esi
.add:
    addsd xmm0, [rdi + rsi*8 - 8]
    dec rsi
    jnz .add
    divsd xmm0, xmm1
    ret
