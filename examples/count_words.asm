; Count the words in a string: runs of bytes above the space.
; in:   rdi = text, ending in a zero byte
; out:  rax = how many
section .text
global count_words
count_words:
    xor     eax, eax
.between:
    movzx   ecx, byte [rdi]
    inc     rdi
    test    ecx, ecx
    jz      .done
    cmp     ecx, ' '
    jbe     .between
    inc     rax
.inside:
    cmp     byte [rdi], ' '
    jbe     .between
    inc     rdi
    jmp     .inside
.done:
    ret
