; The things that lie about a level: keys and supplies to pick up, and exploding barrels.
%include "raycaster/game/rules.inc"

MEDKIT_HEALTH       equ 25
BOX_OF_SHELLS       equ 6
MAX_SHELLS          equ 30

; Advance each exploding barrel, and pick up each key or supply that is within reach.
proc update_things, rbx, rbp
    alias   sprite, rbx
    alias   sprites_end, rbp
    mov     sprite.d, sprites
    imul    sprites_end.d, [sprite_count], Sprite_size
    add     sprites_end.d, sprite.d
    jmp     .more
.sprite:
    mov     edi, sprite.d
    add     sprite.d, Sprite_size
    mov     al, [rdi + Sprite.type]
    cmp     al, SPRITE_KEY
    je      .loose
    cmp     al, SPRITE_SUPPLY
    je      .loose
    cmp     al, SPRITE_BLAST
    jne     .more
    call    burn_blast
    jmp     .more
.loose:
    call    way_to_player
    cmp     eax, REACH
    ja      .more
    call    pick_up
.more:
    cmp     sprite.d, sprites_end.d
    jb      .sprite
endproc

; Pick up a key or a supply. Health and shells are left lying while the player has the most.
; in:   rdi = Sprite * of a key or a supply
leaf pick_up
    alias   kind, rcx
    movzx   kind.d, byte [rdi + Sprite.kind]
    cmp     byte [rdi + Sprite.type], SPRITE_KEY
    jne     .supply
    inc     qword [keys_held]
    bts     [key_colours], kind
    add     kind.d, NOTICE_KEY
    jmp     .taken

.supply:
    cmp     kind.d, SUPPLY_SHELLS
    je      .shells
    ja      .shotgun
    mov     rax, [player_health]
    dec     rax
    cmp     rax, FULL_HEALTH - 1
    jae     .done
    add     eax, 1 + MEDKIT_HEALTH
    mov     edx, FULL_HEALTH
    cmp     eax, edx
    cmova   eax, edx
    mov     [player_health], rax
    jmp     .supplied
.shotgun:
    mov     byte [has_shotgun], 1
    mov     byte [weapon], WEAPON_SHOTGUN
    jmp     .load
.shells:
    cmp     byte [shells], MAX_SHELLS
    je      .done
.load:
    add     byte [shells], BOX_OF_SHELLS
    cmp     byte [shells], MAX_SHELLS
    jbe     .supplied
    mov     byte [shells], MAX_SHELLS
.supplied:
    add     kind.d, NOTICE_SUPPLY
.taken:
    mov     byte [rdi + Sprite.type], SPRITE_NONE
    mov     edi, kind.d
    tail_call announce
.done:
endproc
