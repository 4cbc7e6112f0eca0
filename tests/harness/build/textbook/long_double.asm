; The x87: a long double goes to printf on the stack.
extern printf
section .rodata
format db "%.18Lf", 10, 0
section .text
global main
main:
    sub rsp, 24
    fldpi
    fld1
    faddp
    fsqrt
    fstp tword [rsp]
    mov edi, format
    xor eax, eax
    call printf
    xor eax, eax
    add rsp, 24
    ret
