# The GNU assembler in Intel syntax, with a macro: Fibonacci numbers.
        .intel_syntax noprefix
        .macro show value
        lea rdi, [rip + format]
        mov rsi, \value
        xor eax, eax
        call printf
        .endm
        .section .rodata
format: .asciz "%ld\n"
        .text
        .global main
main:
        push rbx
        push r12
        sub rsp, 8
        xor ebx, ebx
        mov r12d, 1
.Lnext:
        show r12
        xadd r12, rbx
        cmp r12, 100
        jb .Lnext
        xor eax, eax
        add rsp, 8
        pop r12
        pop rbx
        ret
