; argc, argv and atoi.
; arguments: 4 38 -2
extern printf, atoi
section .rodata
format db "argument %d is %s, doubled %d", 10, 0
section .text
global main
main:
    push rbx
    push r12
    push r13
    mov r12d, edi
    mov r13, rsi
    mov ebx, 1
.next:
    cmp ebx, r12d
    jge .done
    mov rdi, [r13 + rbx*8]
    call atoi
    lea ecx, [rax + rax]
    mov edi, format
    mov esi, ebx
    mov rdx, [r13 + rbx*8]
    xor eax, eax
    call printf
    inc ebx
    jmp .next
.done:
    xor eax, eax
    pop r13
    pop r12
    pop rbx
    ret
