        .text
        .globl cube
        .type cube, @function
cube:   mov %rdi, %rax
        imul %rdi, %rax
        imul %rdi, %rax
        ret
