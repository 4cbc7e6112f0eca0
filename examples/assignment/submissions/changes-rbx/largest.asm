section .text
global largest
largest:
    movsxd  rcx, esi
    mov     eax, 0x80000000
.next:
    mov     ebx, [rdi + rcx * 4 - 4]
    cmp     ebx, eax
    cmovg   eax, ebx
    loop    .next
    ret
