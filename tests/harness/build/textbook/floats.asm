; Arithmetic on doubles, and a float widened for printf.
default rel
extern printf
section .rodata
format db "%f %.3e %g %.10f", 10, 0
a      dq 9.0
b      dq 73.0
third  dd 0.333333
section .text
global main
main:
    sub rsp, 8
    movsd xmm0, [a]
    addsd xmm0, [b]
    movsd xmm1, [a]
    divsd xmm1, [b]
    sqrtsd xmm2, [b]
    cvtss2sd xmm3, [third]
    lea rdi, [format]
    mov eax, 4
    call printf wrt ..plt
    xor eax, eax
    add rsp, 8
    ret
