; errno and strerror.
extern fopen, __errno_location, strerror, puts
section .rodata
name db "no such file", 0
mode db "r", 0
section .text
global main
main:
    sub rsp, 8
    mov edi, name
    mov esi, mode
    call fopen
    call __errno_location
    mov edi, [rax]
    call strerror
    mov rdi, rax
    call puts
    mov eax, 1
    add rsp, 8
    ret
