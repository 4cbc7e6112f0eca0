# AT&T syntax: the largest number in a table.
        .section .rodata
format: .string "largest %d\n"
        .data
table:  .long 3, 67, 34, 222, 45, 75
        .equ COUNT, (. - table) / 4
        .text
        .globl main
main:
        subq $8, %rsp
        leaq table(%rip), %rdx
        movl (%rdx), %esi
        movl $COUNT, %ecx
1:      cmpl -4(%rdx,%rcx,4), %esi
        cmovl -4(%rdx,%rcx,4), %esi
        loop 1b
        leaq format(%rip), %rdi
        xorl %eax, %eax
        call printf@PLT
        xorl %eax, %eax
        addq $8, %rsp
        ret
