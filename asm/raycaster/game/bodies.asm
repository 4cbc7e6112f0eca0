; Where the player and the enemies can stand, and how they slide past what is in the way.
%include "macros.inc"
%include "raycaster/game/rules.inc"
extern world_map, obstacle_map, door_state, sprites, sprite_count, player_x, player_y

; The crowd: the map is cut into strips BODY_GAP wide, down and across, and each strip has
; a bit for each living enemy in it. Only an enemy within one strip of a place on both
; axes can be too close to it, so a move looks at a few enemies, not at all 64.
STRIP_SHIFT         equ 7
STRIPS              equ MAP_SIDE * CELL_SIZE >> STRIP_SHIFT
SPRITE_SHIFT        equ 4
%if 1 << STRIP_SHIFT < BODY_GAP || 1 << SPRITE_SHIFT != Sprite_size || MAX_SPRITES > 64
    %error the crowd would miss enemies
%endif

struc Crowd
    .columns:       resq STRIPS
    .rows:          resq STRIPS
endstruc

variable crowd, Crowd_size

; in:   rax = cell index
; out:  rax = 1 for floor or an open door, else 0; no other register changes
leaf is_passable
    cmp     rax, MAP_CELLS
    jae     .blocked
    cmp     byte [world_map + rax], CELL_FLOOR
    je      .passable
    cmp     byte [world_map + rax], CELL_DOOR
    jne     .blocked
    cmp     byte [door_state + rax], DOOR_OPEN
    jne     .blocked
.passable:
    mov     eax, 1
    return
.blocked:
    xor     eax, eax
endproc

; in:   edi = x, esi = y
; out:  rax = the index of the cell that holds that point; no other register changes
leaf cell_at
    mov     eax, esi
    shr     eax, CELL_SHIFT
    shl     eax, CELL_SHIFT + MAP_SHIFT
    add     eax, edi
    shr     eax, CELL_SHIFT
endproc

; Note where all the living enemies are.
proc crowd_gather
    mov     edi, crowd
    mov     ecx, Crowd_size / 8
    xor     eax, eax
    rep stosq
    imul    edi, [sprite_count], Sprite_size
    add     edi, sprites
    jmp     .next
.sprite:
    cmp     byte [rdi + Sprite.type], SPRITE_ENEMY
    jne     .next
    call    crowd_toggle
.next:
    sub     edi, Sprite_size
    cmp     edi, sprites
    jae     .sprite
endproc

; Take an enemy out of the crowd, or put it back.
; in:   rdi = Sprite *
; out:  rdi is kept
leaf crowd_toggle
    mov     ecx, edi
    sub     ecx, sprites
    shr     ecx, SPRITE_SHIFT
    xor     edx, edx
    bts     rdx, rcx
    mov     eax, [rdi + Sprite.x]
    shr     eax, STRIP_SHIFT
    xor     [crowd + Crowd.columns + rax * 8], rdx
    mov     eax, [rdi + Sprite.y]
    shr     eax, STRIP_SHIFT
    xor     [crowd + Crowd.rows + rax * 8], rdx
endproc

; Move a body along x, then along y from the new x, as far as each move fits.
; in:   edi = x, esi = y, edx = step in x, ecx = step in y,
;       r8d = the square of the distance to keep from the player
; out:  edi = x, esi = y
proc slide, rbx, rbp
    mov     ebx, edx
    mov     ebp, ecx
    test    ebx, ebx
    jz      .along_y
    add     edi, ebx
    call    body_fits
    jnc     .along_y
    sub     edi, ebx
.along_y:
    test    ebp, ebp
    jz      .done
    add     esi, ebp
    call    body_fits
    jnc     .done
    sub     esi, ebp
.done:
endproc

; in:   edi = x, esi = y, r8d = the square of the distance to keep from the player
; out:  CF set if a body cannot stand there; rdi, rsi and r8 are kept
proc body_fits
    alias   left, r9
    alias   right, r10
    alias   last_row, r11
    lea     left.d, [rdi - BODY_RADIUS]
    lea     right.d, [rdi + BODY_RADIUS]
    lea     edx, [rsi - BODY_RADIUS]
    lea     last_row.d, [rsi + BODY_RADIUS]
    shr     left.d, CELL_SHIFT
    shr     right.d, CELL_SHIFT
    shr     edx, CELL_SHIFT
    shr     last_row.d, CELL_SHIFT
.row:
    mov     ecx, left.d
.column:
    imul    eax, edx, MAP_SIDE
    add     eax, ecx
    cmp     byte [obstacle_map + rax], 0
    jne     .blocked
    call    is_passable
    test    eax, eax
    jz      .blocked
    inc     ecx
    cmp     ecx, right.d
    jbe     .column
    inc     edx
    cmp     edx, last_row.d
    jbe     .row
    return  clear_of_bodies
.blocked:
    stc
endproc

; in:   edi = x, esi = y, r8d = the square of the distance to keep from the player
; out:  CF set if that is too near the player or one of the crowd; rdi, rsi and r8 are kept
leaf clear_of_bodies
    alias   nearby, r9
    alias   least, r10
    mov     eax, edi
    shr     eax, STRIP_SHIFT
    mov     nearby, [crowd + Crowd.columns + (rax - 1) * 8]
    or      nearby, [crowd + Crowd.columns + rax * 8]
    or      nearby, [crowd + Crowd.columns + (rax + 1) * 8]
    mov     eax, esi
    shr     eax, STRIP_SHIFT
    mov     rdx, [crowd + Crowd.rows + (rax - 1) * 8]
    or      rdx, [crowd + Crowd.rows + rax * 8]
    or      rdx, [crowd + Crowd.rows + (rax + 1) * 8]
    and     nearby, rdx

    mov     eax, [player_x]
    mov     edx, [player_y]
    mov     least.d, r8d
.body:
    sub     eax, edi
    sub     edx, esi
    imul    eax, eax
    imul    edx, edx
    add     eax, edx
    cmp     eax, least.d
    jb      .done
    test    nearby, nearby                  ; clears CF
    jz      .done
    bsf     rcx, nearby
    btr     nearby, rcx
    shl     ecx, SPRITE_SHIFT
    mov     eax, [sprites + rcx + Sprite.x]
    mov     edx, [sprites + rcx + Sprite.y]
    mov     least.d, BODY_GAP * BODY_GAP
    jmp     .body
.done:
endproc
