; The minimap: a window on the level at the top right, as text.
%include "raycaster/render/render.inc"

extern canvas_cell_height, colour_depth, text_columns, text_glyph, view_rows, view_width
extern door_state, player_angle, player_x, player_y, world_map

WINDOW              equ 16          ; cells to a side, unless the level has fewer
HEADINGS            equ 1 << HEADING_BITS
LEAST_VIEW_WIDTH    equ 3 * WINDOW  ; in a narrower view it would hide the crosshair's surroundings
UPPER_HALF          equ 0x2580      ; ▀

; Where the level lies along one axis of the map.
struc Extent
    .first:         resd 1          ; cell
    .window:        resd 1          ; cells that the minimap shows
    .last_window:   resd 1          ; where the window that ends with the level begins
endstruc

variable extent_across, Extent_size
variable extent_down, Extent_size

table map_glyphs, CELL_DOOR + 1
    db      ".####+"
endtable
table heading_glyphs, HEADINGS
    db      ">v<^"
endtable
table heading_steps, HEADINGS
    db      1, MAP_SIDE, -1, -MAP_SIDE
endtable

table neighbour_steps
    db      1, -1, MAP_SIDE, -MAP_SIDE, MAP_SIDE + 1, MAP_SIDE - 1, 1 - MAP_SIDE, -1 - MAP_SIDE
endtable

; Give the player's cell and the nearest of the four headings: all that it shows of them.
; out:  eax = (y * MAP_SIDE + x) * HEADINGS + heading
leaf minimap_marker
    mov     eax, [player_angle]
    add     eax, FULL_TURN / HEADINGS / 2
    mov     cl, FULL_TURN / HEADINGS
    div     cl
    and     eax, HEADINGS - 1
    movzx   ecx, byte [player_y + 1]
    movzx   edx, byte [player_x + 1]
    shl     ecx, MAP_SHIFT
    add     ecx, edx
    lea     eax, [rax + rcx * HEADINGS]
endproc

; Find where the level lies: its floor and doors, and the walls around them.
proc minimap_measure, rbx
    alias columns, rsi                      ; a bit for each that has floor or a door
    alias rows, rbx
    xor     columns.d, columns.d
    xor     rows.d, rows.d
    mov     ecx, MAP_CELLS - 1
.cell:
    movzx   eax, byte [world_map + rcx]
    cmp     eax, CELL_FLOOR
    je      .inside
    cmp     eax, CELL_DOOR
    jne     .next
.inside:
    bts     columns.d, ecx                  ; modulo MAP_SIDE
    mov     eax, ecx
    shr     eax, MAP_SHIFT
    bts     rows.d, eax
.next:
    dec     ecx
    jns     .cell
    mov     edi, extent_across
    call    extent_set
    mov     edi, extent_down
    mov     esi, rows.d
    call    extent_set
endproc

; in:   rdi = Extent *, esi = a bit for each cell inside the walls, at least one
leaf extent_set
    lea     eax, [rsi * 2]                  ; a wall more on each side
    or      eax, esi
    shr     esi, 1
    or      esi, eax
    bsf     eax, esi
    bsr     edx, esi
    inc     edx
    mov     [rdi + Extent.first], eax
    sub     eax, edx
    neg     eax
    mov     ecx, WINDOW
    cmp     eax, ecx
    cmovb   ecx, eax
    mov     [rdi + Extent.window], ecx
    sub     edx, ecx
    mov     [rdi + Extent.last_window], edx
endproc

; Draw the window, if the view has room. Half blocks show two of its rows in one.
; in:   edi = 0 if the player has only turned, so that the rows far from them are right
proc minimap_draw, rbx, rbp, r12, r13, r14, r15, 8
    %define whole       dword [rsp]
    %define upper_glyph dword [rsp + 4]
    alias cell, rbx
    alias column, rbp
    alias row, r12
    alias marker, r13
    alias rows_in_one, r14
    alias upper_ink, r15
    mov     whole, edi
    mov     rows_in_one.d, [canvas_cell_height]
    cmp     dword [colour_depth], COLOURS_16
    jb      .measure
    mov     rows_in_one.d, 1
.measure:
    mov     eax, [view_rows]
    imul    eax, rows_in_one.d
    cmp     eax, WINDOW
    jb      .done
    cmp     dword [view_width], LEAST_VIEW_WIDTH
    jb      .done
    call    minimap_marker
    mov     marker.d, eax
    movzx   edi, byte [player_y + 1]
    mov     esi, extent_down
    call    window_start
    imul    cell.d, eax, MAP_SIDE
    movzx   edi, byte [player_x + 1]
    mov     esi, extent_across
    call    window_start
    add     cell.d, eax
    mov     row.d, 1
.row:
    cmp     whole, 0
    jne     .begin_row
    mov     eax, cell.d
    shr     eax, MAP_SHIFT
    sub     al, [player_y + 1]
    add     al, 2                           ; a pair of rows may begin two above the player's
    cmp     al, 3
    ja      .next_row
.begin_row:
    imul    column.d, [extent_across + Extent.window], -1
.cell:
    mov     edi, cell.d
    mov     esi, marker.d
    cmp     rows_in_one.d, 1
    jne     .halves
    call    minimap_cell
    lea     ecx, [rax + STYLE(0, PANEL)]
    jmp     .put
.halves:
    call    minimap_pixel
    mov     upper_ink.d, eax
    mov     upper_glyph, edx
    lea     edi, [cell + MAP_SIDE]
    and     edi, MAP_CELLS - 1              ; an odd number of rows may end with the map
    mov     esi, marker.d
    call    minimap_pixel
    shl     eax, 16
    lea     ecx, [rax + upper_ink]
    or      edx, upper_glyph
    jz      .put
    mov     edx, UPPER_HALF
.put:
    mov     edi, [text_columns]
    lea     edi, [rdi + column - 1]
    mov     esi, row.d
    call    text_glyph
    inc     cell.d
    inc     column.d
    jnz     .cell
    sub     cell.d, [extent_across + Extent.window]
.next_row:
    imul    eax, rows_in_one.d, MAP_SIDE
    add     cell.d, eax
    mov     eax, row.d
    inc     row.d
    imul    eax, rows_in_one.d
    cmp     eax, [extent_down + Extent.window]
    jb      .row
.done:
endproc

; in:   edi = the player's cell along one axis, rsi = its Extent *
; out:  eax = the window's first, which stops at the level's edges
leaf window_start
    lea     eax, [rdi - WINDOW / 2]
    cmp     eax, [rsi + Extent.first]
    cmovl   eax, [rsi + Extent.first]
    cmp     eax, [rsi + Extent.last_window]
    cmovg   eax, [rsi + Extent.last_window]
endproc

; Stone that touches no floor is what lies outside the level, and the view shows there.
; in:   edi = cell, esi = minimap_marker
; out:  eax = its colour, edx = its glyph, or 0 for none
leaf minimap_cell
    mov     edi, edi
    mov     eax, esi
    shr     eax, HEADING_BITS
    cmp     eax, edi
    je      .player
    movzx   eax, byte [world_map + rdi]
    cmp     eax, CELL_STONE
    je      .stone
    cmp     eax, CELL_DOOR
    jne     .plain
    cmp     byte [door_state + rdi], DOOR_CLOSED
    je      .plain
    mov     eax, CELL_FLOOR
.plain:
    movzx   edx, byte [map_glyphs + rax]
    add     eax, MAP_INK
    return
.stone:
    mov     ecx, neighbour_steps.bytes
.neighbour:
    movsx   edx, byte [neighbour_steps + rcx - 1]
    add     edx, edi
    and     edx, MAP_CELLS - 1
    cmp     byte [world_map + rdx], CELL_FLOOR
    loopne  .neighbour
    je      .plain
    mov     eax, PANEL
    xor     edx, edx
    return
.player:
    and     esi, HEADINGS - 1
    movzx   edx, byte [heading_glyphs + rsi]
    mov     eax, YELLOW
endproc

; With no glyph to show the heading, the floor ahead of the player is lit.
; in:   edi = cell, esi = minimap_marker
; out:  eax = its colour, edx = 0 if it is outside the level
proc minimap_pixel, rbx
    alias from_ahead, rbx
    mov     eax, esi
    and     eax, HEADINGS - 1
    movsx   from_ahead.d, byte [heading_steps + rax]
    mov     eax, esi
    shr     eax, HEADING_BITS
    add     from_ahead.d, eax
    sub     from_ahead.d, edi
    call    minimap_cell
    cmp     eax, MAP_INK + CELL_FLOOR
    jne     .done
    mov     eax, PANEL
    test    from_ahead.d, from_ahead.d
    jnz     .done
    mov     eax, FIRE
.done:
endproc
