; Four doubles at once, with a fused multiply and add.
extern printf
section .data
align 32
x      dq 1.1, 2.2, 3.3, 4.4
y      dq 0.5, 0.25, 0.125, 8.0
scale  dq 3.0
format db "%.4f %.4f %.4f %.4f", 10, 0
section .bss
alignb 32
result resq 4
section .text
global main
main:
    push rbp
    vbroadcastsd ymm0, [scale]
    vmovapd ymm1, [y]
    vfmadd231pd ymm1, ymm0, [x]
    vsqrtpd ymm1, ymm1
    vmovapd [result], ymm1
    vzeroupper
    movsd xmm0, [result]
    movsd xmm1, [result + 8]
    movsd xmm2, [result + 16]
    movsd xmm3, [result + 24]
    mov edi, format
    mov eax, 4
    call printf
    xor eax, eax
    pop rbp
    ret
