global twice
section .text
twice:
    push rbx
    mov rbx, rdi
    mov rdi, rsi
    call rbx
    mov rdi, rax
    mov rax, rbx
    pop rbx
    jmp rax
