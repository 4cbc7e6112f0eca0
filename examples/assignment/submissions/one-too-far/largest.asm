section .text
global largest
largest:
    movsxd  rcx, esi
    mov     eax, 0x80000000
.next:
    mov     edx, [rdi + rcx * 4]
    cmp     edx, eax
    cmovg   eax, edx
    loop    .next
    ret
