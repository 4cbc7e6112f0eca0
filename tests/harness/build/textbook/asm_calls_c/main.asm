; main is in assembly, and uses a function and a variable from C.
extern describe, calls
global main
section .rodata
name db "seven", 0
section .text
main:
    sub rsp, 8
    mov edi, name
    mov esi, 7
    call describe
    mov edi, name
    mov esi, 49
    call describe
    mov eax, [calls]
    add rsp, 8
    ret
