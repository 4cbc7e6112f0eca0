; Should exit with the average of four scores. It has a bug, which docs/debugging.md tracks down.
default rel
global _start

section .data
scores: dd 70, 90, 60, 80
curved: dd 0, 0, 0, 0
count:  dd 4

section .text
_start:
    call    clear
    call    curve
    call    average
    mov     edi, eax
    mov     eax, 60
    syscall

clear:
    mov     ecx, [count]
    lea     rdi, [curved]
.next:
    mov     dword [rdi], 0
    add     rdi, 4
    dec     ecx
    jns     .next
    ret

curve:
    xor     ecx, ecx
    jmp     .test
.next:
    mov     eax, [scores + rcx * 4]
    add     eax, 5
    mov     [curved + rcx * 4], eax
    inc     ecx
.test:
    cmp     ecx, [count]
    jb      .next
    ret

average:
    mov     eax, [curved]
    add     eax, [curved + 4]
    add     eax, [curved + 8]
    add     eax, [curved + 12]
    xor     edx, edx
    div     dword [count]
    ret
