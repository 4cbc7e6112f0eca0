; The checks of a level: what keeps it from being played, and what keeps it from being won.
%include "raycaster/levels/level.inc"

string no_start, "no start: place one of > v < ^"
string second_start, "a second start: a level has only one"
string too_many_sprites, "more than 192 enemies and things"
string too_many_lights, "more than 60 lights"
string hole_in_rim, "a hole in the rim: walls must go all the way round"
string cannot_be_won, " Cannot be won: "    ; goes before one of the next five
string no_goal, "nothing to win: place a key or an enemy"
string key_out_of_reach, "a key cannot be reached"
string exit_out_of_reach, "the exit cannot be reached"
string door_stays_locked, "no key to this door can be reached"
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

; Check that the level can be played.
; out:  rax = 0 if it can, else a message; edx = the cell with the error, or NO_CELL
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

; Look for a gap in the outer wall: from some cell inside it, a straight line with only blanks on it
; reaches the map's edge.
; out:  eax = the cell of the gap, or NO_CELL
proc find_hole, rbx
    ; Counts through the flooded cells, times four directions.
    alias   sight, rbx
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
    tail_call narrowest_cell
.none:
    or      eax, NO_CELL
endproc

; Locate a gap in a wall: on the line from a cell to the map's edge, it is the first cell with the
; most walls to its sides.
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
.side:                                      ; look to one side, and in the next round to the other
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

; Check that a level that can be played can also be won. The player must be able to walk to a key or
; an exit. An enemy need only be in range: shots pass barrels and pillars.
; out:  rax = 0 if it can, else a message; edx = the cell with the error, or NO_CELL
proc level_check_goal, rbx, rbp, r12, r13
    alias   walkable, rbx
    alias   fault, rbp
    alias   locked_door, r12
    alias   first_exit, r13
    mov     fault.d, no_goal
    mov     edi, KEY_TILES | ENEMY_TILES | 1 << CELL_EXIT
    xor     esi, esi
    call    find_tile
    test    eax, eax
    js      .done

    call    flood_with_keys
    mov     walkable.d, eax
    not     eax
    and     eax, LOCK_TILES
    mov     edi, eax
    call    find_beside_flood
    mov     locked_door.d, eax

    mov     edi, 1 << CELL_EXIT
    xor     esi, esi
    call    find_tile
    mov     first_exit.d, eax
    test    eax, eax
    js      .no_exit
    mov     fault.d, exit_out_of_reach
    mov     edi, 1 << CELL_EXIT
    call    find_beside_flood
    test    eax, eax
    mov     eax, first_exit.d
    js      .fault
    alias   must_die, r13
    mov     must_die.d, 1 << (TILE_ENEMY + BREED_BOSS)
    jmp     .enemies
.no_exit:
    mov     fault.d, key_out_of_reach
    mov     edi, KEY_TILES
    call    find_cut_off
    test    eax, eax
    jns     .fault
    mov     must_die.d, ENEMY_TILES

.enemies:
    lea     esi, [walkable + OBSTACLE_TILES]
    call    flood_from_start
    mov     fault.d, enemy_walled_in
    mov     edi, must_die.d
    call    find_cut_off
    test    eax, eax
    jns     .fault
    xor     fault.d, fault.d
    jmp     .done

.fault:
    test    locked_door.d, locked_door.d    ; a door that stays locked is the likelier cause
    js      .done
    mov     eax, locked_door.d
    mov     fault.d, door_stays_locked
.done:
    mov     edx, eax
    mov     eax, fault.d
endproc

; Flood from the player's start.
; in:   esi = set of tiles to spread over
leaf flood_from_start
    mov     edi, START_TILES
    or      edx, NO_CELL
    tail_call flood
endproc after_jump

; Flood all that the player can walk to. When that includes a key, flood again through its doors.
; out:  eax = the set of tiles that can then be walked over
proc flood_with_keys, rbx
    alias   walkable, rbx
    mov     eax, OPEN_TILES - OBSTACLE_TILES - LOCK_TILES
.flood:
    mov     walkable.d, eax
    mov     esi, eax
    call    flood_from_start
    xor     eax, eax
    mov     ecx, [flood_count]
.reached:
    movzx   edx, word [flood_order + (rcx - 1) * 2]
    movzx   edx, byte [level + Level.tiles + rdx]
    bts     eax, edx
    loop    .reached
    and     eax, KEY_TILES
    shr     eax, TILE_KEY - CELL_LOCKED
    or      eax, walkable.d
    cmp     eax, walkable.d
    jne     .flood
endproc

; Find a tile that the last flood did not reach.
; in:   edi = set of tiles
; out:  eax = the last such cell, or NO_CELL
leaf find_cut_off
    mov     eax, MAP_CELLS - 1
.cell:
    movzx   ecx, byte [level + Level.tiles + rax]
    bt      edi, ecx
    jnc     .next
    cmp     byte [flooded + rax], 0
    je      .done
.next:
    dec     eax
    jns     .cell
.done:
endproc

; Find a tile that is next to a cell that the last flood reached.
; in:   edi = set of tiles
; out:  eax = the last such cell, or NO_CELL
proc find_beside_flood
    mov     edx, edi
    mov     edi, MAP_CELLS - 1
.cell:
    movzx   ecx, byte [level + Level.tiles + rdi]
    bt      edx, ecx
    jnc     .next
    mov     esi, DIRECTIONS
.direction:
    call    neighbour
    test    eax, eax
    js      .next_direction
    cmp     byte [flooded + rax], 0
    jne     .done
.next_direction:
    dec     esi
    jnz     .direction
.next:
    dec     edi
    jns     .cell
.done:
    mov     eax, edi
endproc
