; Shooting.
%include "macros.inc"
%include "raycaster/game/rules.inc"
%include "raycaster/ray.inc"
extern sprites, sprite_count, player_x, player_y, player_angle, gun_fire_timer, enemies_dead
extern sin_table, cos_table, abs_val, cast_ray

; Start the gun's cycle, and hurt the enemy in the line of fire.
proc fire_gun
    mov     byte [gun_fire_timer], GUN_CYCLE_TICKS
    call    find_target
    test    eax, eax
    jz      .done
    mov     edi, eax
    mov     esi, SHOT_DAMAGE
    call    enemy_damage
.done:
endproc

; out:  rax = Sprite * of the nearest living enemy in the line of fire, or 0
proc find_target, rbx, rbp, r12
    alias   sprite, rbx
    alias   target, rbp
    alias   sprites_end, r12
    alias   nearest, r8                     ; Q10: the wall's distance, then the target's
    alias   cosine, r9
    alias   sine, r10
    mov     rdi, [player_angle]
    call    cast_ray
    mov     nearest, rax
    mov     rax, [player_angle]
    mov     cosine, [cos_table + rax * 8]
    mov     sine, [sin_table + rax * 8]
    xor     target.d, target.d
    mov     sprite.d, sprites
    imul    sprites_end.d, [sprite_count], Sprite_size
    add     sprites_end.d, sprite.d
    jmp     .more

.sprite:
    cmp     byte [sprite + Sprite.type], SPRITE_ENEMY
    jne     .next
    mov     edx, [sprite + Sprite.x]
    sub     edx, [player_x]
    mov     ecx, [sprite + Sprite.y]
    sub     ecx, [player_y]
    mov     edi, ecx                        ; aside
    imul    edi, cosine.d
    mov     eax, edx
    imul    eax, sine.d
    sub     edi, eax
    sar     edi, RAY_SHIFT
    movsxd  rdi, edi
    call    abs_val
    cmp     eax, SHOT_HALF_WIDTH
    jae     .next
    imul    edx, cosine.d                   ; forward
    imul    ecx, sine.d
    add     edx, ecx
    sar     edx, RAY_SHIFT
    test    edx, edx
    jle     .next
    shl     edx, RAY_SHIFT - CELL_SHIFT
    cmp     rdx, nearest
    cmovb   nearest, rdx
    cmovb   target.d, sprite.d
.next:
    add     sprite.d, Sprite_size
.more:
    cmp     sprite.d, sprites_end.d
    jb      .sprite
    mov     eax, target.d
endproc

; Take health from an enemy, and stun or kill it.
; in:   rdi = Sprite *, esi = damage
; out:  eax = 1 if this killed it, else 0
leaf enemy_damage
    xor     eax, eax
    sub     [rdi + Sprite.health], esi
    jle     .killed
    mov     byte [rdi + Sprite.state], ENEMY_HURT
    mov     byte [rdi + Sprite.stun_timer], STUN_TICKS
    return

.killed:
    mov     [rdi + Sprite.health], eax
    mov     byte [rdi + Sprite.state], ENEMY_DEAD
    mov     byte [rdi + Sprite.type], SPRITE_CORPSE
    inc     qword [enemies_dead]
    inc     eax
endproc
