; The panel beside the map: the brushes in two columns, and what the level holds.
%include "raycaster/editor/editor.inc"

ENTRY_COLUMNS       equ (PANEL_COLUMNS - 1) / 2
BRUSHES             equ TILE_COUNT - DIRECTIONS + 1     ; the four starts share an entry
BRUSH_ROWS          equ (BRUSHES + 1) / 2

string brush_mark, AS_KEY, "►"
string cursor_label, AS_DIM, " cell    ", AS_TEXT

; Each is a set of tiles to count, and what goes before and after the number.
table tallies
    dd      KEY_TILES
    db      AS_DIM, " keys    ", AS_TEXT, 0, 0
    dd      ENEMY_TILES
    db      AS_DIM, " enemies ", AS_TEXT, 0, 0
    dd      SPRITE_TILES
    db      AS_DIM, " sprites ", AS_TEXT, 0, AS_DIM, "/192", 0
    dd      LIGHT_TILES
    db      AS_DIM, " lights  ", AS_TEXT, 0, AS_DIM, "/60", 0
endtable

; Beside the tallies, the keys for which the footer has no room.
table more_keys
    db      KEY("G", "go to fault"), 0, KEY("Shift+arrows", ""), 0, " move the map", 0
    db      KEY("Right click", ""), 0, " erases", 0
endtable

; out:  eax = the panel's first column
leaf panel_left
    changes_only rax
    mov     eax, [view_across + Axis.count]
    lea     eax, [rax * 2 + 1]
    add     eax, [view_across + Axis.origin]
endproc

; Put the pen in the panel or, if that row has no room, off the screen.
; in:   edi = column of the panel, esi = its row
proc pen_to_panel
    call    panel_left
    add     edi, eax
    add     esi, [view_down + Axis.origin]
    lea     eax, [rsi + FOOTER_ROWS]
    cmp     eax, [text_rows]
    cmovae  edi, [text_columns]
    tail_call pen_move
endproc after_jump

; in:   edi = an entry of the list of brushes
; out:  eax = its tile. That of the start faces as the brush does.
leaf entry_tile
    changes_only rax
    mov     eax, TILE_BLANK
    cmp     edi, TILE_START
    ja      .done
    jb      .itself
    mov     eax, [editor_brush]
    cmp     eax, TILE_BLANK
    je      .itself
    cmp     eax, edi
    jae     .done
.itself:
    mov     eax, edi
.done:
endproc

; in:   edi = Place
; out:  eax = the tile of the brush that is listed there, or -1
proc brush_under
    movzx   esi, di
    shr     edi, 16
    call    panel_left
    sub     esi, eax
    sub     edi, [view_down + Axis.origin]
    cmp     edi, BRUSH_ROWS
    jae     .none
    cmp     dword [text_columns], LEAST_PANEL_SCREEN
    jb      .none
    cmp     esi, 2 * ENTRY_COLUMNS
    jae     .none
    cmp     esi, ENTRY_COLUMNS
    jb      .entry
    add     edi, BRUSH_ROWS
.entry:
    cmp     edi, BRUSHES
    jae     .none
    tail_call entry_tile
.none:
    or      eax, -1
endproc

proc draw_panel, rbx, rbp
    alias   text, rbx
    alias   row, rbp
    cmp     dword [text_columns], LEAST_PANEL_SCREEN
    jb      .done
    call    draw_brushes
    mov     row.d, BRUSH_ROWS + 1
    xor     edi, edi
    mov     esi, row.d
    call    pen_to_panel
    mov     edi, cursor_label
    call    pen_write
    mov     edi, [editor_cursor]
    and     edi, MAP_SIDE - 1
    call    pen_number
    mov     edi, ','
    call    pen_glyph
    mov     edi, [editor_cursor]
    shr     edi, MAP_SHIFT
    call    pen_number

    mov     text.d, tallies
.tally:
    inc     row.d
    xor     edi, edi
    mov     esi, row.d
    call    pen_to_panel
    lea     edi, [text + 4]
    call    pen_write
    mov     edi, [text]
    mov     text.d, eax
    call    find_tile
    mov     edi, edx
    call    pen_number
    mov     edi, text.d
    call    pen_write
    mov     text.d, eax
    cmp     eax, tallies + tallies.bytes
    jb      .tally

    mov     text.d, more_keys
    mov     row.d, BRUSH_ROWS
.key:
    inc     row.d
    mov     edi, ENTRY_COLUMNS + 2
    mov     esi, row.d
    call    pen_to_panel
    mov     edi, text.d
    call    pen_write
    mov     text.d, eax
    cmp     eax, more_keys + more_keys.bytes
    jb      .key
.done:
endproc

; Each entry is a mark if it is the brush, its picture, its character and its name.
proc draw_brushes, rbx, rbp, r12
    alias   entry, rbx
    alias   name, rbp
    alias   tile, r12
    xor     entry.d, entry.d
    mov     name.d, tile_names
.brush:
    xor     edi, edi
    mov     esi, entry.d
    cmp     esi, BRUSH_ROWS
    jb      .place
    sub     esi, BRUSH_ROWS
    mov     edi, ENTRY_COLUMNS
.place:
    call    pen_to_panel
    mov     edi, entry.d
    call    entry_tile
    mov     tile.d, eax
    cmp     eax, [editor_brush]
    je      .chosen
    inc     dword [pen_column]
    jmp     .picture
.chosen:
    mov     edi, brush_mark
    call    pen_write
.picture:
    mov     edi, tile.d
    xor     esi, esi
    call    pen_tile
    inc     dword [pen_column]
    mov     byte [pen_style], AS_KEY
.character:
    movzx   edi, byte [name]
    inc     name
    call    pen_glyph
    cmp     byte [name], ' '
    jne     .character
    mov     byte [pen_style], AS_TEXT
    mov     edi, name.d
    call    pen_write
    mov     name.d, eax
    inc     entry.d
    cmp     entry.d, BRUSHES
    jb      .brush
endproc
