; A list of squares, from malloc and back to free.
extern malloc, free, printf
struc Node
    .value resq 1
    .next  resq 1
endstruc
section .rodata
format db "%ld", 10, 0
section .text
global main
main:
    push rbx
    push r12
    sub rsp, 8
    xor r12d, r12d
    mov ebx, 5
.add:
    mov edi, Node_size
    call malloc
    mov rcx, rbx
    imul rcx, rcx
    mov [rax + Node.value], rcx
    mov [rax + Node.next], r12
    mov r12, rax
    dec ebx
    jnz .add
.show:
    mov edi, format
    mov rsi, [r12 + Node.value]
    xor eax, eax
    call printf
    mov rdi, r12
    mov r12, [r12 + Node.next]
    call free
    test r12, r12
    jnz .show
    xor eax, eax
    add rsp, 8
    pop r12
    pop rbx
    ret
