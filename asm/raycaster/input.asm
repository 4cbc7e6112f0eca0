; The controls: from this tick's key events to the variables that say what the player wants.
%include "raycaster/input.inc"

HOLD_TICKS          equ 8           ; a key that is down for less was tapped
HELD_TURN           equ 2           ; degrees a tick, plus 1 in every other tick: 150 a second
AIM_STEP            equ 1           ; degrees a tap, and a tick when held
FINE_REPEATS        equ 5           ; after this many auto-repeats, each aims two steps

; Quadwords. All but turn_degrees are 0 or 1, and all last for one tick.
variable key_up, 8
variable key_down, 8
variable key_strafe_left, 8
variable key_strafe_right, 8
variable key_left, 8
variable key_right, 8
variable turn_degrees, 8            ; clockwise
variable key_shoot, 8
variable key_use, 8
variable key_swap, 8
variable key_pistol, 8
variable key_shotgun, 8
variable key_pause, 8
variable key_minimap, 8
variable key_look, 8
variable key_retry, 8
variable key_continue, 8
variable key_escape, 8
variable any_key, 8
variable quit_flag, 8

; A key, and the variable that is set for the tick in which that key is pressed.
struc Command
    .key:       resb 1
    .flag:      resd 1
endstruc

%macro command 2.nolist
    db      %1
    dd      %2
%endmacro

table play_commands
    command KEY_SPACE, key_shoot
    command 'f', key_swap
    command KEY_TAB, key_swap
    command '1', key_pistol
    command '2', key_shotgun
.others:                                    ; the keys above this label call carry_movement
    command KEY_MOUSE_LEFT, key_shoot
    command KEY_MOUSE_MIDDLE, key_swap
    command KEY_WHEEL_UP, key_pistol
    command KEY_WHEEL_DOWN, key_shotgun
    command KEY_MOUSE_RIGHT, key_use
    command 'e', key_use
    command 'p', key_pause
    command 'm', key_minimap
    command 'v', key_look
    command 'r', key_retry
    command KEY_ENTER, key_continue
    command KEY_ESCAPE, key_escape
    command 'q', quit_flag
endtable

; An "axis" is a group of keys that oppose one another, of which the one pressed last wins. Each
; axis has four keys, alternately for its negative and its positive direction; 0 is no key.
AXIS_KEYS           equ 4
AXIS_WALK           equ 0 * AXIS_KEYS
AXIS_STRAFE         equ 1 * AXIS_KEYS
AXIS_TURN           equ 2 * AXIS_KEYS
AXIS_AIM            equ 3 * AXIS_KEYS
ALL_AXIS_KEYS       equ 4 * AXIS_KEYS

table axis_keys, ALL_AXIS_KEYS
    db      's', 'w', KEY_DOWN, KEY_UP
    db      'z', 'c', ',', '.'
    db      'a', 'd', 0, 0
    db      KEY_LEFT, KEY_RIGHT, 0, 0
endtable

variable mouse_turn_left_over, 4    ; less than a degree, in the platform's units
variable press_count, 8             ; presses of axis keys so far, which puts them in order
variable presses_before_tick, 8
variable pressed_as, ALL_AXIS_KEYS * 8      ; the press_count of each one's latest press

; Read the keyboard and the mouse, and set every variable above.
proc process_input, rbx
    call    platform_read_keys
    xor     eax, eax
    mov     [any_key], rax
    mov     esi, play_commands
.clear:
    mov     edi, [rsi + Command.flag]
    mov     [rdi], rax
    add     esi, Command_size
    cmp     esi, play_commands + play_commands.bytes
    jb      .clear
    mov     rax, [press_count]
    mov     [presses_before_tick], rax

    xor     ebx, ebx
    jmp     .more
.event:
    mov     edi, [key_events + rbx * KeyEvent_size]
    call    take_event
    inc     ebx
.more:
    cmp     ebx, [key_event_count]
    jb      .event

    mov     edi, AXIS_WALK
    call    read_axis
    mov     edi, key_down
    mov     esi, key_up
    call    set_either
    mov     edi, AXIS_STRAFE
    call    read_axis
    mov     edi, key_strafe_left
    mov     esi, key_strafe_right
    call    set_either
    call    read_turn
    mov     rbx, rax
    call    read_aim
    add     rbx, rax
    call    read_mouse_turn
    add     rax, rbx
    mov     [turn_degrees], rax
    mov     edi, key_left
    mov     esi, key_right
    call    set_either

    mov     edi, KEY_SPACE
    call    key_down_ticks
    mov     ebx, eax
    mov     edi, KEY_MOUSE_LEFT
    call    key_down_ticks
    or      eax, ebx
    jz      .done
    mov     byte [key_shoot], 1
.done:
endproc

; Take the whole degrees of the mouse's turn. The fraction is kept for the next tick.
; out:  rax = degrees
leaf read_mouse_turn
    mov     eax, [mouse_turn_left_over]
    add     eax, [pointer_turn_right]
    cdq
    mov     ecx, POINTER_DEGREE
    idiv    ecx
    mov     [mouse_turn_left_over], edx
    cdqe
endproc

; Set one of two flags by a number's sign, and clear the other.
; in:   rax = signed number, rdi = flag for below zero, rsi = flag for above
leaf set_either
    test    rax, rax
    setl    [rdi]
    setg    [rsi]
endproc

; Act on a key event. Only presses matter here: the platform knows what is held.
; in:   edi = KeyEvent
proc take_event, rbx
    alias   key, rbx
    movzx   key.d, dil
    shr     edi, KeyEvent.action * 8
    cmp     dil, KEY_PRESSED
    jne     .done
    test    edi, MOD_CTRL << 8
    jz      .plain
    ; Ctrl-C gets here only when the editor is trying a level out.
    cmp     key.b, 'c'
    jne     .done
    mov     key.b, 'q'
.plain:
    mov     byte [any_key], 1
    mov     esi, play_commands
.command:
    cmp     key.b, [rsi + Command.key]
    je      .set_flag
    add     esi, Command_size
    cmp     esi, play_commands + play_commands.bytes
    jb      .command

    xor     edi, edi
.axis_key:
    cmp     key.b, [axis_keys + rdi]
    je      .press
    inc     edi
    cmp     edi, ALL_AXIS_KEYS
    jb      .axis_key
    return
.press:
    inc     qword [press_count]
    mov     rax, [press_count]
    mov     [pressed_as + rdi * 8], rax
    cmp     edi, AXIS_TURN
    jae     .carry
    return

.set_flag:
    mov     edi, [rsi + Command.flag]
    mov     byte [rdi], 1
    cmp     esi, play_commands.others
    jae     .done
.carry:
    call    carry_movement
.done:
endproc

; Keep the walking keys held a while longer. A terminal stops repeating them when a turn, a shot or
; a change of weapon is typed, although the player still holds them.
proc carry_movement, rbx
    mov     ebx, AXIS_TURN - 1
.key:
    movzx   edi, byte [axis_keys + rbx]
    call    key_carry
    dec     ebx
    jns     .key
endproc

; Find which of an axis's held keys was pressed last, and stop treating the others as held.
; in:   edi = AXIS_*
; out:  rax = -1 or 1 for its direction, or 0 if none is held. If one is, edi = that key, and edx =
;       1 if it was pressed in this tick.
proc read_axis, rbx, rbp, r12
    alias   place, rbx
    alias   winner, rbp
    alias   latest, r12
    mov     place.d, edi
    xor     latest.d, latest.d
.key:
    cmp     latest, [pressed_as + place * 8]
    jae     .next
    movzx   edi, byte [axis_keys + place]
    call    key_is_held
    test    eax, eax
    jz      .next
    mov     latest, [pressed_as + place * 8]
    mov     winner.d, place.d
.next:
    inc     place.d
    test    place.d, AXIS_KEYS - 1
    jnz     .key

    xor     eax, eax
    test    latest, latest
    jz      .done
    mov     place.d, AXIS_KEYS - 1
.loser:
    mov     eax, winner.d
    xor     eax, place.d
    movzx   edi, byte [axis_keys + rax]
    call    key_let_go
    dec     place.d
    jnz     .loser

    movzx   edi, byte [axis_keys + winner]
    xor     edx, edx
    cmp     latest, [presses_before_tick]
    seta    dl
    and     winner.d, 1
    lea     rax, [winner * 2 - 1]
.done:
endproc

; Work out the turn from A and D. A press turns ROT_SPEED at once, and a held key turns smoothly.
; out:  rax = degrees in this tick
proc read_turn, rbx
    mov     edi, AXIS_TURN
    call    read_axis
    mov     rbx, rax
    test    rax, rax
    jz      .done
    mov     eax, ROT_SPEED
    test    edx, edx
    jnz     .turn
    call    key_down_ticks
    mov     ecx, eax
    and     eax, 1
    add     eax, HELD_TURN
    cmp     ecx, HOLD_TICKS
    jae     .turn
    xor     eax, eax
.turn:
    imul    rax, rbx
.done:
endproc

; Work out the turn from Left and Right. A tap turns one degree; holding or repeating is faster.
; out:  rax = degrees in this tick
proc read_aim, rbx
    mov     edi, AXIS_AIM
    call    read_axis
    imul    rbx, rax, AIM_STEP
    test    rax, rax
    jz      .done
    test    edx, edx
    jz      .held
    call    key_streak
    cmp     eax, FINE_REPEATS
    mov     rax, rbx
    jb      .done
    add     rax, rax
    return

.held:
    call    key_down_ticks
    cmp     eax, HOLD_TICKS
    mov     eax, 0
    cmovae  rax, rbx
.done:
endproc
