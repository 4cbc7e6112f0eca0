; The game's palette, converted to the terminal's colour numbers and brushes (see screen.inc).
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

LAST_CANVAS_GLYPH   equ 0xFFFF      ; a fourth byte of UTF-8 would set the brush's COVERED bit

variable palette_colours, PALETTE_ENTRIES * 2   ; for text, and for half a cell
variable palette_brushes, PALETTE_ENTRIES * 8   ; for a whole cell
variable palette_changed, 4

; Make every entry blank.
leaf init_palette
    mov     edi, palette_brushes
    mov     ecx, PALETTE_ENTRIES
    mov     rax, ' ' << 32
    rep stosq
endproc

; Set a palette entry: find its colour number, and the brush that fills a cell with it.
; in:   edi = index, esi = 0xRRGGBB; for shade blocks, edx = code point, ecx = 0xRRGGBB behind
proc palette_set, rbx, rbp, r12, r13, r14
    alias   index, rbx
    alias   ink, rbp
    alias   glyph, r12
    alias   behind, r13
    alias   value, r14
    mov     index.d, edi
    mov     value.d, esi
    mov     glyph.d, edx
    mov     behind.d, ecx
    mov     dword [palette_changed], 1
    mov     edi, esi
    call    find_colour
    mov     ink.d, eax
    mov     [palette_colours + index * 2], ax
    cmp     dword [canvas_cell_height], 1
    je      .shade

    mov     glyph.d, ' '
    cmp     dword [colour_depth], COLOURS_16
    jb      .brush
    mov     edi, value.d
    call    tone_brush
    mov     [palette_brushes + index * 8], rax
    or      [palette_colours + index * 2], dx
    return

.shade:
    cmp     glyph.d, LAST_CANVAS_GLYPH
    mov     edi, '?'
    cmovbe  edi, glyph.d
    call    spell_glyph
    mov     glyph.d, eax
    mov     edi, behind.d
    call    find_colour
    cmp     dword [colour_depth], COLOURS_NONE
    jne     .brush
    mov     eax, PLAIN_PAPER
    mov     ink.d, PLAIN_INK
.brush:
    mov     [palette_brushes + index * 8 + Brush.paper], ax
    mov     [palette_brushes + index * 8 + Brush.ink], ink.w
    mov     [palette_brushes + index * 8 + Brush.glyph], glyph.d
endproc
