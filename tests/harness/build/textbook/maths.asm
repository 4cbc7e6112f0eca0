; A table of sines and powers, from libm.
default rel
extern printf, sin, pow
section .rodata
format db "%4.2f %9.6f %9.6f", 10, 0
step   dq 0.25
two    dq 2.0
section .text
global main
main:
    push rbx
    sub rsp, 16
    xor ebx, ebx
.row:
    cvtsi2sd xmm0, ebx
    mulsd xmm0, [step]
    movsd [rsp], xmm0
    call sin
    movsd [rsp + 8], xmm0
    movsd xmm0, [two]
    movsd xmm1, [rsp]
    call pow
    movapd xmm2, xmm0
    movsd xmm0, [rsp]
    movsd xmm1, [rsp + 8]
    lea rdi, [format]
    mov eax, 3
    call printf
    inc ebx
    cmp ebx, 6
    jl .row
    xor eax, eax
    add rsp, 16
    pop rbx
    ret
