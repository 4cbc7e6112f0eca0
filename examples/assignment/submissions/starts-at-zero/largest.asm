section .text
global largest
largest:
    movsxd  rcx, esi
    xor     eax, eax
.next:
    mov     edx, [rdi + rcx * 4 - 4]
    cmp     edx, eax
    cmovg   eax, edx
    loop    .next
    ret
