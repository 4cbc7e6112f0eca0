; scanf until the input ends.
; input: 12 -5 30\n400\n
extern scanf, printf
section .rodata
number db "%ld", 0
total  db "total %ld", 10, 0
section .text
global main
main:
    push rbx
    sub rsp, 16
    xor ebx, ebx
.next:
    mov edi, number
    mov rsi, rsp
    xor eax, eax
    call scanf
    cmp eax, 1
    jne .done
    add rbx, [rsp]
    jmp .next
.done:
    mov edi, total
    mov rsi, rbx
    xor eax, eax
    call printf
    xor eax, eax
    add rsp, 16
    pop rbx
    ret
