; The start screen's keys: arrows or a digit choose, E edits, and any other key starts.
%include "raycaster/input.inc"
%include "raycaster/levels/level.inc"

; Act on this tick's keys, once process_input has read them.
; out:  eax = MENU_*
proc menu_tick, rbx, rbp
    alias   index, rbx
    alias   outcome, rbp
    xor     index.d, index.d
    xor     outcome.d, outcome.d
    cmp     [any_key], outcome
    je      .done
.event:
    cmp     outcome.d, MENU_START
    jae     .done
    cmp     index.d, [key_event_count]
    jae     .done
    mov     eax, [key_events + index * KeyEvent_size]
    inc     index.d
    cmp     ah, KEY_PRESSED
    jne     .event
    test    eax, MOD_CTRL << KeyEvent.modifiers * 8
    jnz     .event
    movzx   edi, al
    call    menu_key
    mov     outcome.d, eax
    jmp     .event
.done:
    mov     eax, outcome.d
endproc

; Act on one key.
; in:   edi = key
; out:  eax = MENU_*
proc menu_key
    alias   chosen, rcx
    mov     chosen.d, [level_number]
    inc     chosen.d
    cmp     dil, KEY_DOWN
    je      .level
    cmp     dil, KEY_WHEEL_DOWN
    je      .level
    sub     chosen.d, 2
    cmp     dil, KEY_UP
    je      .level
    cmp     dil, KEY_WHEEL_UP
    je      .level
    lea     chosen.d, [rdi - '1']
    cmp     chosen.d, '9' - '1'
    jbe     .level

    mov     chosen, [difficulty]
    inc     chosen
    cmp     dil, KEY_RIGHT
    je      .difficulty
    sub     chosen, 2
    cmp     dil, KEY_LEFT
    je      .difficulty
    mov     eax, MENU_START
    cmp     dil, 'e'
    jne     .done
    cmp     byte [editor_exists], 0
    je      .done
    mov     eax, MENU_EDIT
.done:
    return

.level:
    cmp     chosen.d, [level_count]
    jae     .changed
    mov     [level_number], chosen.d
    call    init_game
    jmp     .changed
.difficulty:
    lea     eax, [chosen - DIFFICULTY_EASY]
    cmp     eax, DIFFICULTY_HARD - DIFFICULTY_EASY
    ja      .changed
    mov     [difficulty], chosen
.changed:
    mov     eax, MENU_CHANGED
endproc
