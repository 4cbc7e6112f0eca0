; Lines of sight, the enemies' paths to the player, and how far the sound of a shot carries.
%include "raycaster/game/rules.inc"
%include "raycaster/levels/level.inc"

EARSHOT             equ 12                  ; steps from cell to cell

variable spread_queue, MAP_CELLS * 2
variable sound_steps, MAP_CELLS * 2         ; for each cell, its distance from the last shot
variable path_steps, MAP_CELLS * 2          ; for each cell, an enemy's steps to the player
variable path_goal, 8                       ; the cell that path_steps leads to, or 0 if out of date

; Check the line from a sprite to the player.
; in:   rdi = Sprite *, esi = 1 if obstacles block the line too, else 0
; out:  eax = 1 if the line from it to the player is clear, else 0
leaf line_to_player
    mov     r8d, esi
    mov     edx, [player_x]
    mov     ecx, [player_y]
    mov     esi, [rdi + Sprite.y]
    mov     edi, [rdi + Sprite.x]
    tail_call line_is_clear
endproc after_jump

; Check a straight line, by visiting each cell that it enters.
; in:   edi, esi = its start's x and y; edx, ecx = its end's; r8d = 1 if obstacles block it too
; out:  eax = 1 if all of them are passable, else 0
proc line_is_clear, rbx, rbp
    alias   on_foot, r8
    alias   cell, r9
    alias   columns, r10                    ; still to be crossed
    alias   rows, r11
    alias   step_x, rbx
    alias   step_y, rbp
    call    cell_at
    mov     cell.d, eax
    movzx   eax, dil
    sub     edx, edi
    lea     columns.d, [rax + rdx]
    sar     columns.d, CELL_SHIFT
    mov     edi, CELL_SIZE                  ; the distance to the next column
    sub     edi, eax
    mov     step_x.d, 1
    test    edx, edx
    jns     .along_y
    mov     edi, eax
    neg     edx
    neg     columns.d
    neg     step_x.d
.along_y:
    movzx   eax, sil
    sub     ecx, esi
    lea     rows.d, [rax + rcx]
    sar     rows.d, CELL_SHIFT
    mov     esi, CELL_SIZE
    sub     esi, eax
    mov     step_y.d, MAP_SIDE
    test    ecx, ecx
    jns     .begin
    mov     esi, eax
    neg     ecx
    neg     rows.d
    neg     step_y.d
.begin:
    alias   lead, rdi                       ; negative if the next crossing is into another column
    imul    lead.d, ecx
    imul    esi, edx
    sub     lead.d, esi
    shl     edx, CELL_SHIFT
    shl     ecx, CELL_SHIFT
    xor     eax, eax
.step:
    test    rows.d, rows.d
    jz      .across
    test    lead.d, lead.d
    jns     .down
    test    columns.d, columns.d
    jnz     .across
.down:
    dec     rows.d
    add     cell.d, step_y.d
    sub     lead.d, edx
    jmp     .enter
.across:
    dec     columns.d
    js      .clear
    add     cell.d, step_x.d
    add     lead.d, ecx
.enter:
    test    [obstacle_map + cell], on_foot.b
    jnz     .done
    cmp     [world_map + cell], al          ; CELL_FLOOR
    je      .step
    cmp     [door_state + cell], al         ; DOOR_CLOSED
    jne     .step
    return
.clear:
    inc     eax
.done:
endproc

; A breadth-first search: count the steps from the player's cell to every other.
; in:   rdi = a word for each cell, to fill with its count or with UNREACHED; esi = a bit for each
;       CELL_* that can always be entered (an open door can too); edx = 1 if obstacles block the
;       way, else 0; ecx = the most steps to take
proc spread, rbx, rbp, r12
    alias   steps, r8
    alias   most, r9
    alias   visited, r10                    ; these two are indices into spread_queue
    alias   queued, r11
    alias   cell, rbx
    alias   count, rbp
    alias   type, r12
    mov     steps, rdi
    mov     most.d, ecx
    or      eax, UNREACHED
    mov     ecx, MAP_CELLS
    rep stosw
    call    cell_of_player
    and     word [steps + rax * 2], 0
    mov     [spread_queue], ax
    xor     visited.d, visited.d
    lea     queued.d, [visited + 1]
.visit:
    movzx   cell.d, word [spread_queue + visited * 2]
    movzx   count.d, word [steps + cell * 2]
    inc     count.d
    cmp     count.d, most.d
    ja      .done
    mov     ecx, DIRECTIONS
.neighbour:
    movsx   eax, byte [direction_steps + rcx - 1]
    add     eax, cell.d
    and     eax, MAP_CELLS - 1
    cmp     word [steps + rax * 2], UNREACHED
    jne     .next
    movzx   type.d, byte [world_map + rax]
    bt      esi, type.d
    jc      .passes
    cmp     byte [door_state + rax], DOOR_CLOSED
    je      .next
.passes:
    test    [obstacle_map + rax], dl
    jnz     .next
    mov     [steps + rax * 2], count.w
    mov     [spread_queue + queued * 2], ax
    inc     queued.d
.next:
    loop    .neighbour
    inc     visited.d
    cmp     visited.d, queued.d
    jb      .visit
.done:
endproc

; Find the next cell on an enemy's shortest path to the player. The path may go through plain doors,
; which an enemy can open.
; in:   edi = the cell that the enemy is in
; out:  eax = the first neighbour that is a step nearer, or NO_CELL if there is no path
proc next_cell, rbx
    alias   cell, rbx
    mov     cell.d, edi
    call    cell_of_player
    cmp     eax, [path_goal]
    je      .choose
    mov     [path_goal], eax
    mov     edi, path_steps
    mov     esi, 1 << CELL_FLOOR | 1 << CELL_DOOR
    mov     edx, 1
    or      ecx, -1
    call    spread
.choose:
    movsx   edx, word [path_steps + cell * 2]
    dec     edx
    js      .none
    xor     ecx, ecx
.neighbour:                                 ; no bound is needed: one of the four is nearer
    movsx   eax, byte [direction_steps + rcx]
    add     eax, cell.d
    inc     ecx
    cmp     [path_steps + rax * 2], dx
    jne     .neighbour
    return
.none:
    or      eax, NO_CELL
endproc

; Wake the enemies that hear a shot. Sound goes round corners and past obstacles, but not through a
; closed door.
proc wake_those_in_earshot
    alias   enemy, r8
    mov     edi, sound_steps
    mov     esi, 1 << CELL_FLOOR
    xor     edx, edx
    mov     ecx, EARSHOT
    call    spread
    imul    enemy.d, [sprite_count], Sprite_size
    add     enemy.d, sprites
    jmp     .next
.sprite:
    ; .type and .state at once.
    cmp     word [enemy + Sprite.type], SPRITE_ENEMY | ENEMY_INACTIVE << 8
    jne     .next
    mov     edi, [enemy + Sprite.x]
    mov     esi, [enemy + Sprite.y]
    call    cell_at
    cmp     word [sound_steps + rax * 2], UNREACHED
    je      .next
    mov     byte [enemy + Sprite.state], ENEMY_CHASING
.next:
    sub     enemy.d, Sprite_size
    cmp     enemy.d, sprites
    jae     .sprite
endproc
