section .text
global largest
largest:
    mov     rcx, rsi
    mov     eax, 0x80000000
.next:
    mov     edx, [rdi + rcx * 4 - 4]
    cmp     edx, eax
    cmovg   eax, edx
    loop    .next
    ret
