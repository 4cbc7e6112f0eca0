; scanf of a word and a double, into variables.
; input: wheel 2.5\n
extern scanf, printf
section .data
ask    db "%15s %lf", 0
answer db "The %s has area %.4f", 10, 0
pi     dq 3.141592653589793
section .bss
name   resb 16
radius resq 1
section .text
global main
main:
    enter 0, 0
    mov rdi, ask
    mov rsi, name
    mov rdx, radius
    mov rax, 0
    call scanf
    movsd xmm0, [radius]
    mulsd xmm0, xmm0
    mulsd xmm0, [pi]
    mov rdi, answer
    mov rsi, name
    mov rax, 1
    call printf
    mov rax, 0
    leave
    ret
