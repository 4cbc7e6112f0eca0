; Write a file, read it back and remove it.
extern fopen, fputs, fclose, fread, puts, remove
section .rodata
name    db "note.txt", 0
writing db "w", 0
reading db "r", 0
text    db "kept on disk", 0
section .bss
buffer resb 64
section .text
global main
main:
    push rbx
    mov edi, name
    mov esi, writing
    call fopen
    mov rbx, rax
    mov edi, text
    mov rsi, rbx
    call fputs
    mov rdi, rbx
    call fclose
    mov edi, name
    mov esi, reading
    call fopen
    mov rbx, rax
    mov edi, buffer
    mov esi, 1
    mov edx, 63
    mov rcx, rbx
    call fread
    mov rdi, rbx
    call fclose
    mov edi, buffer
    call puts
    mov edi, name
    call remove
    pop rbx
    ret
