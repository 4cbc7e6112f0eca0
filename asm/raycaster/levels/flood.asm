; Flood fill: finding which cells of the level are joined to which.
%include "raycaster/levels/level.inc"

variable flooded, MAP_CELLS                 ; 1 where the last flood reached
variable flood_order, MAP_CELLS * 2         ; those cells, nearest first
variable flood_count, 4

; Flood the inside of the level: every tile but walls and blanks, and the blanks joined to those.
leaf flood_inside
    mov     edi, OPEN_TILES - (1 << TILE_BLANK)
    mov     esi, OPEN_TILES
    or      edx, NO_CELL
    tail_call flood
endproc after_jump

; Fill `flooded` and flood_order, spreading north, south, east and west from some cells.
; in:   edi = set of tiles to start from, esi = set of tiles to spread over,
;       edx = one more cell to start from, or NO_CELL
proc flood, rbx
    alias   sources, r8
    alias   passable, r9
    alias   count, r10
    alias   visited, r11
    mov     sources.d, edi
    mov     passable.d, esi
    xor     count.d, count.d
    xor     ebx, ebx
.seed:
    mov     byte [flooded + rbx], 0
    movzx   eax, byte [level + Level.tiles + rbx]
    bt      sources.d, eax
    jc      .source
    cmp     ebx, edx
    jne     .next_seed
.source:
    inc     byte [flooded + rbx]
    mov     [flood_order + count * 2], bx
    inc     count.d
.next_seed:
    inc     ebx
    cmp     ebx, MAP_CELLS
    jb      .seed

    xor     visited.d, visited.d
    jmp     .more
.visit:
    movzx   edi, word [flood_order + visited * 2]
    inc     visited.d
    mov     esi, DIRECTIONS
.direction:
    call    neighbour
    test    eax, eax
    js      .next_direction
    movzx   ecx, byte [level + Level.tiles + rax]
    bt      passable.d, ecx
    jnc     .next_direction
    cmp     byte [flooded + rax], 0
    jne     .next_direction
    inc     byte [flooded + rax]
    mov     [flood_order + count * 2], ax
    inc     count.d
.next_direction:
    dec     esi
    jnz     .direction
.more:
    cmp     visited.d, count.d
    jb      .visit
    mov     [flood_count], count.d
endproc
