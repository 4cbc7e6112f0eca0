; Collision: where a "body" (the player or a living enemy) can stand, and how it slides past what is
; in its way.
%include "raycaster/game/rules.inc"

; `crowd` is an index of where the living enemies are. The map is cut into strips BODY_GAP wide,
; both down and across, and each strip has a bit for each enemy in it. An enemy can only be too
; close to a place if it is within one strip on both axes, so a move checks few enemies.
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

; Check whether a cell can be seen and shot through. Obstacles are not considered.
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

; Find the cell that holds a point.
; in:   edi = x, esi = y, both Q8
; out:  rax = the cell's index
leaf cell_at
    changes_only rax
    mov     eax, esi
    shr     eax, CELL_SHIFT
    shl     eax, CELL_SHIFT + MAP_SHIFT
    add     eax, edi
    shr     eax, CELL_SHIFT
endproc

; Find the cell that the player is in. The second byte of a Q8 coordinate is its whole part.
; out:  rax = the cell's index
leaf cell_of_player
    changes_only rax
    movzx   eax, byte [player_y + 1]
    shl     eax, MAP_SHIFT
    or      al, [player_x + 1]
endproc

; Build `crowd` afresh from the living enemies.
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

; Add an enemy to `crowd`, or remove it if it is there.
; in:   rdi = Sprite *
leaf crowd_toggle
    changes_only rax, rcx, rdx
    mov     ecx, edi
    sub     ecx, sprites
    shr     ecx, SPRITE_SHIFT
    xor     edx, edx
    bts     rdx, rcx                        ; bts takes the bit's number modulo 64, which is GROUP
    and     ecx, -GROUP
    imul    ecx, Crowd_size / GROUP
    mov     eax, [rdi + Sprite.x]
    shr     eax, STRIP_SHIFT
    xor     [crowd + rcx + Crowd.columns + rax * 8], rdx
    mov     eax, [rdi + Sprite.y]
    shr     eax, STRIP_SHIFT
    xor     [crowd + rcx + Crowd.rows + rax * 8], rdx
endproc

; Move a body along x if it fits there, and then along y if it fits there. So a body that walks into
; a wall at an angle slides along it.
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

; Check a place against the walls, the obstacles and the other bodies.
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

; Check a place against the player and the enemies in `crowd`.
; in:   edi = x, esi = y, r8d = the square of the distance to keep from the player
; out:  CF set if that is too near the player or one of the crowd
leaf clear_of_bodies
    keeps   rdi, rsi, r8
    ; A bit for each enemy of the group that is left to check.
    alias   nearby, r9
    alias   least, r10
    alias   group, r11                      ; the number of the group's first sprite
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
