; A filter, a character at a time.
; input: Mixed case, 2 lines\nof text\n
extern getchar, putchar, toupper
global main
section .text
main:
    sub rsp, 8
.next:
    call getchar
    test eax, eax
    js .done
    mov edi, eax
    call toupper
    mov edi, eax
    call putchar
    jmp .next
.done:
    xor eax, eax
    add rsp, 8
    ret
