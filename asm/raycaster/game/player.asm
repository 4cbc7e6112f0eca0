; The player's turning, walking and picking up.
%include "macros.inc"
%include "raycaster/game/rules.inc"
extern key_up, key_down, key_strafe_left, key_strafe_right, turn_degrees
extern player_x, player_y, player_angle, sprites, sprite_count, keys_held
extern sin_table, cos_table, lut_mul, abs_val, crowd_gather, slide

STANDING            equ -1

; Degrees from the facing direction to that of the step.
table step_bearings
    ;       left    neither     right
    dw      225,    180,        135         ; back
    dw      270,    STANDING,   90
    dw      315,    0,          45          ; forward
endtable

; Turn by turn_degrees.
leaf turn_player
    mov     rax, [player_angle]
    add     rax, [turn_degrees]
    mov     ecx, FULL_TURN
    cqo
    idiv    rcx
    test    edx, edx
    jns     .done
    add     rdx, rcx
.done:
    mov     [player_angle], rdx
endproc

; Scale a length by a sine or a cosine, to the nearest unit, so that
; opposite directions give opposite results.
; in:   rdi = Q8 length, rsi = table value
; out:  rax = Q8; of the others only rcx, rdx, rdi and rsi change
proc scale_evenly
    mov     rdx, rsi
    lea     rsi, [rdi * 2]                  ; one more bit, to round by
    mov     rdi, rdx
    call    abs_val
    mov     rdi, rsi
    mov     rsi, rax
    call    lut_mul
    inc     rax
    shr     rax, 1
    test    rdx, rdx
    jns     .done
    neg     rax
.done:
endproc

; in:   edi = degrees, 0 to 359, esi = Q8 length
; out:  rdx, rcx = the x and y of a step of that length that way
proc step_towards
    mov     r8d, edi
    mov     r9d, esi
    mov     edi, esi
    mov     rsi, [cos_table + r8 * 8]
    call    scale_evenly
    xchg    rax, r9
    mov     edi, eax
    mov     rsi, [sin_table + r8 * 8]
    call    scale_evenly
    mov     rdx, r9
    mov     rcx, rax
endproc

; Take the step that the keys ask for.
proc move_player, rbx
    mov     eax, [key_up]
    sub     eax, [key_down]
    lea     eax, [(rax + 1) * 3 + 1]
    add     eax, [key_strafe_right]
    sub     eax, [key_strafe_left]
    movsx   ebx, word [step_bearings + rax * 2]
    cmp     ebx, STANDING
    je      .done

    call    crowd_gather
    add     ebx, [player_angle]
    mov     edi, ebx
    sub     ebx, FULL_TURN
    cmovae  edi, ebx
    mov     esi, MOVE_SPEED
    call    step_towards
    mov     edi, [player_x]
    mov     esi, [player_y]
    xor     r8d, r8d
    call    slide
    mov     [player_x], rdi
    mov     [player_y], rsi
.done:
endproc

; in:   rdi = Sprite *
; out:  eax = its Manhattan distance from the player, edx and ecx = the x and y of the way
;       from it to the player; of the others only rsi changes
leaf way_to_player
    mov     edx, [player_x]
    sub     edx, [rdi + Sprite.x]
    mov     ecx, [player_y]
    sub     ecx, [rdi + Sprite.y]
    mov     eax, edx
    neg     eax
    cmovl   eax, edx
    mov     esi, ecx
    neg     esi
    cmovl   esi, ecx
    add     eax, esi
endproc

; Pick up each key within reach.
proc pick_up_keys
    imul    edi, [sprite_count], Sprite_size
    add     edi, sprites
    jmp     .next
.sprite:
    cmp     byte [rdi + Sprite.type], SPRITE_KEY
    jne     .next
    call    way_to_player
    cmp     eax, REACH
    ja      .next
    mov     byte [rdi + Sprite.type], SPRITE_NONE
    inc     qword [keys_held]
.next:
    sub     edi, Sprite_size
    cmp     edi, sprites
    jae     .sprite
endproc
