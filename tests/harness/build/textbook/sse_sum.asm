; Packed singles.
extern printf
section .data
align 16
left   dd 1.5, 2.5, 3.5, 4.5
right  dd 0.5, 4.0, -1.0, 2.0
format db "dot product %.2f", 10, 0
section .text
global main
main:
    push rbp
    movaps xmm0, [left]
    mulps xmm0, [right]
    haddps xmm0, xmm0
    haddps xmm0, xmm0
    cvtss2sd xmm0, xmm0
    mov edi, format
    mov eax, 1
    call printf
    xor eax, eax
    pop rbp
    ret
