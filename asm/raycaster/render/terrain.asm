; What the minimap knows of the level: all that can be reached without finding a secret wall.
%include "raycaster/render/render.inc"

KNOWN_CELLS         equ 1 << CELL_FLOOR | (1 << CELL_EXIT) - (1 << CELL_DOOR)

; A MARK_* for each cell. It is twice the map's size, because window_fill copies a whole window even
; near the bottom.
variable terrain_marks, 2 * MAP_CELLS
variable known_steps, MAP_CELLS * 2

; From a cell's index to itself and its eight neighbours.
table steps_around
    db      0, 1, -1, MAP_SIDE, -MAP_SIDE, MAP_SIDE + 1, MAP_SIDE - 1, 1 - MAP_SIDE, -1 - MAP_SIDE
endtable

; Fill terrain_marks with each cell that the player can reach, and the walls around those. A closed
; secret wall is shown as the wall that it looks like.
proc terrain_survey
    mov     edi, known_steps
    mov     esi, KNOWN_CELLS
    xor     edx, edx
    or      ecx, -1
    call    spread
    alias   cell, rsi
    mov     cell.d, MAP_CELLS - 1
.cell:
    xor     eax, eax                        ; MARK_UNKNOWN
    mov     ecx, steps_around.bytes
    xor     edi, edi
.neighbour:
    movsx   edx, byte [steps_around + rdi]
    add     edx, cell.d
    and     edx, MAP_CELLS - 1
    inc     edi
    cmp     word [known_steps + rdx * 2], UNREACHED
    loope   .neighbour
    je      .mark

    mov     al, [world_map + cell]
    cmp     al, CELL_DOOR
    jb      .known
    cmp     byte [door_state + cell], DOOR_CLOSED
    jne     .open
    cmp     al, CELL_SECRET
    jb      .known
    sub     al, CELL_SECRET - CELL_STONE
    jmp     .known
.open:
    mov     al, CELL_FLOOR
.known:
    inc     eax
.mark:
    mov     [terrain_marks + cell], al
    dec     cell.d
    jns     .cell
endproc
