; qsort and bsearch call back into the program.
extern qsort, bsearch, printf
section .data
numbers dd 31, -4, 15, 9, 26, -5, 3, 58
COUNT   equ ($ - numbers) / 4
wanted  dd 26
format  db "%d ", 0
found   db "found at %ld", 10, 0
section .text
compare:
    mov edx, [rdi]
    xor eax, eax
    cmp edx, [rsi]
    setg al
    mov edx, -1
    cmovl eax, edx
    ret
global main
main:
    push rbx
    mov edi, numbers
    mov esi, COUNT
    mov edx, 4
    mov ecx, compare
    call qsort
    xor ebx, ebx
.show:
    mov edi, format
    mov esi, [numbers + rbx*4]
    xor eax, eax
    call printf
    inc ebx
    cmp ebx, COUNT
    jb .show
    mov edi, wanted
    mov esi, numbers
    mov edx, COUNT
    mov ecx, 4
    mov r8d, compare
    call bsearch
    sub rax, numbers
    shr rax, 2
    mov edi, found
    mov rsi, rax
    xor eax, eax
    call printf
    xor eax, eax
    pop rbx
    ret
