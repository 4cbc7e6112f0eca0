; Where the player and the enemies can stand, and how they slide past what is in the way.
%include "raycaster/game/rules.inc"

; The crowd: the map is cut into strips BODY_GAP wide, down and across, and each strip has
; a bit for each living enemy in it. Only an enemy within one strip of a place on both
; axes can be too close to it, so a move looks at a few enemies, not at all of them.
; There is one Crowd for each group of 64 sprites.
STRIP_SHIFT         equ 7
STRIPS              equ MAP_SIDE * CELL_SIZE >> STRIP_SHIFT
GROUP               equ 64
%if 1 << STRIP_SHIFT < BODY_GAP || MAX_SPRITES % GROUP
    %error the crowd would miss enemies
%endif

struc Crowd
    .columns:       resq STRIPS
    .rows:          resq STRIPS
endstruc

variable crowd, MAX_SPRITES / GROUP * Crowd_size

; in:   rax = cell index
; out:  rax = 1 for floor or an open door, else 0
leaf is_passable
    changes_only rax
    cmp     rax, MAP_CELLS
    jae     .blocked
    cmp     byte [world_map + rax], CELL_FLOOR
    je      .passable
    cmp     byte [door_state + rax], DOOR_OPEN
    jne     .blocked
.passable:
    mov     eax, 1
    return
.blocked:
    xor     eax, eax
endproc

; in:   edi = x, esi = y
; out:  rax = the index of the cell that holds that point
leaf cell_at
    changes_only rax
    mov     eax, esi
    shr     eax, CELL_SHIFT
    shl     eax, CELL_SHIFT + MAP_SHIFT
    add     eax, edi
    shr     eax, CELL_SHIFT
endproc

; out:  rax = the index of the cell that the player is in
leaf cell_of_player
    changes_only rax
    movzx   eax, byte [player_y + 1]
    shl     eax, MAP_SHIFT
    or      al, [player_x + 1]
endproc

; Note where all the living enemies are.
proc crowd_gather
    mov     edi, crowd
    mov     ecx, MAX_SPRITES / GROUP * Crowd_size / 8
    xor     eax, eax
    rep stosq
    imul    rdi, [sprite_count], Sprite_size
    add     rdi, sprites
    jmp     .next
.sprite:
    cmp     byte [rdi + Sprite.type], SPRITE_ENEMY
    jne     .next
    call    crowd_toggle
.next:
    sub     rdi, Sprite_size
    cmp     rdi, sprites
    jae     .sprite
endproc

; Take an enemy out of the crowd, or put it back.
; in:   rdi = Sprite *
leaf crowd_toggle
    changes_only rax, rcx, rdx
    mov     ecx, edi
    sub     ecx, sprites
    shr     ecx, SPRITE_SHIFT
    xor     edx, edx
    bts     rdx, rcx                        ; modulo GROUP
    and     ecx, -GROUP
    imul    ecx, Crowd_size / GROUP
    mov     eax, [rdi + Sprite.x]
    shr     eax, STRIP_SHIFT
    xor     [crowd + rcx + Crowd.columns + rax * 8], rdx
    mov     eax, [rdi + Sprite.y]
    shr     eax, STRIP_SHIFT
    xor     [crowd + rcx + Crowd.rows + rax * 8], rdx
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
; out:  CF set if a body cannot stand there
proc body_fits
    keeps   rdi, rsi, r8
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
    tail_call clear_of_bodies
.blocked:
    stc
endproc

; in:   edi = x, esi = y, r8d = the square of the distance to keep from the player
; out:  CF set if that is too near the player or one of the crowd
leaf clear_of_bodies
    keeps   rdi, rsi, r8
    alias   nearby, r9                      ; a bit for each enemy of the group still to look at
    alias   least, r10
    alias   group, r11                      ; its first sprite
    xor     nearby.d, nearby.d
    mov     group.d, [sprite_count]
    add     group.d, GROUP - 1
    and     group.d, -GROUP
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
.more:
    bsf     rcx, nearby
    jz      .next_group
    btr     nearby, rcx
    add     ecx, group.d
    shl     ecx, SPRITE_SHIFT
    mov     eax, [sprites + rcx + Sprite.x]
    mov     edx, [sprites + rcx + Sprite.y]
    mov     least.d, BODY_GAP * BODY_GAP
    jmp     .body

.next_group:
    test    group.d, group.d                ; clears CF
    jz      .done
    sub     group.d, GROUP
    imul    ecx, group.d, Crowd_size / GROUP
    mov     eax, edi
    shr     eax, STRIP_SHIFT
    lea     eax, [crowd + rcx + Crowd.columns + rax * 8]
    mov     nearby, [rax - 8]
    or      nearby, [rax]
    or      nearby, [rax + 8]
    mov     eax, esi
    shr     eax, STRIP_SHIFT
    lea     eax, [crowd + rcx + Crowd.rows + rax * 8]
    mov     rdx, [rax - 8]
    or      rdx, [rax]
    or      rdx, [rax + 8]
    and     nearby, rdx
    jmp     .more
.done:
endproc
