; The list of this tick's key and mouse events, and which keys are held.
;
; Some keyboards report when a key is released, and then "held" is exact. Most terminals only send a
; character for each press and each auto-repeat. There a key counts as held for a few ticks after
; each of those.
%include "platform/shared.inc"

KEY_COUNT           equ 256
TAP_TICKS           equ 5           ; how long a key counts as held after a single press
REPEAT_TICKS        equ 9           ; and after a repeat; also the longest gap between repeats
CARRY_TICKS         equ 40          ; for key_carry: longer than the delay before a first repeat
UNTIL_RELEASED      equ -1

; The state of one key.
struc Key
    .pressed_at:    resd 1          ; key_clock at its last press
    .held_until:    resd 1          ; the first tick in which it is up, or UNTIL_RELEASED
    .streak:        resd 1          ; auto-repeats since its first press
    .padding:       resd 1
endstruc

variable key_events, MAX_KEY_EVENTS * KeyEvent_size
variable key_event_count, 4
variable platform_keep_interrupt, 4
variable key_clock, 4               ; ticks so far
variable key_states, KEY_COUNT * Key_size

variable pointer_mode, 4
variable pointer_place, Place_size  ; where it is now
variable pointer_places, MAX_KEY_EVENTS * Place_size
variable pointer_turn_right, 4
variable pointer_turn_up, 4

; Begin a tick, with no events.
leaf keys_begin_tick
    inc     dword [key_clock]
    xor     eax, eax
    mov     [key_event_count], eax
    mov     [pointer_turn_right], eax
    mov     [pointer_turn_up], eax
endproc

; Find a key's state.
; in:   dil = key
; out:  rsi = Key *, edx = key_clock
leaf find_key
    changes_only rdx, rsi
    movzx   esi, dil
    imul    esi, Key_size
    add     esi, key_states
    mov     edx, [key_clock]
endproc

; Add an event to this tick's list, without changing which keys are held.
; in:   edi = KeyEvent
leaf key_queue
    changes_only rax, rcx
    mov     eax, [key_event_count]
    cmp     eax, MAX_KEY_EVENTS
    jae     .full
    mov     [key_events + rax * KeyEvent_size], edi
    mov     ecx, [pointer_place]
    mov     [pointer_places + rax * Place_size], ecx
    inc     dword [key_event_count]
.full:
endproc

; Record that the pointer has moved to another cell. Movements never fill more than half of the list
; of events, so that a flood of them cannot crowd out a key.
; in:   edi = its new Place
leaf pointer_moved
    cmp     edi, [pointer_place]
    je      .done
    mov     [pointer_place], edi
    mov     edi, KEY_POINTER | KEY_MOVED << 8 * KeyEvent.action
    cmp     dword [key_event_count], MAX_KEY_EVENTS / 2
    jb      key_queue
.done:
endproc

; Handle an event from a keyboard that reports releases.
; in:   edi = KeyEvent
proc key_report
    call    key_queue
    call    find_key
    mov     eax, edi
    shr     eax, KeyEvent.action * 8
    cmp     al, KEY_RELEASED
    je      .released
    cmp     dword [rsi + Key.held_until], UNTIL_RELEASED
    je      .done
    mov     [rsi + Key.pressed_at], edx
    mov     dword [rsi + Key.held_until], UNTIL_RELEASED
    mov     dword [rsi + Key.streak], 0
    return

.released:
    mov     eax, [rsi + Key.pressed_at]     ; it counts as held in the tick of its press
    inc     eax
    mov     [rsi + Key.held_until], eax
.done:
endproc

; Handle a press from a keyboard that reports no releases. One that comes soon after the last is an
; auto-repeat.
; in:   edi = KeyEvent
proc key_typed
    call    key_queue
    call    find_key
    mov     eax, edx
    xchg    eax, [rsi + Key.pressed_at]
    test    eax, eax
    jz      .tap
    add     eax, REPEAT_TICKS
    cmp     eax, edx
    jb      .tap
    inc     dword [rsi + Key.streak]
    add     edx, REPEAT_TICKS
    jmp     .hold

.tap:
    mov     dword [rsi + Key.streak], 0
    add     edx, TAP_TICKS
    cmp     edx, [rsi + Key.held_until]     ; do not shorten what key_carry has granted
    jl      .done
.hold:
    mov     [rsi + Key.held_until], edx
.done:
endproc

; Treat one key as released, even if it is known to be down.
; in:   edi = key
proc key_release
    call    find_key
    mov     dword [rsi + Key.held_until], 0
endproc

; Treat every key as released. It is used when releases may have been lost.
leaf keys_release_all
    mov     edi, key_states
    mov     ecx, KEY_COUNT * Key_size / 8
    xor     eax, eax
    rep stosq
endproc

; Ask whether a key is down, by report or by inference.
; in:   edi = key
; out:  eax = 1 if it is down in this tick, else 0; rsi = Key *, edx = key_clock
proc key_is_held
    changes_only rax, rdx, rsi
    call    find_key
    xor     eax, eax
    cmp     edx, [rsi + Key.held_until]
    setb    al
endproc

; Ask how long a key has really been down.
; in:   edi = key
; out:  eax = ticks since it went down, if it is known to be down still, else 0
proc key_down_ticks
    call    find_key
    xor     eax, eax
    sub     edx, [rsi + Key.pressed_at]
    cmp     dword [rsi + Key.held_until], UNTIL_RELEASED
    cmove   eax, edx
endproc

; Ask how long a key has been repeating, where releases are not reported.
; in:   edi = key
; out:  eax = presses that have followed its first at the pace of auto-repeat
proc key_streak
    call    find_key
    mov     eax, [rsi + Key.streak]
endproc

; A terminal repeats only the last key pressed. If this key was repeating when another was pressed,
; treat it as held for CARRY_TICKS more.
; in:   edi = key
proc key_carry
    call    key_is_held
    test    eax, eax
    jz      .done
    cmp     dword [rsi + Key.streak], 0
    je      .done
    add     edx, CARRY_TICKS
    mov     [rsi + Key.held_until], edx
.done:
endproc

; Stop inferring that a key is held. One that is known to be down stays down.
; in:   edi = key
proc key_let_go
    call    find_key
    cmp     dword [rsi + Key.held_until], UNTIL_RELEASED
    je      .done
    mov     dword [rsi + Key.held_until], 0
.done:
endproc
