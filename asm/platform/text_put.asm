; Writing a string as cells of text, where a character may take no cell, one or two.
%include "platform/shared.inc"

FIRST_ODD_WIDTH     equ 0x300

struc WidthRange
    .last:      resd 1                      ; code point; it begins after the one before
    .width:     resb 1
endstruc

%macro width_until 2.nolist
    dd      %1
    db      %2
%endmacro

; The commonest characters that do not take one cell. After any unusual character the terminal's
; encoder sets the cursor's position anew, so a wrong width here spoils only its own line.
table widths
    width_until 0x36F, 0                    ; accents
    width_until 0x200A, 1
    width_until 0x200F, 0                   ; joiners and direction marks
    width_until 0x2027, 1
    width_until 0x202E, 0
    width_until 0x205F, 1
    width_until 0x206F, 0
    width_until 0x2E7F, 1
    width_until 0xA4CF, 2                   ; Chinese and Japanese
    width_until 0xABFF, 1
    width_until 0xD7A3, 2                   ; Korean
    width_until 0xFDFF, 1
    width_until 0xFE0F, 0                   ; variation selectors
    width_until 0xFF00, 1
    width_until 0xFF60, 2                   ; full-width forms
    width_until 0x1F2FF, 1
    width_until 0x3FFFF, 2                  ; emoji and rarer Chinese
    width_until -1, 0
endtable

; Measure a character.
; in:   edx = code point
; out:  eax = cells that it takes
leaf glyph_width
    changes_only rax
    mov     eax, 1
    cmp     edx, FIRST_ODD_WIDTH
    jb      .done
    mov     eax, widths - WidthRange_size
.range:
    add     eax, WidthRange_size
    cmp     edx, [rax + WidthRange.last]
    ja      .range
    movzx   eax, byte [rax + WidthRange.width]
.done:
endproc

; Give the column at which something is centred, or 0 if it is wider than the screen.
; in:   edi = its width
; out:  eax = column
leaf centre_column
    changes_only rax
    mov     eax, [text_columns]
    sub     eax, edi
    jae     .fits
    xor     eax, eax
.fits:
    shr     eax, 1
endproc

; Write a string over the canvas.
; in:   edi = column, esi = row, rdx = string, ecx = STYLE
; out:  eax = the column after it
proc text_put, rbx, rbp, r12, r13, r14
    alias   column, rbx
    alias   row, rbp
    alias   text, r12
    alias   style, r13
    alias   second, r14                     ; what goes in its second cell, or 0
    mov     column.d, edi
    mov     row.d, esi
    mov     text, rdx
    mov     style.d, ecx
    xor     second.d, second.d
.character:
    mov     rsi, text
    call    utf8_decode
    mov     text, rsi
    mov     edx, eax
    test    eax, eax
    jz      .done
    call    glyph_width
    cmp     eax, 1
    jb      .character
    je      .put

    mov     eax, [text_columns]             ; a wide character in the last column becomes blanks
    dec     eax
    mov     second.d, GLYPH_RIGHT_HALF
    cmp     column.d, eax
    jb      .put
    mov     edx, ' '
    mov     second.d, edx
.put:
    mov     edi, column.d
    mov     esi, row.d
    mov     ecx, style.d
    call    text_glyph
    inc     column.d
    xor     edx, edx
    xchg    edx, second.d
    test    edx, edx
    jnz     .put
    jmp     .character
.done:
    mov     eax, column.d
endproc
