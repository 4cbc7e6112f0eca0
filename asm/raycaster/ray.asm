; Ray casting, for both the rules and the picture: follow a ray from the player to the first wall.
;
; The method is the DDA (digital differential analyser). For each axis it keeps the distance at
; which the ray next crosses a grid line, and it always steps across the nearer of the two. So it
; visits just the cells that the ray enters.
%include "raycaster/ray.inc"

MAX_STEPS           equ 64
NEVER               equ 0x3FFF_FFFF_FFFF_FFFF ; the distance to a crossing that never comes
LEAF_PER_SLIDE      equ CELL_SIZE / 2 / DOOR_TRAVEL

; Cast a ray from the player as a shot flies: it passes through open doors.
; in:   rdi = angle, 0..359
; out:  rax = distance in cells x1024, at least 1; rdx = CELL_*; rcx = SIDE_*
leaf cast_ray
    mov     edi, edi
    mov     rsi, [sin_table + rdi * 8]
    mov     rdi, [cos_table + rdi * 8]
    mov     edx, DOORS_AS_RULED
    tail_call ray_trace
endproc after_jump

; Follow a ray from the player. The distance is measured in lengths of the direction vector. So a
; direction that ends on the camera plane gives the perpendicular distance, which keeps flat walls
; straight on the screen.
; in:   edi, esi = direction x and y, x1024, not both 0; edx = DOORS_*
; out:  rax = distance x1024, at least 1; rcx = SIDE_*
;       rdx = CELL_*; CELL_FLOOR if MAX_STEPS met nothing
;       rsi = u: where the ray hit the wall's face, 0..255 from the player's left to right
;       r8d, r9d = x and y of the hit, Q8
leaf ray_trace, 40
    %define direction_x dword [rsp]
    %define direction_y dword [rsp + 4]
    %define doors       dword [rsp + 8]
    %define steps_left  dword [rsp + 12]
    %define step_x      dword [rsp + 16]    ; from a cell's index to the next one's
    %define step_y      dword [rsp + 20]
    %define delta_x     qword [rsp + 24]    ; the distance from line to line
    %define delta_y     qword [rsp + 32]
    alias   side_x, r10                       ; the distance at which the next line is crossed
    alias   side_y, r11
    mov     direction_x, edi
    mov     direction_y, esi
    mov     doors, edx

    movzx   side_x.d, byte [player_x]
    mov     step_x, -1
    neg     edi
    jg      .measure_x
    jz      .never_x
    neg     edi
    neg     step_x
    not     side_x.b                        ; with the inc: CELL_SIZE less the fraction
    inc     side_x.d
.measure_x:
    mov     eax, RAY_UNIT * RAY_UNIT
    xor     edx, edx
    div     edi
    mov     delta_x, rax
    imul    side_x.d, eax
    shr     side_x.d, CELL_SHIFT

.along_y:
    movzx   side_y.d, byte [player_y]
    mov     step_y, -MAP_SIDE
    neg     esi
    jg      .measure_y
    jz      .never_y
    neg     esi
    neg     step_y
    not     side_y.b
    inc     side_y.d
.measure_y:
    mov     eax, RAY_UNIT * RAY_UNIT
    xor     edx, edx
    div     esi
    mov     delta_y, rax
    imul    side_y.d, eax
    shr     side_y.d, CELL_SHIFT

.start:
    alias   cell, rdi
    movzx   cell.d, byte [player_y + 1]
    shl     cell.d, MAP_SHIFT
    or      cell.b, [player_x + 1]
    mov     ecx, MAX_STEPS
.step:
    cmp     side_x, side_y
    jae     .step_y
    add     side_x, delta_x
    add     cell.d, step_x
    and     cell.d, MAP_CELLS - 1           ; stay in the map even if its rim has a hole
    cmp     byte [world_map + cell], CELL_FLOOR
    loope   .step
    mov     steps_left, ecx
    mov     ecx, SIDE_X
    mov     rax, side_x
    sub     rax, delta_x
    jmp     .locate
.step_y:
    add     side_y, delta_y
    add     cell.d, step_y
    and     cell.d, MAP_CELLS - 1
    cmp     byte [world_map + cell], CELL_FLOOR
    loope   .step
    mov     steps_left, ecx
    mov     ecx, SIDE_Y
    mov     rax, side_y
    sub     rax, delta_y

.locate:
    mov     r8d, direction_x
    mov     r9d, direction_y
    imul    r8d, eax
    imul    r9d, eax
    sar     r8d, 2 * RAY_SHIFT - CELL_SHIFT
    sar     r9d, 2 * RAY_SHIFT - CELL_SHIFT
    add     r8d, [player_x]
    add     r9d, [player_y]
    movzx   esi, r9b
    mov     edx, direction_x
    jrcxz   .orient
    movzx   esi, r8b
    mov     edx, direction_y
    neg     edx
.orient:
    sar     edx, 31                         ; facing west or south, u is reversed
    xor     sil, dl

    movzx   edx, byte [world_map + cell]
    cmp     edx, CELL_DOOR
    jae     .door
.hit:
    cmp     eax, 1
    adc     eax, 0                          ; at least 1
    return

.door:
    cmp     doors, DOORS_AS_SEEN
    je      .leaves
    cmp     byte [door_state + cell], DOOR_CLOSED
    je      .hit
    jmp     .pass
.leaves:                                    ; its two halves slide apart, and their texture too
    movzx   edx, byte [door_slide + cell]
    imul    edx, LEAF_PER_SLIDE
    test    sil, sil
    js      .right_leaf
    add     esi, edx
    mov     dl, [world_map + cell]
    test    sil, sil
    jns     .hit
    jmp     .pass
.right_leaf:
    sub     esi, edx
    mov     dl, [world_map + cell]
    test    sil, sil
    js      .hit
.pass:
    mov     edx, CELL_FLOOR
    cmp     steps_left, 0
    je      .hit
    mov     ecx, steps_left
    jmp     .step

.never_x:
    mov     side_x, NEVER
    jmp     .along_y
.never_y:
    mov     side_y, NEVER
    jmp     .start
endproc after_jump
