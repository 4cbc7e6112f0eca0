; What the enemies do in a tick. docs/rules.md gives the rules in full.
%include "raycaster/game/rules.inc"

ENEMY_SIGHT         equ 16 * CELL_SIZE      ; as a Manhattan distance: |dx| + |dy|
GLANCE_TICKS        equ 8                   ; a sleeping enemy looks for the player this often
DOOR_TICKS          equ 32                  ; an enemy at a closed door opens it this often
DETOUR_TICKS        equ 8
DETOUR_SIDE_SHIFT   equ 6                   ; detours change sides every 64 ticks
WIND_UP_TICKS       equ 24                  ; the warning before a throw

%macro breed 10.nolist
    dw      %1, %10
    db      %2, %3, %4, %5, %6, %7, %8, %9
%endmacro

table breeds, BREEDS * Breed_size
    ;       health,  speed, swerve, damage, attack, stun, half width, fireballs, throw, keeps off
    breed   100,         4, 1,      10,     32,     10,   64,  0, 0,                  0
    breed   60,         11, 1,      6,      24,     10,   64,  0, 0,                  0
    breed   100,         3, 1,      10,     32,     10,   64,  1, CASTER_THROW_TICKS, 5 * CELL_SIZE
    breed   BOSS_HEALTH, 8, 0,      25,     40,     0,    104, 3, BOSS_THROW_TICKS,   0
endtable

; Find the table entry for an enemy's breed.
; in:   rdi = Sprite * of an enemy
; out:  rax = Breed *
leaf breed_of
    changes_only rax
    movzx   eax, byte [rdi + Sprite.kind]
    imul    eax, Breed_size
    add     eax, breeds
endproc

; Let each living enemy act, in the order of `sprites`.
proc update_enemies, rbx
    alias   number, rbx
    call    crowd_gather
    xor     number.d, number.d
    jmp     .more
.sprite:
    imul    edi, number.d, Sprite_size
    add     edi, sprites
    cmp     byte [rdi + Sprite.type], SPRITE_ENEMY
    jne     .next
    mov     esi, number.d
    call    enemy_act
.next:
    inc     number.d
.more:
    cmp     number.d, [sprite_count]
    jb      .sprite
endproc

; One enemy's tick: it recovers from a hit, sleeps, strikes, throws or chases.
; in:   rdi = Sprite *, esi = its number
proc enemy_act, rbx, rbp
    alias   enemy, rbx
    alias   number, rbp
    mov     enemy, rdi
    mov     number.d, esi
    cmp     byte [enemy + Sprite.attack_timer], 1
    adc     byte [enemy + Sprite.attack_timer], -1  ; subtract 1, unless it is 0
    cmp     byte [enemy + Sprite.state], ENEMY_CHASING
    je      .awake
    jb      .asleep
    dec     byte [enemy + Sprite.stun_timer]
    jnz     .done
    mov     byte [enemy + Sprite.state], ENEMY_CHASING
.done:
    return

.asleep:
    add     esi, [tick_count]
    and     esi, GLANCE_TICKS - 1
    jnz     .done
    call    sees_player                     ; with esi = 0
    test    eax, eax
    jz      .done
    mov     byte [enemy + Sprite.state], ENEMY_CHASING
.awake:
    mov     rdi, enemy
    call    way_to_player
    cmp     eax, REACH
    ja      .out_of_reach
    call    is_round_corner
    test    eax, eax
    jnz     .out_of_reach
    cmp     [enemy + Sprite.attack_timer], al
    jne     .done
    mov     rdi, enemy
    call    breed_of
    mov     cl, [rax + Breed.attack_ticks]
    mov     [enemy + Sprite.attack_timer], cl
    mov     edi, [enemy + Sprite.x]
    mov     esi, [enemy + Sprite.y]
    movzx   edx, byte [rax + Breed.damage]
    tail_call hurt_player

.out_of_reach:
    mov     rdi, enemy
    call    stands_to_throw
    test    eax, eax
    jnz     .done
    mov     rdi, enemy
    mov     esi, number.d
    tail_call enemy_chase
endproc after_jump

; Check whether an enemy is near enough to see the player, and has a clear line.
; in:   rdi = Sprite *; esi = 1 if obstacles block the line too, as for walking, else 0
; out:  eax = 1 if so, else 0
proc sees_player
    mov     r8d, esi
    call    way_to_player
    cmp     eax, ENEMY_SIGHT
    ja      .too_far
    mov     esi, r8d
    tail_call line_to_player
.too_far:
    xor     eax, eax
endproc

; Check whether a corner lies between an enemy and the player, so that it cannot strike. Of the
; rectangle that has the two at opposite corners, this looks at the other two corners.
; in:   rdi = Sprite *
; out:  eax = 1 if either is in a wall or a closed door, else 0
proc is_round_corner
    mov     r8, rdi
    mov     edi, [r8 + Sprite.x]
    mov     esi, [player_y]
    call    cell_at
    call    is_passable
    mov     r9d, eax
    mov     edi, [player_x]
    mov     esi, [r8 + Sprite.y]
    call    cell_at
    call    is_passable
    and     eax, r9d
    xor     eax, 1
endproc

; For a breed that throws fire: wind up, throw, or keep its distance from the player.
; in:   rdi = Sprite *
; out:  eax = 1 if it stands still in this tick, 0 if it is to walk
proc stands_to_throw, rbx, rbp
    alias   enemy, rbx
    alias   its_breed, rbp
    mov     enemy, rdi
    call    breed_of
    mov     its_breed, rax
    movzx   eax, byte [its_breed + Breed.throw_ticks]
    test    eax, eax
    jz      .done
    cmp     [enemy + Sprite.attack_timer], al
    ja      .stands
    jb      .look
    movzx   esi, byte [its_breed + Breed.fireballs]
    call    throw_fireballs
    jmp     .stands

.look:
    xor     esi, esi
    call    sees_player
    test    eax, eax
    jz      .done
    cmp     byte [enemy + Sprite.attack_timer], 0
    je      .wind_up
    mov     rdi, enemy
    call    way_to_player
    cmp     ax, [its_breed + Breed.keeps_off]
    jbe     .stands
    xor     eax, eax
    return
.wind_up:
    mov     al, [its_breed + Breed.throw_ticks]
    add     al, WIND_UP_TICKS
    mov     [enemy + Sprite.attack_timer], al
.stands:
    mov     eax, 1
.done:
endproc

; Move toward the player: on a curve if it can walk straight there, and otherwise from cell to cell
; along the shortest path.
; in:   rdi = Sprite *, esi = its number
proc enemy_chase, rbx, rbp
    alias   enemy, rbx
    alias   number, rbp
    mov     enemy, rdi
    mov     number.d, esi
    mov     esi, 1
    call    sees_player
    test    eax, eax
    jz      .follow_path
    mov     rdi, enemy
    call    way_to_player
    call    breed_of
    movzx   esi, byte [rax + Breed.swerve]
    test    number.b, 1
    jz      .swerve
    neg     esi
.swerve:
    call    veer
    jmp     .step

.follow_path:
    mov     edi, [enemy + Sprite.x]
    mov     esi, [enemy + Sprite.y]
    call    cell_at
    mov     edi, eax
    call    next_cell
    mov     rdi, enemy
    test    eax, eax
    js      .no_path
    mov     ecx, eax
    call    is_passable
    test    eax, eax
    jz      .closed_door
    mov     edx, ecx
    and     edx, MAP_SIDE - 1
    shr     ecx, MAP_SHIFT
    shl     edx, CELL_SHIFT
    shl     ecx, CELL_SHIFT
    mov     dl, CELL_SIZE / 2
    mov     cl, dl
    sub     edx, [enemy + Sprite.x]
    sub     ecx, [enemy + Sprite.y]
    jmp     .step
.closed_door:
    test    byte [tick_count], DOOR_TICKS - 1
    setz    [door_state + rcx]
    return
.no_path:
    call    way_to_player
.step:
    mov     esi, number.d
    tail_call enemy_step
endproc after_jump

; Take a step. An enemy that is blocked makes a "detour": it backs off to one side for a few ticks,
; which clears a jam.
; in:   rdi = Sprite *, esi = its number, edx and ecx = the x and y of its direction
proc enemy_step, rbx, rbp, r12, r13, r14
    alias   enemy, rbx
    alias   step_x, rbp
    alias   step_y, r12
    alias   speed, r13
    alias   on_detour, r14
    mov     enemy, rdi
    movzx   on_detour.d, byte [enemy + Sprite.detour_timer]
    test    on_detour.d, on_detour.d
    jz      .step
    dec     byte [enemy + Sprite.detour_timer]
    mov     eax, [tick_count]
    shr     eax, DETOUR_SIDE_SHIFT
    add     eax, esi
    and     eax, 1
    lea     esi, [rax * 8 - 4]              ; -4 or 4: veer by 45 degrees, left or right
    neg     edx
    neg     ecx
    call    veer
.step:
    call    breed_of
    movzx   speed.d, byte [rax + Breed.speed]
    cmp     byte [difficulty], DIFFICULTY_HARD
    jne     .scale
    inc     speed.d
.scale:
    mov     esi, speed.d
    call    step_along
    mov     step_x.d, edx
    mov     step_y.d, ecx
    call    crowd_toggle                    ; take it out of the crowd, or it would block itself
    mov     edi, [enemy + Sprite.x]
    mov     esi, [enemy + Sprite.y]
    mov     edx, step_x.d
    mov     ecx, step_y.d
    mov     r8d, BODY_GAP * BODY_GAP
    call    slide
    mov     eax, edi
    mov     ecx, esi
    sub     eax, [enemy + Sprite.x]
    sub     ecx, [enemy + Sprite.y]
    mov     [enemy + Sprite.x], edi
    mov     [enemy + Sprite.y], esi

    test    on_detour.d, on_detour.d
    jnz     .done
    mov     edx, eax
    neg     edx
    cmovg   eax, edx
    mov     edx, ecx
    neg     edx
    cmovg   ecx, edx
    add     eax, ecx
    add     eax, eax
    cmp     eax, speed.d                    ; has it moved less than half of its speed?
    jae     .done
    mov     byte [enemy + Sprite.detour_timer], DETOUR_TICKS
.done:
    mov     rdi, enemy
    tail_call crowd_toggle
endproc after_jump
