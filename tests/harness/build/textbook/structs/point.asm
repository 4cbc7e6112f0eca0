; struct point mirrored(struct point) passes and returns a small struct in registers.
global mirrored
section .text
mirrored:
    mov rax, rdi
    neg rax
    addsd xmm0, xmm0
    ret
