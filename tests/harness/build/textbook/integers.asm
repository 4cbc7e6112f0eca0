; printf with strings and integers, two of them on the stack.
extern printf
section .data
format db "%s: %d %ld %x %c %u %ld", 10, 0
title  db "numbers", 0
section .text
global main
main:
    push rbp
    mov rbp, rsp
    push -7
    push 6
    mov rdi, format
    mov rsi, title
    mov edx, -1
    mov rcx, 1 << 40
    mov r8d, 0xBEEF
    mov r9d, 'z'
    xor eax, eax
    call printf
    mov eax, 3
    leave
    ret
