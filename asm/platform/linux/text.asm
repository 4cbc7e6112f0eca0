; The text that lies over the canvas, kept as a brush for each cell (see screen.inc).
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

variable text_cells, MAX_CELLS * 8          ; brushes, or 0 where the canvas shows
variable text_rows_changed, MAX_ROWS + 1

; Encode a character as the glyph of a brush.
; in:   edi = code point
; out:  eax = its UTF-8, or a space for a control character
proc spell_glyph, 4
    keeps   r8, r9, r10, r11
    mov     eax, ' '
    cmp     edi, eax
    jb      .done
    cmp     edi, ASCII_DELETE
    cmovb   eax, edi
    cmp     edi, LAST_CONTROL
    jbe     .done
    mov     eax, edi
    mov     rdi, rsp
    mov     dword [rdi], 0
    call    utf8_encode
    mov     eax, [rsp]
.done:
endproc

; Turn a style into a pen. With 16 colours or none, make sure that ink and paper still differ.
; in:   ecx = STYLE
; out:  r8d = pen
leaf text_pen
    changes_only rax, rcx, r8
    movzx   eax, cx
    shr     ecx, 16
    movzx   r8d, word [palette_colours + rax * 2]
    movzx   eax, word [palette_colours + rcx * 2]
    cmp     dword [colour_depth], COLOURS_16
    jb      .pen
    and     r8d, ~NEVER_HALF
    and     eax, ~NEVER_HALF
    cmp     dword [colour_depth], COLOURS_16
    ja      .no_colour
    cmp     r8d, eax
    jne     .pen
    xor     r8d, BRIGHT
    jmp     .pen
.no_colour:                                 ; dark on light is reversed
    not     r8d
    and     eax, r8d
    mov     r8d, PLAIN_INK
.pen:
    shl     r8d, 16
    or      r8d, eax
endproc

; Put a character over the canvas, unless it is off the screen.
; in:   edi = column, esi = row, edx = code point (0 removes), ecx = STYLE
proc text_glyph
    alias   row, r9
    alias   cell, r10
    cmp     edi, [text_columns]
    jae     .done
    cmp     esi, [text_rows]
    jae     .done
    mov     row.d, esi
    imul    esi, [cell_pitch]
    lea     cell.d, [rsi + rdi]
    mov     r8d, edx
    cmp     edx, GLYPH_RIGHT_HALF
    jbe     .set
    call    text_pen
    mov     edi, edx
    call    spell_glyph
    shl     rax, 32
    or      r8, rax
.set:
    cmp     [text_cells + cell * 8], r8
    je      .done
    mov     [text_cells + cell * 8], r8
    mov     byte [text_rows_changed + row], 1
.done:
endproc

; Remove all text.
leaf text_clear
    mov     edi, text_cells
    mov     ecx, [cell_pitch]
    imul    ecx, [text_rows]
    xor     eax, eax
    rep stosq
    tail_call text_mark_changed
endproc after_jump

; Have every row of text compared with what was sent.
leaf text_mark_changed
    mov     edi, text_rows_changed
    mov     ecx, [text_rows]
    mov     al, 1
    rep stosb
endproc
