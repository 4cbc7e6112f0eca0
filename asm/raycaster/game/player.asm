; The player's turning and walking, and being hurt.
%include "raycaster/game/rules.inc"

STANDING            equ -1
HURT_MARK_TICKS     equ 48

; For each combination of the walking keys: the degrees from where the player faces to the step.
table step_bearings
    ;       left    neither     right
    dw      225,    180,        135         ; back
    dw      270,    STANDING,   90
    dw      315,    0,          45          ; forward
endtable

; Add turn_degrees to player_angle, modulo 360.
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

; Take health from the player: half of the damage on easy, and one and a half times on hard.
; in:   edi, esi = the x and y of where it comes from; edx = damage
leaf hurt_player
    movsxd  rdi, edi                        ; it may lie off the map
    movsxd  rsi, esi
    mov     [hurt_x], rdi
    mov     [hurt_y], rsi
    mov     byte [hurt_timer], HURT_FLASH_TICKS
    mov     byte [hurt_mark_timer], HURT_MARK_TICKS
    mov     eax, [difficulty]
    add     eax, 2
    imul    eax, edx
    shr     eax, 1
    sub     [player_health], rax
    jg      .done
    and     qword [player_health], 0
    mov     byte [game_over_flag], 1
.done:
endproc
