; Sprites: the enemies, the things and the fireballs. Each is moved into camera space, sorted by
; depth, and drawn from far to near, so that nearer ones cover farther ones.
%include "raycaster/render/render.inc"

NEAREST_DEPTH       equ RAY_UNIT / 5
INDEX_BITS          equ 8           ; the missiles are numbered after the sprites
ORDER_BYTES         equ (MAX_SPRITES + MAX_MISSILES) * 4
STRIDE_LENGTH       equ 64          ; Q8: an enemy changes feet each time it has gone so far
BOB_SHIFT           equ 5           ; a breed with no such picture bobs by 1/32 of its height
STRIKE_REACH        equ RAY_UNIT * 3 / 4
STRIKE_POSE_BIT     equ 16          ; an enemy is drawn striking while its attack timer has this bit
SMALL_BLAST_TICKS   equ 6           ; a blast is smaller for this long at its start and its end

; How a sprite looks.
struc Figure
    .picture:       resd 1
    .height:        resw 1          ; Q8 of a wall's
    .width:         resw 1          ; Q8 of a cell
    .lift:          resb 1          ; off the floor, Q8 of a wall's height
endstruc

%macro figure 3-4.nolist 0
    dd      %1
    dw      %2, %3
    db      %4
%endmacro

; A cell is about 1.6 times as wide on the screen as a wall is tall, hence the widths.
; A type that has kinds has a figure for each.
table figures
.barrel:    figure barrel_picture, 192, 92
.pillar:    figure pillar_picture, 256, 92
.key:
%rep LOCKS
            figure key_picture, 128, 44
%endrep
.enemy:     figure enemy_picture, 192, 128
            figure jackal_picture, 144, 104
            figure caster_picture, 216, 108
            figure boss_picture, 320, 208
.corpse:    figure corpse_picture, 64, 160
            figure remains_picture, 36, 88
            figure remains_picture, 44, 112
            figure remains_picture, 80, 208
.supply:    figure medkit_picture, 64, 60
            figure shells_picture, 52, 56
            figure loose_shotgun_picture, 56, 144
.blast:     figure blast_picture, 320, 320
.wreck:     figure wreck_picture, 80, 100
.fireball:  figure fireball_picture, 80, 52, 72
.small_blast: figure blast_picture, 200, 170
endtable

; For each type from SPRITE_BARREL on, the offset of its first entry in `figures`.
table first_figures, SPRITE_FIREBALL        ; of each type from SPRITE_BARREL on
    db      figures.barrel - figures, figures.pillar - figures, figures.key - figures
    db      figures.enemy - figures, figures.corpse - figures, figures.supply - figures
    db      figures.blast - figures, figures.wreck - figures, figures.fireball - figures
endtable

; Find a sprite or a missile by its number.
; in:   edi = the number of a sprite, or MAX_SPRITES + that of a missile
; out:  rdi = Sprite *
leaf sprite_numbered
    changes_only rdi
    shl     edi, SPRITE_SHIFT
    add     edi, sprites
    cmp     edi, sprites + MAX_SPRITES * Sprite_size
    jb      .done
    sub     edi, sprites + MAX_SPRITES * Sprite_size
    add     edi, missiles
.done:
endproc

; Draw the sprites and the missiles that are in view, and set sprite_seen for those that show. An
; insertion sort keeps a list at rsp, nearest first; each entry is a depth above INDEX_BITS of
; number.
proc sprites_draw, rbx, rbp, r12, ORDER_BYTES
    alias   index, rbx
    alias   count, rbp                        ; of that list
    alias   sprite, r12
    xor     count.d, count.d
    mov     index.d, MAX_SPRITES + MAX_MISSILES
    mov     sprite.d, missiles + MAX_MISSILES * Missile_size
.sprite:
    cmp     sprite.d, missiles
    jne     .previous
    mov     index.d, [sprite_count]
    imul    sprite.d, index.d, Sprite_size
    add     sprite.d, sprites
.previous:
    sub     sprite.d, Sprite_size
    dec     index.d
    js      .draw
    cmp     byte [sprite + Sprite.type], SPRITE_NONE
    je      .sprite
    mov     edi, [sprite + Sprite.x]
    mov     esi, [sprite + Sprite.y]
    call    camera_space
    cmp     eax, NEAREST_DEPTH
    jl      .sprite
    lea     ecx, [rax + RAY_UNIT]           ; skip it if it is far to one side of the view
    add     edx, ecx
    add     ecx, ecx
    cmp     edx, ecx
    ja      .sprite
    shl     eax, INDEX_BITS
    or      eax, index.d
    mov     ecx, count.d
    inc     count.d
.make_room:
    jrcxz   .insert
    mov     edx, [rsp + rcx * 4 - 4]
    cmp     edx, eax
    jb      .insert
    mov     [rsp + rcx * 4], edx
    dec     ecx
    jmp     .make_room
.insert:
    mov     [rsp + rcx * 4], eax
    jmp     .sprite

.draw:
    dec     count.d
    js      .done
    movzx   index.d, byte [rsp + count * 4]
    mov     edi, index.d
    call    sprite_numbered
    call    sprite_draw
    cmp     index.d, MAX_SPRITES
    jae     .draw
    or      [sprite_seen + index], al
    jmp     .draw
.done:
endproc

; Find how a sprite looks.
; in:   rdi = Sprite *
; out:  rax = Figure *
leaf figure_of
    changes_only rax, rcx
    movzx   ecx, byte [rdi + Sprite.type]
    movzx   eax, byte [first_figures + rcx - SPRITE_BARREL]
    add     eax, figures
    cmp     ecx, SPRITE_BLAST
    je      .blast
    sub     ecx, SPRITE_KEY
    cmp     ecx, SPRITE_SUPPLY - SPRITE_KEY
    ja      .done
    mov     cl, [rdi + Sprite.kind]
    imul    ecx, Figure_size
    add     eax, ecx
    return
.blast:
    mov     cl, [rdi + Sprite.stun_timer]
    sub     cl, SMALL_BLAST_TICKS + 1
    cmp     cl, BLAST_TICKS - 2 * SMALL_BLAST_TICKS
    jb      .done
    mov     eax, figures.small_blast
.done:
endproc

; Work out where a sprite stands on the screen.
; in:   rdi = Sprite *, in front of the camera; rsi = Placement * to fill, all but its shade
; out:  rax = the Picture * of its figure
proc sprite_place, rbx, rbp, r12, r13
    alias   its_figure, rbx
    alias   placement, rbp
    alias   offset, r12
    alias   half_width, r13
    mov     placement, rsi
    call    figure_of
    mov     its_figure, rax
    mov     esi, [rdi + Sprite.y]
    mov     edi, [rdi + Sprite.x]
    call    camera_space
    mov     [placement + Placement.depth], eax
    mov     offset.d, edx

    mov     edi, eax
    call    wall_height
    cmp     eax, 1
    adc     eax, 0                          ; at least 1
    movzx   ecx, word [its_figure + Figure.height]
    imul    ecx, eax
    add     ecx, 255                        ; round up, so that nothing vanishes
    shr     ecx, 8
    mov     [placement + Placement.height], ecx
    movzx   edx, byte [its_figure + Figure.lift]
    imul    edx, eax
    shr     edx, 8
    add     ecx, edx
    add     eax, [view_height]
    inc     eax
    shr     eax, 1                          ; the foot of a wall at that depth
    sub     eax, ecx
    mov     [placement + Placement.top], eax

    movzx   half_width.d, word [its_figure + Figure.width]
    shl     half_width.d, RAY_SHIFT - CELL_SHIFT - 1
    mov     edi, offset.d
    sub     edi, half_width.d
    mov     esi, [placement + Placement.depth]
    call    project_column
    mov     [placement + Placement.left], eax
    lea     edi, [offset + half_width]
    mov     esi, [placement + Placement.depth]
    call    project_column
    sub     eax, [placement + Placement.left]
    cmp     eax, 1
    adc     eax, 0
    mov     [placement + Placement.width], eax
    mov     eax, [its_figure + Figure.picture]
endproc

; Place, light and draw one sprite.
; in:   rdi = Sprite *, in front of the camera
; out:  eax = 1 if any of it shows, else 0
proc sprite_draw, rbx, rbp, Placement_size
    alias   sprite, rbx
    alias   picture, rbp
    mov     sprite, rdi
    mov     rsi, rsp
    call    sprite_place
    mov     picture, rax
    mov     edi, [rsp + Placement.depth]
    mov     r8d, [sprite + Sprite.x]
    mov     r9d, [sprite + Sprite.y]
    call    figure_shade
    mov     [rsp + Placement.shade], eax    ; with no tint
    cmp     byte [sprite + Sprite.type], SPRITE_ENEMY
    je      .enemy
    cmp     byte [sprite + Sprite.type], SPRITE_KEY
    jne     .draw
    movzx   eax, byte [sprite + Sprite.kind]
    imul    eax, KEY_TONES
    mov     [rsp + Placement.tint], al
    jmp     .draw
.enemy:
    mov     rdi, sprite
    mov     rsi, rsp
    mov     rdx, picture
    call    enemy_pose
    mov     picture, rdx
.draw:
    mov     rdi, picture
    mov     rsi, rsp
    call    picture_draw
endproc

; Choose an enemy's picture by what it is doing: flinching, winding up, striking or walking.
; in:   rdi = Sprite *, rsi = its Placement *, which may be changed; rdx = its usual Picture *
; out:  rdx = the Picture * to draw
leaf enemy_pose
    alias   enemy, rdi
    alias   placement, rsi
    alias   breed, rcx
    movzx   breed.d, byte [enemy + Sprite.kind]
    cmp     byte [enemy + Sprite.state], ENEMY_HURT
    jne     .unhurt
    or      byte [placement + Placement.shade], (SHADE_REDS - 2) << SHADE_RED_SHIFT
    jmp     .striking
.unhurt:
    mov     al, [enemy + Sprite.attack_timer]
    cmp     al, CASTER_THROW_TICKS
    jb      .boss
    cmp     breed.d, BREED_CASTER
    jne     .boss
    mov     edx, caster_throwing_picture
    return
.boss:
    cmp     al, BOSS_THROW_TICKS
    jb      .near
    cmp     breed.d, BREED_BOSS
    jne     .near
    or      byte [placement + Placement.shade], 4 << SHADE_RED_SHIFT    ; it glows before a throw
    return
.near:
    test    al, STRIKE_POSE_BIT
    jz      .walking
    cmp     dword [placement + Placement.depth], STRIKE_REACH
    ja      .walking
.striking:
    mov     eax, enemy_striking_picture
    jmp     .other_picture
.walking:
    imul    eax, [enemy + Sprite.y], 2      ; x + 2y, since x + y is constant on a diagonal
    add     eax, [enemy + Sprite.x]
    test    eax, STRIDE_LENGTH
    jz      .done
    mov     eax, enemy_striding_picture
.other_picture:
    cmp     breed.d, BREED_GRUNT
    cmove   edx, eax
    je      .done
    mov     eax, [placement + Placement.height]
    shr     eax, BOB_SHIFT
    sub     [placement + Placement.top], eax
.done:
endproc
