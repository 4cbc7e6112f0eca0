; fgets and fprintf, with the library's own variables stdin and stdout.
; input: one\ntwo\nthree\n
extern fgets, fprintf, stdin, stdout
section .rodata
format db "%3d  %s", 0
section .bss
line resb 80
section .text
global main
main:
    push rbx
    xor ebx, ebx
.next:
    mov edi, line
    mov esi, 80
    mov rdx, [stdin]
    call fgets
    test rax, rax
    jz .done
    inc ebx
    mov rdi, [stdout]
    mov esi, format
    mov edx, ebx
    mov ecx, line
    xor eax, eax
    call fprintf
    jmp .next
.done:
    pop rbx
    ret
