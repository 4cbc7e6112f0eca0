; The model answer.
; int largest(const int *values, int count), where count is at least 1
section .text
global largest
largest:
    mov     eax, [rdi]
.next:
    cmp     eax, [rdi]
    cmovl   eax, [rdi]
    add     rdi, 4
    dec     esi
    jnz     .next
    ret
