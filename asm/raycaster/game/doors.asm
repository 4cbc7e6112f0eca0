; Doors, locks, secret walls and the exit.
%include "raycaster/game/rules.inc"

DOOR_REACH          equ 384                 ; Q8
DOOR_PROBE_STEP     equ 32                  ; Q8
DOOR_SPEED          equ 2                   ; how much door_slide changes in a tick

; Use the door, the secret wall or the exit that is ahead. A locked door needs its key, and an open
; door closes only if no one stands in it.
proc toggle_door, rbx
    alias   cell, rbx
    mov     eax, [game_over_flag]
    or      eax, [victory_flag]
    jnz     .done
    call    door_ahead
    test    eax, eax
    js      .done
    mov     cell.d, eax
    movzx   edi, byte [world_map + cell]
    cmp     edi, CELL_EXIT
    je      .exit
    ja      .secret
    sub     edi, CELL_LOCKED
    jb      .unlocked
    bt      [key_colours], edi
    jc      .unlocked
    add     edi, NOTICE_LOCKED
    tail_call announce

.exit:
    cmp     dword [bosses_alive], 0
    sete    [victory_flag]
    je      .done
    mov     edi, NOTICE_SEALED
    tail_call announce

.secret:
    inc     qword [secrets_found]
    mov     edi, NOTICE_SECRET
    call    announce
.unlocked:
    cmp     byte [door_state + cell], DOOR_CLOSED
    je      .toggle
    mov     edi, cell.d
    call    cell_is_occupied
    test    eax, eax
    jnz     .done
.toggle:
    xor     byte [door_state + cell], DOOR_OPEN
    and     qword [path_goal], 0
.done:
endproc

; Step along the player's direction to find a door, an exit or a closed secret wall. The player's
; own cell does not count.
; out:  eax = its cell, or -1 if a wall comes first or there is none within reach
proc door_ahead, rbx, rbp
    alias   distance, rbx
    alias   own_cell, rbp
    call    cell_of_player
    mov     own_cell.d, eax
    xor     distance.d, distance.d
.probe:
    add     distance.d, DOOR_PROBE_STEP
    cmp     distance.d, DOOR_REACH
    ja      .none
    mov     edi, [player_angle]
    mov     esi, distance.d
    call    step_towards
    mov     edi, [player_x]
    mov     esi, [player_y]
    add     edi, edx
    add     esi, ecx
    call    cell_at
    cmp     eax, own_cell.d
    je      .probe
    cmp     byte [world_map + rax], CELL_FLOOR
    je      .probe
    cmp     byte [world_map + rax], CELL_DOOR
    jb      .none
    cmp     byte [world_map + rax], CELL_SECRET
    jb      .done
    cmp     byte [door_state + rax], DOOR_CLOSED
    jne     .probe
    return
.none:
    or      eax, -1
.done:
endproc

; Check whether anyone stands in a cell, even partly.
; in:   edi = cell
; out:  eax = 1 if the square of the player or of a living enemy overlaps it, else 0
leaf cell_is_occupied
    alias   left, r8                        ; the least x and y at which a body overlaps it
    alias   top, r9
    mov     top.d, edi
    and     edi, MAP_SIDE - 1
    shr     top.d, MAP_SHIFT
    imul    left.d, edi, CELL_SIZE
    shl     top.d, CELL_SHIFT
    sub     left.d, BODY_RADIUS
    sub     top.d, BODY_RADIUS

    imul    ecx, [sprite_count], Sprite_size
    mov     edi, [player_x]
    mov     esi, [player_y]
    xor     eax, eax
.body:
    sub     edi, left.d
    sub     esi, top.d
    cmp     edi, esi
    cmovb   edi, esi                        ; the greater, unsigned: one test covers all four sides
    cmp     edi, CELL_SIZE + 2 * BODY_RADIUS
    setb    al
    jb      .done
.sprite:
    sub     ecx, Sprite_size
    js      .done
    cmp     byte [sprites + rcx + Sprite.type], SPRITE_ENEMY
    jne     .sprite
    mov     edi, [sprites + rcx + Sprite.x]
    mov     esi, [sprites + rcx + Sprite.y]
    jmp     .body
.done:
endproc

; Animate the doors: move each door_slide a step toward what door_state says.
leaf slide_doors
    mov     ecx, [door_count]
    jrcxz   .done
.door:
    movzx   eax, word [door_cells + (rcx - 1) * 2]
    movzx   edx, byte [door_state + rax]
    imul    edx, DOOR_TRAVEL
    cmp     [door_slide + rax], dl
    je      .next
    jb      .opening
    sub     byte [door_slide + rax], DOOR_SPEED
    jmp     .next
.opening:
    add     byte [door_slide + rax], DOOR_SPEED
.next:
    loop    .door
.done:
endproc
