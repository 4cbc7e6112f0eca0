; The panel beside the map: the brushes, and what the level holds.
%include "macros.inc"
%include "raycaster/editor/editor.inc"
extern text_columns, text_rows, find_tile, editor_cursor, editor_brush, view_across, view_down
extern pen_move, pen_glyph, pen_write, pen_number, pen_tile, pen_column, pen_row

string brush_mark, AS_KEY, "►"
string cursor_label, AS_DIM, " cell     ", AS_TEXT

table brush_labels
    db      KEY(" .", "floor"), 0, KEY(" #", "stone"), 0, KEY(" B", "brick"), 0
    db      KEY(" M", "metal"), 0, KEY(" W", "wood"), 0, KEY(" +", "door"), 0
    db      KEY(" O", "barrel"), 0, KEY(" I", "pillar"), 0, KEY(" K", "key"), 0
    db      KEY(" E", "enemy"), 0, KEY(" *", "light"), 0, KEY(" !", "red light"), 0
    db      KEY(" >v<^", "start"), 0, KEY(" X", "erase"), 0
endtable

; Each is a set of tiles to count, and what goes before and after the number.
table tallies
    dd      1 << TILE_KEY
    db      AS_DIM, " keys     ", AS_TEXT, 0, 0
    dd      1 << TILE_ENEMY
    db      AS_DIM, " enemies  ", AS_TEXT, 0, 0
    dd      SPRITE_TILES
    db      AS_DIM, " sprites  ", AS_TEXT, 0, AS_DIM, "/64", 0
    dd      LIGHT_TILES
    db      AS_DIM, " lights   ", AS_TEXT, 0, AS_DIM, "/16", 0
endtable

; Put the pen at the start of the panel's next row or, past its last, off the screen.
leaf next_panel_row
    mov     esi, [pen_row]
    inc     esi
    mov     edi, [view_across + Axis.count]
    lea     edi, [rdi * 2 + 1]
    add     edi, [view_across + Axis.origin]
    lea     eax, [rsi + FOOTER_ROWS]
    cmp     eax, [text_rows]
    cmovae  edi, [text_columns]
    return  pen_move
endproc noreturn

proc draw_panel, rbx
    mov     eax, [view_down + Axis.origin]
    dec     eax
    mov     [pen_row], eax
    call    draw_brushes

    call    next_panel_row
    call    next_panel_row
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

    mov     ebx, tallies
.tally:
    call    next_panel_row
    lea     edi, [rbx + 4]
    call    pen_write
    mov     edi, [rbx]
    mov     ebx, eax
    call    find_tile
    mov     edi, edx
    call    pen_number
    mov     edi, ebx
    call    pen_write
    mov     ebx, eax
    cmp     eax, tallies + tallies.bytes
    jb      .tally
endproc

; A row for each tile, but one for the four starts.
proc draw_brushes, rbx, rbp
    alias   tile, rbx
    alias   label, rbp
    xor     tile.d, tile.d
    mov     label.d, brush_labels
.brush:
    call    next_panel_row
    mov     eax, [editor_brush]
    cmp     tile.d, TILE_START
    jne     .mark
    lea     ecx, [rax - TILE_START]
    cmp     ecx, DIRECTIONS
    cmovb   tile.d, eax
.mark:
    cmp     eax, tile.d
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
    mov     edi, label.d
    call    pen_write
    mov     label.d, eax
    inc     tile.d
    cmp     tile.d, TILE_START
    jbe     .brush
    mov     tile.d, TILE_BLANK
    cmp     eax, brush_labels + brush_labels.bytes
    jb      .brush
endproc
