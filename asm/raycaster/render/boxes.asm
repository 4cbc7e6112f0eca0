; Helpers for text: repeated glyphs, boxes, centred lines and clipped strings.
%include "raycaster/render/render.inc"

CLIPPED_BYTES       equ 272         ; a level's title and a little more

; Top, middle and bottom rows, each as left, middle and right.
table box_glyphs, 9 * 2
    dw      __?utf16?__("╭─╮")
    dw      __?utf16?__("│ │")
    dw      __?utf16?__("╰─╯")
endtable

; Repeat a glyph along a row.
; in:   edi = column, esi = row, edx = code point, ecx = STYLE, r8d = count, none if below 1
; out:  eax = the column after them
proc text_repeat, rbx, rbp, r12, r13, r14
    alias   column, rbx
    alias   row, rbp
    alias   glyph, r12
    alias   style, r13
    alias   count, r14
    mov     column.d, edi
    mov     row.d, esi
    mov     glyph.d, edx
    mov     style.d, ecx
    mov     count.d, r8d
.cell:
    dec     count.d
    js      .done
    mov     edi, column.d
    mov     esi, row.d
    mov     edx, glyph.d
    mov     ecx, style.d
    call    text_glyph
    inc     column.d
    jmp     .cell
.done:
    mov     eax, column.d
endproc

; Draw a box of lines, centred across the screen.
; in:   edi = top row; esi, edx = width and height, at least 2; ecx = STYLE
;       r8d = 1 to blank its inside, 0 to leave it
; out:  eax = its left column
proc box_draw, rbx, rbp, r12, r13, r14, r15, 8
    %define left    dword [rsp]
    %define filled  dword [rsp + 4]
    alias   row, rbx
    alias   last_row, rbp
    alias   inside, r12
    alias   style, r13
    alias   glyphs, r14
    alias   blanks, r15
    mov     row.d, edi
    lea     last_row.d, [rdi + rdx - 1]
    lea     inside.d, [rsi - 2]
    mov     style.d, ecx
    mov     filled, r8d
    mov     edi, esi
    call    centre_column
    mov     left, eax
    mov     glyphs.d, box_glyphs
.edge:
    mov     blanks.d, inside.d
.row:
    mov     edi, left
    mov     esi, row.d
    movzx   edx, word [glyphs]
    mov     ecx, style.d
    call    text_glyph
    mov     edi, left
    inc     edi
    mov     esi, row.d
    movzx   edx, word [glyphs + 2]
    mov     ecx, style.d
    mov     r8d, blanks.d
    call    text_repeat
    mov     edi, left
    lea     edi, [rdi + inside + 1]
    mov     esi, row.d
    movzx   edx, word [glyphs + 4]
    mov     ecx, style.d
    call    text_glyph

    mov     blanks.d, inside.d
    imul    blanks.d, filled
    mov     glyphs.d, box_glyphs + 3 * 2
    inc     row.d
    cmp     row.d, last_row.d
    jb      .row
    mov     glyphs.d, box_glyphs + 6 * 2
    je      .edge
    mov     eax, left
endproc

; Put a line of ASCII in the middle of a row.
; in:   esi = row, rdx = string, ecx = STYLE
proc text_centre
    mov     rdi, rdx
    call    string_length
    mov     edi, eax
    call    centre_column
    mov     edi, eax
    tail_call text_put
endproc after_jump

; Put as much of a string as fits in so many cells.
; in:   edi = column, esi = row, rdx = string of at most CLIPPED_BYTES, ecx = STYLE, r8d = cells
; out:  eax = the column after it
proc text_put_clipped, rbx, rbp, r12, r13, r14, r15, CLIPPED_BYTES
    alias   column, rbx
    alias   row, rbp
    alias   style, r12
    alias   room, r13
    alias   rest, r14
    alias   after, r15
    mov     column.d, edi
    mov     row.d, esi
    mov     style.d, ecx
    mov     room.d, r8d
    mov     rdi, rsp
    mov     rsi, rdx
    call    string_append
    mov     after, rsp
.character:
    mov     rest, after
    cmp     byte [rest], 0
    je      .put
    mov     rsi, rest
    call    utf8_decode
    mov     after, rsi
    mov     edx, eax
    call    glyph_width
    sub     room.d, eax
    jae     .character
.put:
    mov     byte [rest], 0
    mov     edi, column.d
    mov     esi, row.d
    mov     rdx, rsp
    mov     ecx, style.d
    call    text_put
endproc
