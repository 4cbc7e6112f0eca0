; Looking, walking, jumping and flying, one tick at a time. For collisions, the player's body is a
; box around the eyes.
%include "voxel/voxel.inc"

EYE_HEIGHT          equ (18 * BLOCK + 5) / 10
HEAD_ROOM           equ BLOCK / 10          ; above the eyes
HALF_WIDTH          equ 3 * BLOCK / 10

; Speeds are for one tick. None reaches a block, so no move can pass through one.
WALK_SPEED          equ (3 * BLOCK + TICKS_PER_SECOND / 2) / TICKS_PER_SECOND
FLY_SPEED           equ 2 * WALK_SPEED
JUMP_SPEED          equ 8 * BLOCK / TICKS_PER_SECOND
GRAVITY             equ 20 * BLOCK / (TICKS_PER_SECOND * TICKS_PER_SECOND)
TURN_SPEED          equ 68_755 * DEGREE / 1000 / TICKS_PER_SECOND   ; 1.2 radians a second
DIAGONAL            equ 46_341              ; 1 / sqrt 2, Q16

; How far the body reaches from the eyes, along each axis.
table body_below, Vector_size
    dd      HALF_WIDTH, EYE_HEIGHT, HALF_WIDTH
endtable
table body_above, Vector_size
    dd      HALF_WIDTH, HEAD_ROOM, HALF_WIDTH
endtable

; The cells that the body overlaps.
struc Span
    .first:         resb Vector_size
    .last:          resb Vector_size
endstruc

; Stand the player on the highest block at the middle x and the given z.
; in:   edi = z
proc player_spawn
    mov     dword [game + Game.eye + Vector.x], WORLD_SIZE / 2 * BLOCK
    mov     dword [game + Game.eye + Vector.y], (WORLD_SIZE - 2) * BLOCK + EYE_HEIGHT
    shl     edi, POSITION_BITS
    mov     [game + Game.eye + Vector.z], edi
.lower:
    sub     dword [game + Game.eye + Vector.y], BLOCK
    call    body_blocked
    test    eax, eax
    jz      .lower
    add     dword [game + Game.eye + Vector.y], BLOCK
    xor     eax, eax
    mov     [game + Game.yaw], eax
    mov     [game + Game.pitch], eax
    mov     [game + Game.rise], eax
    mov     [game + Game.flying], al
    mov     byte [game + Game.grounded], 1
endproc

; If the body is in a block, lift it by whole blocks to the first place where it is not.
; out:  eax = 1 if it is clear now; 0 if there is no such place, and it has not moved
proc player_lift_clear, rbx
    alias   height, rbx
    mov     height.d, [game + Game.eye + Vector.y]
.try:
    call    body_blocked
    xor     eax, 1
    jnz     .done
    add     dword [game + Game.eye + Vector.y], BLOCK
    cmp     dword [game + Game.eye + Vector.y], WORLD_SIZE * BLOCK
    jb      .try
    mov     [game + Game.eye + Vector.y], height.d
.done:
endproc

; Turn and move the player for one tick.
; in:   edi = the held keys: bit MOVE_FORWARD and so on
proc player_tick, rbx
    mov     ebx, edi
    call    player_look
    mov     edi, ebx
    call    player_walk
    mov     edi, ebx
    tail_call player_rise
endproc after_jump

; Turn a pair of opposite keys into a direction.
; in:   edi = the held keys, cl = the bit of the first of the pair
; out:  rax = 1 if only the first is held, -1 if only the second is, else 0
leaf key_pair
    changes_only rax, rdx
    mov     edx, edi
    shr     edx, cl
    mov     eax, edx
    and     eax, 1
    shr     edx, 2
    sbb     rax, 0
endproc

; Turn the view by the arrow keys.
; in:   edi = the held keys
proc player_look
    mov     cl, LOOK_UP
    call    key_pair
    imul    esi, eax, TURN_SPEED
    mov     cl, TURN_RIGHT
    call    key_pair
    imul    edi, eax, TURN_SPEED
    tail_call player_turn
endproc after_jump

; Add to the yaw, which wraps round, and to the pitch, which stops at straight up or down.
; in:   edi = an angle to the right, esi = an angle upward
leaf player_turn
    mov     eax, [game + Game.yaw]
    add     eax, edi
    mov     ecx, 360 * DEGREE
    cdq
    idiv    ecx
    add     ecx, edx
    test    edx, edx
    cmovs   edx, ecx
    mov     [game + Game.yaw], edx

    mov     eax, [game + Game.pitch]
    add     eax, esi
    mov     ecx, 90 * DEGREE
    cmp     eax, ecx
    cmovg   eax, ecx
    neg     ecx
    cmp     eax, ecx
    cmovl   eax, ecx
    mov     [game + Game.pitch], eax
endproc

; Move horizontally, at the same speed in every direction.
; in:   edi = the held keys
proc player_walk, rbx
    alias   ahead, r8
    alias   aside, r9
    alias   along_z, rbx
    mov     cl, MOVE_FORWARD
    call    key_pair
    mov     ahead, rax
    mov     cl, MOVE_RIGHT
    call    key_pair
    mov     aside, rax
    or      rax, ahead
    jz      .done

    mov     eax, WALK_SPEED
    cmp     byte [game + Game.flying], 0
    je      .paced
    mov     eax, FLY_SPEED
.paced:
    test    ahead, aside
    jz      .straight
    imul    eax, DIAGONAL
    shr     eax, 16
.straight:
    imul    ahead, rax
    imul    aside, rax

    mov     edi, [game + Game.yaw]
    call    sine_and_cosine
    mov     rsi, ahead
    mov     along_z, aside
    imul    rsi, rax
    imul    aside, rdx
    imul    along_z, rax
    imul    ahead, rdx
    lea     rsi, [rsi + aside + (1 << SINE_BITS - 1)]
    sub     along_z, ahead
    add     along_z, 1 << SINE_BITS - 1
    sar     rsi, SINE_BITS
    sar     along_z, SINE_BITS

    mov     edi, AXIS_X
    call    body_move
    mov     edi, AXIS_Z
    mov     esi, along_z.d
    call    body_move
.done:
endproc

; Jump and fall, or in flight go up and down.
; in:   edi = the held keys
proc player_rise
    cmp     byte [game + Game.flying], 0
    je      .gravity
    mov     cl, MOVE_UP
    call    key_pair
    imul    esi, eax, FLY_SPEED
    mov     dword [game + Game.rise], 0
    mov     byte [game + Game.grounded], 0
    mov     edi, AXIS_Y
    tail_call body_move

.gravity:
    test    edi, 1 << MOVE_UP
    jz      .fall
    cmp     byte [game + Game.grounded], 0
    je      .fall
    mov     dword [game + Game.rise], JUMP_SPEED
.fall:
    mov     esi, [game + Game.rise]
    sub     esi, GRAVITY / 2                ; the mean speed over the tick
    sets    byte [game + Game.grounded]
    sub     dword [game + Game.rise], GRAVITY
    mov     edi, AXIS_Y
    call    body_move
    and     [game + Game.grounded], al
    test    eax, eax
    jz      .done
    mov     dword [game + Game.rise], 0
.done:
endproc

; Move along one axis, or as far as the first thing in the way.
; in:   edi = axis, esi = distance, less than a block either way
; out:  eax = 1 if something was in the way, else 0
proc body_move, rbx, rbp
    alias   axis, rbx
    alias   distance, rbp
    mov     axis.d, edi
    mov     distance.d, esi
    add     [game + Game.eye + axis * 4], esi
    call    body_blocked
    test    eax, eax
    jz      .done

    mov     ecx, [game + Game.eye + axis * 4]
    test    distance.d, distance.d
    js      .backward
    add     ecx, [body_above + axis * 4]
    and     ecx, -BLOCK
    sub     ecx, [body_above + axis * 4]
    jmp     .stop
.backward:
    sub     ecx, [body_below + axis * 4]
    or      ecx, BLOCK - 1
    inc     ecx
    add     ecx, [body_below + axis * 4]
.stop:
    mov     [game + Game.eye + axis * 4], ecx
.done:
endproc

; Check whether the player can be where the eyes now are.
; out:  eax = 1 if the body overlaps a solid block or the outside of the world, else 0
proc body_blocked, Span_size
    mov     ecx, AXES - 1
.axis:
    mov     eax, [game + Game.eye + rcx * 4]
    mov     edx, eax
    sub     eax, [body_below + rcx * 4]
    add     edx, [body_above + rcx * 4]
    dec     edx                             ; touching is not overlapping
    sar     eax, POSITION_BITS
    sar     edx, POSITION_BITS
    mov     [rsp + Span.first + rcx * 4], eax
    mov     [rsp + Span.last + rcx * 4], edx
    dec     ecx
    jns     .axis

    mov     esi, [rsp + Span.first + Vector.y]
.layer:
    mov     edx, [rsp + Span.first + Vector.z]
.row:
    mov     edi, [rsp + Span.first + Vector.x]
.cell:
    call    block_index
    test    eax, eax
    js      .blocked
    mov     al, [world + rax]
    cmp     al, BLOCK_AIR
    je      .clear
    cmp     al, BLOCK_WATER
    jne     .blocked
.clear:
    inc     edi
    cmp     edi, [rsp + Span.last + Vector.x]
    jle     .cell
    inc     edx
    cmp     edx, [rsp + Span.last + Vector.z]
    jle     .row
    inc     esi
    cmp     esi, [rsp + Span.last + Vector.y]
    jle     .layer
    xor     eax, eax
    return
.blocked:
    mov     eax, 1
endproc
