; What keeps a level from being played, or from being won.
%include "macros.inc"
%include "raycaster/levels/level.inc"
extern level, find_tile, neighbour, flood, flood_inside, flooded, flood_order, flood_count

string no_start, "no start: place one of > v < ^"
string second_start, "a second start: a level has only one"
string too_many_sprites, "more than 64 barrels, pillars, keys and enemies"
string too_many_lights, "more than 16 lights"
string hole_in_rim, "a hole in the rim: walls must go all the way round"
string cannot_be_won, " Cannot be won: "    ; goes before one of the next three
string no_goal, "nothing to win: place a key or an enemy"
string key_out_of_reach, "a key cannot be reached"
string enemy_walled_in, "an enemy is walled in"

struc Limit
    .tiles:         resd 1
    .most:          resd 1
    .message:       resd 1
endstruc

table tile_limits
    dd      START_TILES, 1, second_start
    dd      SPRITE_TILES, MAX_SPRITES, too_many_sprites
    dd      LIGHT_TILES, MAX_LEVEL_LIGHTS, too_many_lights
endtable

; Say why the level cannot be played.
; out:  rax = message, or 0 if it can; edx = the cell at fault, or NO_CELL
proc level_check, rbx, rbp
    xor     ebx, ebx
.limit:
    mov     edi, [tile_limits + rbx + Limit.tiles]
    mov     esi, [tile_limits + rbx + Limit.most]
    mov     ebp, [tile_limits + rbx + Limit.message]
    call    find_tile
    test    eax, eax
    jns     .fault
    add     ebx, Limit_size
    cmp     ebx, tile_limits.bytes
    jb      .limit

    mov     ebp, no_start
    mov     edi, START_TILES
    xor     esi, esi
    call    find_tile
    test    eax, eax
    js      .fault

    mov     ebp, hole_in_rim
    call    find_hole
    test    eax, eax
    jns     .fault
    xor     ebp, ebp
.fault:
    mov     edx, eax
    mov     eax, ebp
endproc

; Look for a cell inside the rim that has only blanks between it and the map's edge.
; out:  eax = the gap that it looks out through, or NO_CELL
proc find_hole, rbx
    alias   sight, rbx                      ; DIRECTIONS for each flooded cell
    call    flood_inside
    xor     sight.d, sight.d
.look:
    mov     eax, sight.d
    shr     eax, 2
    cmp     eax, [flood_count]
    jae     .none
    movzx   edx, word [flood_order + rax * 2]
    mov     esi, sight.d
    inc     sight.d
    mov     eax, edx
.onward:
    mov     edi, eax
    call    neighbour
    test    eax, eax
    js      .open
    cmp     byte [level + Level.tiles + rax], TILE_BLANK
    je      .onward
    jmp     .look
.open:
    mov     edi, edx
    return  narrowest_cell
.none:
    or      eax, NO_CELL
endproc

; On the way from a cell to the map's edge, find the first with the most walls beside it.
; in:   edi = cell, esi = direction
; out:  eax = that cell
proc narrowest_cell
    alias   best, r8
    alias   most_walls, r9
    alias   walls, r10
    alias   sides, r11
    or      most_walls.d, -1
    mov     edx, WALL_TILES
.cell:
    xor     walls.d, walls.d
    mov     sides.d, 2
.side:                                      ; half a turn each time round
    inc     esi
    call    neighbour
    inc     esi
    test    eax, eax
    js      .next_side
    movzx   eax, byte [level + Level.tiles + rax]
    bt      edx, eax
    adc     walls.d, 0
.next_side:
    dec     sides.d
    jnz     .side
    cmp     walls.d, most_walls.d
    cmovg   most_walls.d, walls.d
    cmovg   best.d, edi
    call    neighbour
    mov     edi, eax
    test    eax, eax
    jns     .cell
    mov     eax, best.d
endproc

; Say why a level that can be played cannot be won. A key must be walked to;
; an enemy may also be shot over barrels and past pillars.
; out:  rax = message, or 0 if it can; edx = the cell at fault, or NO_CELL
proc level_check_goal, rbp
    mov     ebp, no_goal
    mov     edi, GOAL_TILES
    xor     esi, esi
    call    find_tile
    test    eax, eax
    js      .fault

    mov     ebp, key_out_of_reach
    mov     edi, TILE_KEY
    mov     esi, OPEN_TILES - OBSTACLE_TILES
    call    find_cut_off
    test    eax, eax
    jns     .fault

    mov     ebp, enemy_walled_in
    mov     edi, TILE_ENEMY
    mov     esi, OPEN_TILES
    call    find_cut_off
    test    eax, eax
    jns     .fault
    xor     ebp, ebp
.fault:
    mov     edx, eax
    mov     eax, ebp
endproc

; Find a tile that has no path to the start.
; in:   edi = tile, esi = set of tiles that a path may cross
; out:  eax = its cell, or NO_CELL
proc find_cut_off, rbx
    mov     ebx, edi
    mov     edi, START_TILES
    or      edx, NO_CELL
    call    flood
    mov     eax, MAP_CELLS - 1
.cell:
    cmp     [level + Level.tiles + rax], bl
    jne     .next
    cmp     byte [flooded + rax], 0
    je      .done
.next:
    dec     eax
    jns     .cell
.done:
endproc
