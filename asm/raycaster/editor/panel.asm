; The panel beside the map: the list of brushes in two columns, and counts of what the level holds.
%include "raycaster/editor/editor.inc"

ENTRY_COLUMNS       equ (PANEL_COLUMNS - 1) / 2
BRUSHES             equ TILE_COUNT - DIRECTIONS + 1     ; the four starts share an entry
BRUSH_ROWS          equ (BRUSHES + 1) / 2

string brush_mark, AS_KEY, "►"
string cursor_label, AS_DIM, " cell    ", AS_TEXT

; Each entry is a set of tiles to count, the string before the number, and the string after it.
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

; The help for keys that the footer has no room for. It is shown beside the counts.
table more_keys
    db      KEY("G", "go to error"), 0, KEY("Shift+arrows", ""), 0, " move the map", 0
    db      KEY("Right click", ""), 0, " erases", 0
endtable

; Find where the panel begins.
; out:  eax = the panel's first column
leaf panel_left
    changes_only rax
    mov     eax, [view_across + Axis.count]
    lea     eax, [rax * 2 + 1]
    add     eax, [view_across + Axis.origin]
endproc

; Move the pen to a place in the panel. If the footer covers that row, move it off the screen.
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

; Find the tile of an entry in the list of brushes. The four starts share an entry, which stands for
; the brush's own direction if the brush is a start.
; in:   edi = the entry's number
; out:  eax = its tile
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

; Find the brush that is listed at a place on the screen.
; in:   edi = Place
; out:  eax = its tile, or -1 if there is none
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

; Draw the brushes, the cursor's cell, the counts and the extra keys, if the screen is wide enough.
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

; Draw the list of brushes. Each entry has a mark if it is chosen, its picture, its character and
; its name.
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
