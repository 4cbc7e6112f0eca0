; Sprites: into camera space, sorted, and stood on the floor from far to near.
%include "raycaster/render/render.inc"

extern camera_space, figure_shade, picture_draw, project_column, view_height, wall_height
extern sprite_count, sprites
extern barrel_picture, corpse_picture, key_picture, pillar_picture
extern enemy_picture, enemy_striding_picture, enemy_striking_picture

NEAREST_DEPTH       equ RAY_UNIT / 5
INDEX_BITS          equ 8
ORDER_BYTES         equ MAX_SPRITES * 4
STRIDE_LENGTH       equ 64          ; Q8: an enemy changes feet each time it has gone so far
STRIKE_REACH        equ RAY_UNIT * 3 / 4
STRIKE_POSE_BIT     equ 16          ; of the attack timer

struc SpriteKind
    .picture:       resd 1
    .height:        resw 1          ; Q8 of a wall's
    .width:         resw 1          ; Q8 of a cell
endstruc

; A cell is about 1.6 times as wide on the screen as a wall is tall, hence the widths.
table sprite_kinds, SPRITE_CORPSE * SpriteKind_size
    dd      barrel_picture
    dw      192, 92
    dd      pillar_picture
    dw      256, 92
    dd      key_picture
    dw      128, 44
    dd      enemy_picture
    dw      192, 128
    dd      corpse_picture
    dw      64, 160
endtable

; Draw the sprites that are in view.
proc sprites_draw, rbx, rbp, ORDER_BYTES
    alias index, rbx
    alias count, rbp                        ; at rsp, depth << INDEX_BITS | index, nearest first
    xor     count.d, count.d
    mov     index, [sprite_count]
.sprite:
    dec     index
    js      .draw
    imul    ecx, index.d, Sprite_size
    cmp     byte [sprites + rcx + Sprite.type], SPRITE_NONE
    je      .sprite
    mov     edi, [sprites + rcx + Sprite.x]
    mov     esi, [sprites + rcx + Sprite.y]
    call    camera_space
    cmp     eax, NEAREST_DEPTH
    jl      .sprite
    lea     ecx, [rax + RAY_UNIT / 2]       ; well outside the 60 degrees?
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
    movzx   edi, byte [rsp + count * 4]
    imul    edi, Sprite_size
    add     edi, sprites
    call    sprite_draw
    jmp     .draw
.done:
endproc

; Work out where a sprite stands on the screen.
; in:   rdi = Sprite *, in front of the camera; rsi = Placement * to fill, all but its shade
; out:  rax = the Picture * of its type
proc sprite_place, rbx, rbp, r12, r13
    alias kind, rbx
    alias placement, rbp
    alias offset, r12
    alias half_width, r13
    mov     placement, rsi
    movzx   kind.d, byte [rdi + Sprite.type]
    lea     kind, [sprite_kinds + (kind - 1) * SpriteKind_size]
    mov     esi, [rdi + Sprite.y]
    mov     edi, [rdi + Sprite.x]
    call    camera_space
    mov     [placement + Placement.depth], eax
    mov     offset.d, edx

    mov     edi, eax
    call    wall_height
    cmp     eax, 1
    adc     eax, 0
    movzx   ecx, word [kind + SpriteKind.height]
    imul    ecx, eax
    add     ecx, 255                        ; round up, so that nothing vanishes
    shr     ecx, 8
    mov     [placement + Placement.height], ecx
    add     eax, [view_height]
    inc     eax
    shr     eax, 1                          ; the foot of a wall at that depth
    sub     eax, ecx
    mov     [placement + Placement.top], eax

    movzx   half_width.d, word [kind + SpriteKind.width]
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
    mov     eax, [kind + SpriteKind.picture]
endproc

; in:   rdi = Sprite *, in front of the camera
proc sprite_draw, rbx, rbp, Placement_size
    alias sprite, rbx
    alias picture, rbp
    mov     sprite, rdi
    mov     rsi, rsp
    call    sprite_place
    mov     picture, rax
    mov     edi, [rsp + Placement.depth]
    mov     r8d, [sprite + Sprite.x]
    mov     r9d, [sprite + Sprite.y]
    call    figure_shade
    cmp     byte [sprite + Sprite.type], SPRITE_ENEMY
    jne     .draw

    cmp     byte [sprite + Sprite.state], ENEMY_HURT
    jne     .unhurt
    or      eax, (SHADE_REDS - 2) << SHADE_RED_SHIFT
    jmp     .striking
.unhurt:
    test    byte [sprite + Sprite.attack_timer], STRIKE_POSE_BIT
    jz      .walking
    cmp     dword [rsp + Placement.depth], STRIKE_REACH
    jbe     .striking
.walking:
    imul    ecx, [sprite + Sprite.y], 2     ; unequal weights: no heading leaves the sum fixed
    add     ecx, [sprite + Sprite.x]
    test    ecx, STRIDE_LENGTH
    jz      .draw
    mov     picture.d, enemy_striding_picture
    jmp     .draw
.striking:
    mov     picture.d, enemy_striking_picture
.draw:
    mov     [rsp + Placement.shade], eax
    mov     rdi, picture
    mov     rsi, rsp
    call    picture_draw
endproc
