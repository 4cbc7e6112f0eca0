; One tick of the rules: from the keys and the mouse to what they do.
%include "voxel/voxel.inc"

; A key that builds acts once when it is pressed, and then at a gentle pace while it is held.
FIRST_REPEAT_TICKS  equ 30
REPEAT_TICKS        equ 15
; Presses this close together are a terminal's auto-repeat.
AUTO_REPEAT_TICKS   equ 5

variable game_clock, 4                      ; ticks so far
variable last_build_press, 4                ; game_clock at the last press of a key that builds
variable last_build, 4                      ; and at the last such press that was not ignored

; The keys that act while they are held, in the order of MOVE_FORWARD to MOVE_DOWN.
table control_keys, CONTROLS
    db      'w', 's', 'd', 'a', KEY_RIGHT, KEY_LEFT, KEY_UP, KEY_DOWN, KEY_SPACE, 'c'
endtable

table building_keys
    db      'q', 'e', KEY_MOUSE_RIGHT, KEY_MOUSE_LEFT
endtable

; Run the rules for one tick.
proc game_tick, rbx, rbp
    alias   index, rbx
    alias   held, rbp
    inc     dword [game_clock]
    xor     index.d, index.d
.event:
    cmp     index.d, [key_event_count]
    jae     .move
    mov     edi, [key_events + index * KeyEvent_size]
    call    take_event
    inc     index.d
    jmp     .event

.move:
    cmp     byte [game + Game.mode], MODE_PLAY
    jne     .done
    cmp     dword [platform_cramped], 0
    jne     .done
    call    notice_age
    mov     edi, [pointer_turn_right]
    mov     esi, [pointer_turn_up]
    call    player_turn
    call    repeat_held_keys
    xor     held.d, held.d
    mov     index.d, CONTROLS - 1
.control:
    movzx   edi, byte [control_keys + index]
    call    key_is_held
    lea     held.d, [rax + held * 2]
    dec     index.d
    jns     .control
    mov     edi, held.d
    call    player_tick
.done:
endproc

; Act on a press. While the screen is too small to show anything, only Ctrl-C counts.
; in:   edi = KeyEvent
proc take_event, rbx
    alias   key, rbx
    movzx   key.d, dil
    shr     edi, 8 * KeyEvent.action
    cmp     dil, KEY_PRESSED
    jne     .done
    test    edi, MOD_CTRL << 8 * (KeyEvent.modifiers - KeyEvent.action)
    jnz     .with_ctrl
    cmp     dword [platform_cramped], 0
    jne     .done
    mov     edi, key.d
    call    infer_walk
    mov     edi, key.d
    call    repeats_too_soon
    test    eax, eax
    jnz     .done
    mov     edi, key.d
    tail_call game_key

.with_ctrl:
    cmp     key.d, 'c'
    je      .quit
    cmp     key.d, 's'
    jne     .done
    cmp     dword [platform_cramped], 0
    jne     .done
    tail_call ask_to_save
.quit:
    tail_call ask_to_quit
.done:
endproc

; A terminal that reports no releases repeats a held key some thirty times a second. For a key
; that builds, let only a few of those through.
; in:   edi = a key that was pressed
; out:  eax = 1 if this press is to be ignored, else 0
proc repeats_too_soon
    mov     eax, edi
    mov     esi, edi
    mov     edi, building_keys
    mov     ecx, building_keys.bytes
    repne scasb
    jne     .other_key
    mov     edi, esi
    call    key_streak
    mov     edx, [game_clock]
    mov     ecx, edx
    xchg    ecx, [last_build_press]
    test    eax, eax
    jz      .build
    add     ecx, AUTO_REPEAT_TICKS
    cmp     ecx, edx
    jb      .build
    mov     ecx, edx
    sub     ecx, [last_build]
    cmp     ecx, REPEAT_TICKS
    jae     .build
    mov     eax, 1
    return
.build:
    mov     [last_build], edx
.other_key:
    xor     eax, eax
endproc

; Where releases are reported: repeat each building key that has been down long enough.
proc repeat_held_keys, rbx
    alias   place, rbx
    mov     place.d, building_keys.bytes - 1
.key:
    movzx   edi, byte [building_keys + place]
    call    key_down_ticks
    sub     eax, FIRST_REPEAT_TICKS
    jb      .next
    xor     edx, edx
    mov     ecx, REPEAT_TICKS
    div     ecx
    test    edx, edx
    jnz     .next
    movzx   edi, byte [building_keys + place]
    call    play_key
.next:
    dec     place.d
    jns     .key
endproc

; Most terminals repeat only the last key pressed, so a jump or a turn would end a walk. After one
; of those, keep the walking keys held a while longer. The opposite key ends a walk at once.
; in:   edi = a key that was pressed
proc infer_walk, rbx, rbp
    alias   control, rbx
    alias   pressed, rbp
    cmp     edi, KEY_MOUSE_LEFT             ; the mouse does not stop a key's auto-repeat
    jae     .done
    mov     pressed.d, edi
    mov     control.d, MOVE_LEFT
.control:
    movzx   edi, byte [control_keys + control]
    cmp     edi, pressed.d
    je      .next
    cmp     pressed.d, KEY_SPACE
    je      .carry
    cmp     pressed.d, KEY_UP
    jae     .carry
    mov     eax, control.d
    xor     eax, 1
    cmp     pressed.b, [control_keys + rax]
    jne     .next
    call    key_let_go
    jmp     .next
.carry:
    call    key_carry
.next:
    dec     control.d
    jns     .control
.done:
endproc
