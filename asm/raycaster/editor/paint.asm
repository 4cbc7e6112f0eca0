; The editor's changes to the map: painting a cell, filling, drawing a room, and moving the map.
%include "raycaster/editor/editor.inc"

variable editor_cursor, 4                   ; a cell
variable editor_anchor, 4                   ; the cell at a room's other corner
variable editor_brush, 4                    ; a tile

; Put the brush's tile under the cursor.
leaf paint_at_cursor
    mov     edi, [editor_cursor]
    tail_call paint
endproc after_jump

; Put the brush's tile in a cell. If it is a start, any other start is removed.
; in:   edi = cell
leaf paint
    changes_only rax, rcx, rdx
    mov     eax, [editor_brush]
    mov     edx, START_TILES
    bt      edx, eax
    jnc     .put
    mov     ecx, MAP_CELLS
.cell:
    movzx   eax, byte [level + Level.tiles + rcx - 1]
    bt      edx, eax
    jnc     .next
    mov     byte [level + Level.tiles + rcx - 1], CELL_FLOOR
.next:
    loop    .cell
.put:
    mov     eax, [editor_brush]
    mov     ecx, edi
    mov     [level + Level.tiles + rcx], al
endproc

; Flood-fill: paint every cell that has the same tile as the cursor's and is joined to it.
proc paint_fill
    mov     edx, [editor_cursor]
    movzx   eax, byte [level + Level.tiles + rdx]
    xor     edi, edi
    xor     esi, esi
    bts     esi, eax
    call    flood
    mov     edi, MAP_CELLS - 1
.cell:
    cmp     byte [flooded + rdi], 0
    je      .next
    call    paint
.next:
    dec     edi
    jns     .cell
endproc

; Paint the rectangle from the anchor to the cursor. With a wall as the brush, only its outline is
; painted, and the blanks inside become floor.
proc paint_room
    alias   left, r8
    alias   right, r9
    alias   top, r10                        ; each row is held as the index of its first cell
    alias   bottom, r11
    alias   row, rsi
    mov     left.d, [editor_anchor]
    mov     right.d, [editor_cursor]
    mov     top.d, left.d
    mov     bottom.d, right.d
    and     left.d, MAP_SIDE - 1
    and     right.d, MAP_SIDE - 1
    sub     top.d, left.d
    sub     bottom.d, right.d
    cmp     left.d, right.d
    jbe     .across
    xchg    left.d, right.d
.across:
    cmp     top.d, bottom.d
    jbe     .down
    xchg    top.d, bottom.d
.down:
    mov     row.d, top.d
.row:
    lea     edi, [row + left]
.cell:
    mov     eax, [editor_brush]
    mov     ecx, WALL_TILES
    bt      ecx, eax
    jnc     .paint
    mov     eax, edi
    sub     eax, row.d
    cmp     eax, left.d
    je      .paint
    cmp     eax, right.d
    je      .paint
    cmp     row.d, top.d
    je      .paint
    cmp     row.d, bottom.d
    je      .paint
    cmp     byte [level + Level.tiles + rdi], TILE_BLANK
    jne     .next
    mov     byte [level + Level.tiles + rdi], CELL_FLOOR
    jmp     .next
.paint:
    call    paint
.next:
    inc     edi
    lea     eax, [row + right]
    cmp     edi, eax
    jbe     .cell
    add     row.d, MAP_SIDE
    cmp     row.d, bottom.d
    jbe     .row
endproc

; Move the whole map, as it was at the last commit, by one cell.
; in:   edi = direction
; out:  eax = 1, or 0 with the map as it was if some of it would fall off the edge
proc shift_map
    alias   before, r8
    mov     esi, edi
    call    history_current
    lea     before.d, [rax + Level.tiles]
    mov     edi, MAP_CELLS - 1
.check:
    call    neighbour
    inc     eax
    jnz     .stays
    cmp     byte [before + rdi], TILE_BLANK
    jne     .done
.stays:
    dec     edi
    jns     .check

    test    esi, SOUTH & NORTH              ; those two are the odd directions
    jz      .move
    mov     eax, 2
    sub     eax, esi                        ; 1 for SOUTH, -1 for NORTH
    add     [level + Level.rows_moved], eax
.move:
    add     esi, DIRECTIONS / 2             ; each cell copies its neighbour on the opposite side
    mov     edi, MAP_CELLS - 1
.cell:
    call    neighbour
    mov     dl, TILE_BLANK
    test    eax, eax
    js      .put
    mov     dl, [before + rax]
.put:
    mov     [level + Level.tiles + rdi], dl
    dec     edi
    jns     .cell
    mov     eax, 1
.done:
endproc
