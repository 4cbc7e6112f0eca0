; The string routines, which glibc chooses at run time to suit the CPU.
extern strcpy, strcat, strlen, strcmp, snprintf, puts
section .rodata
first  db "assembly ", 0
second db "language", 0
format db "'%s' has %zu letters; %d", 0
section .bss
joined resb 32
report resb 64
section .text
global main
main:
    push rbx
    mov edi, joined
    mov esi, first
    call strcpy
    mov rdi, rax
    mov esi, second
    call strcat
    mov rdi, rax
    call strlen
    mov rbx, rax
    mov edi, joined + 9
    mov esi, second
    call strcmp
    mov edi, report
    mov esi, 64
    mov edx, format
    mov ecx, joined
    mov r8, rbx
    mov r9d, eax
    xor eax, eax
    call snprintf
    mov edi, report
    call puts
    xor eax, eax
    pop rbx
    ret
