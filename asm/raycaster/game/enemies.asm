; What the enemies do in a tick.
%include "macros.inc"
%include "raycaster/game/rules.inc"
extern sprites, sprite_count, player_x, player_y, player_health, hurt_timer, game_over_flag
extern crowd_gather, crowd_toggle, slide, way_to_player, cell_at, is_passable

; Let each living enemy act, in the order of `sprites`.
proc update_enemies, rbx, rbp
    call    crowd_gather
    mov     ebx, sprites
    imul    ebp, [sprite_count], Sprite_size
    add     ebp, ebx
    jmp     .more
.sprite:
    cmp     byte [rbx + Sprite.type], SPRITE_ENEMY
    jne     .next
    mov     edi, ebx
    call    enemy_act
.next:
    add     ebx, Sprite_size
.more:
    cmp     ebx, ebp
    jb      .sprite
endproc

; Recover, wait, chase or strike.
; in:   rdi = Sprite *
proc enemy_act, rbx
    alias   enemy, rbx
    mov     enemy, rdi
    cmp     byte [enemy + Sprite.attack_timer], 1
    adc     byte [enemy + Sprite.attack_timer], -1  ; down to 0
    cmp     byte [enemy + Sprite.state], ENEMY_HURT
    jne     .awake
    dec     byte [enemy + Sprite.stun_timer]
    jnz     .done
    mov     byte [enemy + Sprite.state], ENEMY_CHASING
    jmp     .done

.awake:
    call    way_to_player
    cmp     eax, ENEMY_SIGHT
    setbe   [enemy + Sprite.state]          ; ENEMY_CHASING or ENEMY_INACTIVE
    ja      .done
    cmp     eax, REACH
    ja      .chase
    call    is_round_corner
    test    eax, eax
    jz      .strike
.chase:
    mov     rdi, enemy
    return  enemy_chase

.strike:
    cmp     byte [enemy + Sprite.attack_timer], 0
    jne     .done
    mov     byte [enemy + Sprite.attack_timer], ATTACK_TICKS
    mov     byte [hurt_timer], HURT_FLASH_TICKS
    sub     qword [player_health], ENEMY_DAMAGE
    jg      .done
    and     qword [player_health], 0
    mov     byte [game_over_flag], 1
.done:
endproc

; Look at the other two corners of the box that an enemy and the player span.
; in:   rdi = Sprite *
; out:  eax = 1 if either is in a wall or a closed door, else 0; rdx and rcx are kept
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

; Take a step toward the player.
; in:   rdi = Sprite *, edx and ecx = the x and y of the way there
proc enemy_chase, rbx, rbp, r12
    alias   enemy, rbx
    mov     enemy, rdi
    mov     eax, ENEMY_SPEED
    cmp     edx, eax
    cmovg   edx, eax
    cmp     ecx, eax
    cmovg   ecx, eax
    neg     eax
    cmp     edx, eax
    cmovl   edx, eax
    cmp     ecx, eax
    cmovl   ecx, eax
    mov     ebp, edx
    mov     r12d, ecx

    call    crowd_toggle                    ; so that it is not in its own way
    mov     edi, [enemy + Sprite.x]
    mov     esi, [enemy + Sprite.y]
    mov     edx, ebp
    mov     ecx, r12d
    mov     r8d, BODY_GAP * BODY_GAP
    call    slide
    mov     [enemy + Sprite.x], edi
    mov     [enemy + Sprite.y], esi
    mov     rdi, enemy
    return  crowd_toggle
endproc noreturn
