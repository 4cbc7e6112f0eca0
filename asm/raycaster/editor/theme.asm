; The editor's colours and the tiles' pictures, and the "pen": a position and a style with which the
; pen_* routines write text.
%include "raycaster/editor/editor.inc"

; Ink and paper of each AS_* style, from AS_TEXT on. Style n has palette entries 2n and
; 2n + 1. They are colours of the xterm palette, so they look the same in 256 colours.
%macro colours 2.nolist
    dd      %1, %2
%endmacro

PAGE                equ 0x121212
FLOOR               equ 0x262626

table style_colours, (STYLE_COUNT - AS_TEXT) * 8
    colours 0xBCBCBC, PAGE                  ; AS_TEXT
    colours 0xFFD75F, PAGE                  ; AS_KEY
    colours 0x808080, PAGE                  ; AS_DIM
    colours 0xAFD7FF, 0x00005F              ; AS_BAR
    colours 0xFFFFFF, 0x00005F              ; AS_BAR_BOLD
    colours 0x000000, 0x5FAF5F              ; AS_GOOD
    colours 0x000000, 0xD7AF00              ; AS_WARNING
    colours 0xFFFFFF, 0xD70000              ; AS_BAD
    colours 0x000000, 0x5FFFFF              ; AS_CURSOR
    colours 0x6C6C6C, FLOOR                 ; floor
    colours 0xA8A8A8, 0x808080              ; stone
    colours 0xD7875F, 0x870000              ; brick
    colours 0x87AFFF, 0x005FD7              ; metal
    colours 0xD7AF5F, 0x875F00              ; wood
    colours 0xFFFF00, 0x008787              ; door
    colours 0x000000, 0xFFD700              ; gold door
    colours 0xFFFFFF, 0xD70000              ; red door
    colours 0x000000, 0x00AFFF              ; blue door
    colours 0xFFFFFF, 0x008700              ; exit
    colours 0xFFAFFF, 0x5F5F87              ; secret wall
    colours 0xFF5F5F, FLOOR                 ; barrel
    colours 0xEEEEEE, FLOOR                 ; pillar
    colours 0xFFFF00, FLOOR                 ; gold key
    colours 0xFF5F5F, FLOOR                 ; red key
    colours 0x00AFFF, FLOOR                 ; blue key
    colours 0x000000, 0x5FD700              ; enemy
    colours 0x000000, 0xFFAF5F              ; jackal
    colours 0x000000, 0xFF5F87              ; caster
    colours 0xFFFF00, 0x8700AF              ; boss
    colours 0xD70000, 0xEEEEEE              ; health
    colours 0xFFAF00, FLOOR                 ; shells
    colours 0xD7D7FF, FLOOR                 ; shotgun
    colours 0xFFFFD7, 0x585858              ; white light
    colours 0xFFD7D7, 0x5F0000              ; red light
%rep DIRECTIONS
    colours 0x000000, 0xFFFFFF              ; start
%endrep
    colours 0x303030, 0x000000              ; blank
endtable

; Each tile is two glyphs wide, which makes it square. No two tiles have the same pair, so they can
; be told apart without colour.
table tile_glyphs, PICTURE_COUNT * 4
    dw      __?utf16?__("· ▓▓╧╤╬╬══[][G[R[BEX#?()▐▌o╖r╖b╖òó^^ôô▼▼H+ii╒═**!!@→@↓←@@↑  ►◄??")
endtable

variable pen_column, 4
variable pen_row, 4
variable pen_style, 4                       ; AS_*

; Give the platform the colours of every style.
proc theme_set_palette, rbx
    mov     ebx, AS_TEXT * 2
.entry:
    mov     edi, ebx
    mov     esi, [style_colours + (rbx - AS_TEXT * 2) * 4]
    mov     edx, ' '
    mov     ecx, esi
    call    palette_set
    inc     ebx
    cmp     ebx, STYLE_COUNT * 2
    jb      .entry
endproc

; Put the pen at a place on the screen.
; in:   edi = column, esi = row
leaf pen_move
    mov     [pen_column], edi
    mov     [pen_row], esi
endproc

; Load the pen's place and style, for a call to text_glyph or text_put.
; out:  edi = column, esi = row, ecx = STYLE
leaf pen_arguments
    changes_only rcx, rsi, rdi
    mov     edi, [pen_column]
    mov     esi, [pen_row]
    imul    ecx, [pen_style], STYLE(2, 2)
    add     ecx, STYLE(0, 1)
endproc

; Write a character, and move the pen past it.
; in:   edi = code point of a character that takes one cell
proc pen_glyph
    mov     edx, edi
    call    pen_arguments
    inc     dword [pen_column]
    tail_call text_glyph
endproc after_jump

; Write a string, and move the pen past it.
; in:   rdi = string, in which a byte AS_* changes the style
; out:  rax = past its zero byte
proc pen_write, rbx, 8
    mov     rbx, rdi
.character:
    mov     rsi, rbx
    call    utf8_decode
    mov     rbx, rsi
    test    eax, eax
    jz      .done
    cmp     eax, `\n`                       ; the status line shows a message's first line
    je      .done
    cmp     eax, ' '
    jae     .put
    mov     [pen_style], eax
    jmp     .character
.put:
    mov     rdi, rsp
    call    utf8_encode
    mov     byte [rdi], 0
    mov     rdx, rsp
    call    pen_arguments
    call    text_put                        ; unlike text_glyph, it handles wide characters
    mov     [pen_column], eax
    jmp     .character
.done:
    mov     rax, rbx
endproc

; Write a number in decimal.
; in:   edi = number
proc pen_number, 16
    mov     eax, edi
    mov     rdi, rsp
    call    int_to_ascii
    mov     byte [rdi], 0
    mov     rdi, rsp
    call    pen_write
endproc

; Blank a whole row in a style, and leave the pen at its start.
; in:   edi = row, esi = AS_*
proc pen_clear_row
    mov     [pen_row], edi
    mov     [pen_style], esi
    and     dword [pen_column], 0
.column:
    mov     edi, ' '
    call    pen_glyph
    mov     eax, [pen_column]
    cmp     eax, [text_columns]
    jb      .column
    and     dword [pen_column], 0
endproc

; Write the two glyphs of a tile.
; in:   edi = tile or PICTURE_*, esi = AS_*, or 0 for the tile's own colours
proc pen_tile, rbx
    mov     ebx, edi
    test    esi, esi
    jnz     .styled
    lea     esi, [rbx + AS_TILE]
.styled:
    mov     [pen_style], esi
    movzx   edi, word [tile_glyphs + rbx * 4]
    call    pen_glyph
    movzx   edi, word [tile_glyphs + rbx * 4 + 2]
    tail_call pen_glyph
endproc after_jump
