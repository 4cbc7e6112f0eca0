; The first program: it begins at main, and uses only system calls.
section .data
message db "hello, world", 10
length  equ $ - message
section .text
global main
main:
    mov rax, 1
    mov rdi, 1
    mov rsi, message
    mov rdx, length
    syscall
    mov rax, 60
    mov rdi, 0
    syscall
