; Reading and writing UTF-8, a character at a time. The bytes of a character after its first are
; called its "tail" here; the standard calls them continuation bytes.
%include "lib.inc"

TAIL_BITS           equ 6                   ; each byte after the first is 10xxxxxx
TAIL_MARK           equ 0x80
TAIL_MASK           equ (1 << TAIL_BITS) - 1
MAX_TAILS           equ 3
LAST_CODE_POINT     equ 0x10FFFF
SURROGATES          equ 0xD800
SURROGATE_BITS      equ 11

; The least code point that needs one, two and three more bytes.
table utf8_thresholds, MAX_TAILS * 4
    dd      0x80, 0x800, 0x10000
endtable

; Read one character. A byte that does not begin a well-formed one is read as Latin-1.
; in:   rsi = text that ends in a zero byte
; out:  eax = code point, rsi = past it
leaf utf8_decode, rbx, rbp
    changes_only rax, rcx, rdx, rsi
    alias   code, rbx
    alias   tails, rbp
    movzx   eax, byte [rsi]
    inc     rsi
    cmp     al, 0xC0
    jb      .done
    cmp     al, 0xF8
    jae     .done

    mov     tails.d, 1
    cmp     al, 0xE0
    sbb     tails.d, -1                     ; adds 1 unless the comparison found "below"
    cmp     al, 0xF0
    sbb     tails.d, -1
    mov     ecx, tails.d
    mov     code.d, TAIL_MASK
    shr     code.d, cl
    and     code.d, eax
    xor     ecx, ecx
.tail:
    movzx   edx, byte [rsi + rcx]
    xor     edx, TAIL_MARK
    cmp     edx, TAIL_MASK
    ja      .done
    shl     code.d, TAIL_BITS
    or      code.d, edx
    inc     ecx
    cmp     ecx, tails.d
    jb      .tail

    cmp     code.d, [utf8_thresholds + (rcx - 1) * 4] ; refuse an overlong form
    jb      .done
    cmp     code.d, LAST_CODE_POINT
    ja      .done
    lea     edx, [code - SURROGATES]
    shr     edx, SURROGATE_BITS
    jz      .done
    mov     eax, code.d
    add     rsi, tails
.done:
endproc

; Write a character, with no zero byte after it.
; in:   eax = code point, rdi = destination
; out:  rdi = past it
leaf utf8_encode
    changes_only rax, rcx, rdx, rdi
    xor     ecx, ecx
.count:
    cmp     eax, [utf8_thresholds + rcx * 4]
    jb      .counted
    inc     ecx
    cmp     ecx, MAX_TAILS
    jb      .count
.counted:
    jrcxz   .first
    push    rcx
.tail:
    mov     edx, eax
    and     dl, TAIL_MASK
    or      dl, TAIL_MARK
    mov     [rdi + rcx], dl
    shr     eax, TAIL_BITS
    loop    .tail
    pop     rcx
    mov     edx, -TAIL_MARK                 ; the first byte begins with a 1 bit for each byte
    sar     edx, cl
    or      al, dl
.first:
    stosb
    add     rdi, rcx
endproc

; Replace a tab with a space, and any other control character with a question mark.
; in:   eax = code point
; out:  eax = code point
leaf printable_character
    changes_only rax, rcx
    cmp     eax, `\t`
    je      .space
    cmp     eax, ' '
    jb      .control
    lea     ecx, [rax - ASCII_DELETE]
    cmp     ecx, LAST_CONTROL - ASCII_DELETE
    ja      .done
.control:
    mov     al, '?'
    return
.space:
    mov     al, ' '
.done:
endproc

; Copy a user's text as well-formed UTF-8 with no control characters. It may double in length.
; in:   rdi = destination, rsi = string
; out:  rdi = at the copy's zero byte
proc string_append_printable
    keeps   r8, r9, r10, r11
    jmp     .next
.character:
    call    printable_character
    call    utf8_encode
.next:
    call    utf8_decode
    test    eax, eax
    jnz     .character
    mov     [rdi], al
endproc
