; Factorials, with a macro for printing.
extern printf
%macro print 2
    section .rodata
    %%format db %1, 10, 0
    section .text
    mov rsi, %2
    mov edi, %%format
    xor eax, eax
    call printf
%endmacro
section .text
factorial:
    mov eax, 1
    cmp rdi, 1
    jbe .done
    push rdi
    dec rdi
    call factorial
    pop rdi
    imul rax, rdi
.done:
    ret
global main
main:
    push rbp
%assign n 5
%rep 4
    mov edi, n
    call factorial
    print "%lu", rax
%assign n n + 5
%endrep
    xor eax, eax
    pop rbp
    ret
