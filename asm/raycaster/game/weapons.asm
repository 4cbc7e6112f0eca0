; The pistol, the shotgun and exploding barrels.
%include "raycaster/game/rules.inc"
%include "raycaster/ray.inc"

SHOT_DAMAGE         equ 34
BARREL_HALF_WIDTH   equ 48                  ; Q8

BUCKSHOT_DAMAGE     equ 176                 ; less 16 for each cell that it flies
BUCKSHOT_RANGE      equ 10 * CELL_SIZE
FADE_SHIFT          equ 4
SPREAD_SHIFT        equ 3                   ; it spreads by an eighth of the distance to each side

; The value of a blast's timer at which it does its damage.
BLAST_PEAK          equ 20
BLAST_LIGHT_TICKS   equ 12
BLAST_RADIUS        equ 448                 ; Q8
BLAST_DAMAGE        equ 200
BLAST_DAMAGE_TO_PLAYER equ 30

; Switch to the weapon that the keys ask for. An empty shotgun is put away after its reload. The
; weapons are 0 and 1, as the keys' flags are, so this is all logic on one bit.
leaf choose_weapon
    mov     eax, [weapon]
    xor     eax, [key_swap]
    or      eax, [key_shotgun]
    mov     ecx, [key_pistol]
    dec     ecx
    and     eax, ecx
    and     eax, [has_shotgun]
    mov     ecx, [shells]
    or      ecx, [reload_timer]
    cmovz   eax, ecx
    mov     [weapon], rax
endproc

; Fire the current weapon, and wake the enemies that hear it.
proc fire_gun
    mov     byte [gun_fire_timer], GUN_CYCLE_TICKS
    cmp     byte [weapon], WEAPON_PISTOL
    je      .pistol
    call    fire_buckshot
    jmp     .noise
.pistol:
    call    find_target
    test    eax, eax
    jz      .noise
    mov     edi, eax
    mov     esi, SHOT_DAMAGE
    call    target_damage
.noise:
    tail_call wake_those_in_earshot
endproc after_jump

; Iterate over what can be shot: the living enemies and the barrels.
; in:   rdi = Sprite * of the last one found, or sprites - Sprite_size to begin
; out:  CF set and rdi = the next one, or CF clear if there is none
leaf next_target
    changes_only rax, rcx, rdi
    imul    ecx, [sprite_count], Sprite_size
    add     ecx, sprites
.sprite:
    add     edi, Sprite_size
    cmp     edi, ecx
    jae     .done
    mov     al, [rdi + Sprite.type]
    cmp     al, SPRITE_ENEMY
    je      .found
    cmp     al, SPRITE_BARREL
    jne     .sprite
.found:
    stc
.done:
endproc

; Measure a target against the line along which the player aims.
; in:   rdi = Sprite * of an enemy or a barrel
; out:  eax = how far ahead it is; edx = by how much the line of fire misses it, below 0
;       for a hit. Both are Q8.
proc line_of_fire
    keeps   rdi, r10, r11
    alias   cosine, r8
    alias   sine, r9
    mov     rax, [player_angle]
    mov     cosine, [cos_table + rax * 8]
    mov     sine, [sin_table + rax * 8]
    call    way_to_player                   ; negated, that is the vector to the target
    neg     edx
    neg     ecx
    mov     esi, ecx                        ; aside
    imul    esi, cosine.d
    mov     eax, edx
    imul    eax, sine.d
    sub     esi, eax
    sar     esi, RAY_SHIFT
    imul    edx, cosine.d                   ; forward
    imul    ecx, sine.d
    add     ecx, edx
    sar     ecx, RAY_SHIFT

    mov     edx, BARREL_HALF_WIDTH
    cmp     byte [rdi + Sprite.type], SPRITE_BARREL
    je      .miss
    call    breed_of
    mov     dl, [rax + Breed.half_width]
.miss:
    xchg    rdi, rsi
    movsxd  rdi, edi
    call    abs_val
    mov     rdi, rsi
    sub     eax, edx
    mov     edx, eax
    mov     eax, ecx
endproc

; Find what a pistol shot hits.
; out:  rax = Sprite * of the nearest enemy or barrel in the line of fire, or 0
proc find_target
    alias   nearest, r10                    ; Q10: the wall's distance, then the target's
    alias   target, r11
    mov     rdi, [player_angle]
    call    cast_ray
    mov     nearest, rax
    xor     target.d, target.d
    mov     edi, sprites - Sprite_size
.next:
    call    next_target
    jnc     .done
    call    line_of_fire
    test    edx, edx
    jns     .next
    test    eax, eax
    jle     .next
    shl     eax, RAY_SHIFT - CELL_SHIFT
    cmp     rax, nearest
    cmovb   nearest, rax
    cmovb   target.d, edi
    jmp     .next
.done:
    mov     eax, target.d
endproc

; Fire the shotgun. It hits every target in a cone, and does more damage to nearer ones.
proc fire_buckshot, rbx, rbp
    alias   target, rbx
    alias   forward, rbp
    mov     byte [reload_timer], RELOAD_TICKS
    dec     qword [shells]
    mov     target.d, sprites - Sprite_size
.next:
    mov     edi, target.d
    call    next_target
    jnc     .done
    mov     target.d, edi
    call    line_of_fire
    mov     forward.d, eax
    lea     ecx, [forward - 1]
    cmp     ecx, BUCKSHOT_RANGE - 1
    jae     .next
    shr     eax, SPREAD_SHIFT
    cmp     edx, eax
    jge     .next
    xor     esi, esi
    call    line_to_player
    test    eax, eax
    jz      .next
    mov     edi, target.d
    shr     forward.d, FADE_SHIFT
    mov     esi, BUCKSHOT_DAMAGE
    sub     esi, forward.d
    call    target_damage
    jmp     .next
.done:
endproc

; Set a barrel off, or take health from an enemy and stun or kill it.
; in:   rdi = Sprite *, esi = damage
proc target_damage
    cmp     byte [rdi + Sprite.type], SPRITE_BARREL
    je      .barrel
    sub     [rdi + Sprite.health], si
    jle     .killed
    call    breed_of
    mov     al, [rax + Breed.stun_ticks]
    mov     [rdi + Sprite.stun_timer], al
    cmp     al, 1
    mov     al, ENEMY_HURT
    sbb     al, 0                           ; ENEMY_CHASING, for a breed that is never stunned
    mov     [rdi + Sprite.state], al
    return

.killed:
    and     word [rdi + Sprite.health], 0
    mov     byte [rdi + Sprite.state], ENEMY_DEAD
    mov     byte [rdi + Sprite.type], SPRITE_CORPSE
    inc     qword [enemies_dead]
    cmp     byte [rdi + Sprite.kind], BREED_BOSS
    jne     .done
    dec     qword [bosses_alive]
    return

.barrel:
    mov     byte [rdi + Sprite.type], SPRITE_BLAST
    mov     byte [rdi + Sprite.stun_timer], BLAST_TICKS
.done:
endproc

; One tick of an exploding barrel. At BLAST_PEAK it damages all that it reaches.
; in:   rdi = Sprite *
proc burn_blast, rbx
    alias   target, rbx
    dec     byte [rdi + Sprite.stun_timer]
    jnz     .burning
    mov     byte [rdi + Sprite.type], SPRITE_WRECK
.burning:
    cmp     byte [rdi + Sprite.stun_timer], BLAST_PEAK
    jne     .done
    mov     byte [blast_timer], BLAST_LIGHT_TICKS
    mov     eax, [rdi + Sprite.x]
    mov     [blast_x], rax
    mov     eax, [rdi + Sprite.y]
    mov     [blast_y], rax

    mov     target.d, sprites - Sprite_size
.next:
    mov     edi, target.d
    call    next_target
    jnc     .player
    mov     target.d, edi
    mov     edx, [target + Sprite.x]
    mov     ecx, [target + Sprite.y]
    call    blast_reaches
    test    eax, eax
    jz      .next
    mov     edi, target.d
    mov     esi, BLAST_DAMAGE
    call    target_damage
    jmp     .next

.player:
    mov     edx, [player_x]
    mov     ecx, [player_y]
    call    blast_reaches
    test    eax, eax
    jz      .done
    mov     edi, [blast_x]
    mov     esi, [blast_y]
    mov     edx, BLAST_DAMAGE_TO_PLAYER
    tail_call hurt_player
.done:
endproc

; Check whether the blast at blast_x and blast_y reaches a place.
; in:   edx, ecx = x and y of a place
; out:  eax = 1 if the place is near enough and no wall is between, else 0
leaf blast_reaches
    mov     edi, [blast_x]
    mov     esi, [blast_y]
    mov     eax, edx
    mov     r8d, ecx
    sub     eax, edi
    sub     r8d, esi
    imul    eax, eax
    imul    r8d, r8d
    add     r8d, eax
    xor     eax, eax
    cmp     r8d, BLAST_RADIUS * BLAST_RADIUS
    jae     .done
    xor     r8d, r8d
    tail_call line_is_clear
.done:
endproc
