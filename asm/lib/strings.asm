; Writing numbers as text, and handling strings that end in a zero byte. A routine that writes takes
; its destination in rdi and leaves rdi where more can be written, so calls can be chained.
%include "lib.inc"

string hex_digits, "0123456789abcdef"

; Write a number in decimal, with no zero byte after it.
; in:   rax = unsigned value, rdi = destination
; out:  rax = count of digits, rdi = past the last
leaf int_to_ascii
    keeps   r8, r9, r10, r11
    xor     esi, esi
    tail_call int_to_padded
endproc after_jump

; Write a number in decimal, with leading zeros up to a width and no zero byte after it.
; in:   rax = unsigned value, rdi = destination, esi = least count of digits
; out:  rax = count of digits, rdi = past the last
leaf int_to_padded, rbx
    keeps   r8, r9, r10, r11
    alias   ten, rbx
    mov     ten.d, 10
    xor     ecx, ecx
.divide:                                    ; digits come out last first, so push them
    xor     edx, edx
    div     ten
    push    rdx
    inc     ecx
    test    rax, rax
    jnz     .divide
    cmp     ecx, esi
    jb      .divide

    mov     edx, ecx
.write:
    pop     rax
    add     al, '0'
    stosb
    loop    .write
    mov     eax, edx
endproc

; Write a number in hexadecimal, as a string.
; in:   rsi = unsigned value, rdi = destination
; out:  rdi = at its zero byte
leaf hex_append
    changes_only rax, rcx, rdi
    mov     rcx, rsi
    or      rcx, 1
    bsr     rcx, rcx
    and     ecx, -4                         ; the lowest bit of its first digit
.digit:
    mov     rax, rsi
    shr     rax, cl
    and     eax, 15
    mov     al, [hex_digits + rax]
    stosb
    sub     ecx, 4
    jns     .digit
    mov     byte [rdi], 0
endproc

; Copy a string with its zero byte.
; in:   rdi = destination, rsi = string
; out:  rdi = at the copy's zero byte, rsi = past the original's
leaf string_append
    changes_only rax, rsi, rdi
.byte:
    lodsb
    stosb
    test    al, al
    jnz     .byte
    dec     rdi
endproc

; Count the bytes of a string.
; in:   rdi = string
; out:  rax = its length
leaf string_length
    changes_only rax
    or      rax, -1
.byte:
    inc     rax
    cmp     byte [rdi + rax], 0
    jne     .byte
endproc

; Compare two strings.
; in:   rdi, rsi = strings
; out:  eax = 1 if they are the same, else 0
leaf string_equal
    changes_only rax, rcx, rdx
    xor     eax, eax
    xor     ecx, ecx
.byte:
    mov     dl, [rdi + rcx]
    cmp     dl, [rsi + rcx]
    jne     .done
    inc     rcx
    test    dl, dl
    jnz     .byte
    inc     eax
.done:
endproc
