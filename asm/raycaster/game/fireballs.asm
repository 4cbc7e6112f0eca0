; The fireballs that casters and bosses throw.
%include "raycaster/game/rules.inc"

FIREBALL_SPEED      equ 20                  ; Q8 a tick, and 4 more for each step of difficulty
FIREBALL_RADIUS     equ 64                  ; Q8
FIREBALL_DAMAGE     equ 14
; The arrow for a hit points this many steps back along its path.
MARK_STEPS          equ 16

table fan                                   ; how far each fireball of a throw veers, in quarters
    db      0, 1, -1
endtable

; Launch fireballs at the player. Each takes the first free slot, if there is one.
; in:   rdi = Sprite * of the thrower, esi = how many
proc throw_fireballs, rbx, rbp, r12
    alias   missile, rbx
    alias   thrown, rbp
    alias   count, r12
    mov     count.d, esi
    xor     thrown.d, thrown.d
    mov     missile.d, missiles
.slot:
    cmp     byte [missile + Missile.type], SPRITE_NONE
    jne     .next
    call    way_to_player
    movsx   esi, byte [fan + thrown]
    call    veer
    imul    esi, [difficulty], 4
    add     esi, FIREBALL_SPEED
    call    step_along
    mov     rax, [rdi + Sprite.x]           ; and y
    mov     [missile + Missile.x], rax
    mov     byte [missile + Missile.type], SPRITE_FIREBALL
    mov     [missile + Missile.step_x], dx
    mov     [missile + Missile.step_y], cx
    inc     thrown.d
    cmp     thrown.d, count.d
    je      .done
.next:
    add     missile.d, Missile_size
    cmp     missile.d, missiles + MAX_MISSILES * Missile_size
    jb      .slot
.done:
endproc

; Move each fireball a step, and remove it if it meets a wall or hits the player.
proc update_missiles, rbx
    alias   missile, rbx
    alias   step_x, r8
    alias   step_y, r9
    mov     missile.d, missiles
.missile:
    cmp     byte [missile + Missile.type], SPRITE_NONE
    je      .next
    movsx   step_x.d, word [missile + Missile.step_x]
    movsx   step_y.d, word [missile + Missile.step_y]
    add     [missile + Missile.x], step_x.d
    add     [missile + Missile.y], step_y.d
    mov     edi, [missile + Missile.x]
    mov     esi, [missile + Missile.y]
    call    cell_at
    call    is_passable
    test    eax, eax
    jz      .spent
    mov     rdi, missile
    call    way_to_player
    imul    edx, edx
    imul    ecx, ecx
    add     edx, ecx
    cmp     edx, FIREBALL_RADIUS * FIREBALL_RADIUS
    jae     .next
    imul    edi, step_x.d, -MARK_STEPS
    imul    esi, step_y.d, -MARK_STEPS
    add     edi, [missile + Missile.x]
    add     esi, [missile + Missile.y]
    mov     edx, FIREBALL_DAMAGE
    call    hurt_player
.spent:
    mov     byte [missile + Missile.type], SPRITE_NONE
.next:
    add     missile.d, Missile_size
    cmp     missile.d, missiles + MAX_MISSILES * Missile_size
    jb      .missile
endproc
