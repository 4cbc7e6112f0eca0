; It begins at _start, reads argc from the stack, and still calls the C library.
; arguments: a b
extern printf, exit
section .rodata
format db "%ld words, the last %s", 10, 0
section .text
global _start
_start:
    mov edi, format
    mov rsi, [rsp]
    mov rdx, [rsp + rsi*8]
    xor eax, eax
    call printf
    mov edi, 4
    call exit
