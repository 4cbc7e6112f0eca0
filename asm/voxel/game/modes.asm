; What each key does, on the splash, in play, and while a question is asked.
%include "voxel/voxel.inc"

variable game, Game_size

; In the order of their bits.
table control_keys, CONTROLS
    db      'w', 's', 'd', 'a', KEY_RIGHT, KEY_LEFT, KEY_UP, KEY_DOWN, KEY_SPACE, 'c'
endtable

; Begin at the splash.
leaf game_init
    mov     byte [game + Game.mode], MODE_SPLASH
    mov     byte [game + Game.block], BLOCK_DIRT
    tail_call splash_build
endproc after_jump

; Run the rules for one tick.
proc game_tick, rbx, rbp
    alias   index, rbx
    alias   held, rbp
    xor     index.d, index.d
.event:
    cmp     index.d, [key_event_count]
    jae     .move
    cmp     byte [key_events + index * KeyEvent_size + KeyEvent.action], KEY_PRESSED
    jne     .next
    movzx   edi, byte [key_events + index * KeyEvent_size + KeyEvent.key]
    call    infer_walk
    movzx   edi, byte [key_events + index * KeyEvent_size + KeyEvent.key]
    call    game_key
.next:
    inc     index.d
    jmp     .event

.move:
    cmp     byte [game + Game.mode], MODE_PLAY
    jne     .done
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

; A classic terminal repeats only the last key pressed. So take a jump or a turn to leave
; a walk going, and the opposite key to end it.
; in:   edi = a key that was pressed
proc infer_walk, rbx, rbp
    alias   control, rbx
    alias   pressed, rbp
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
endproc

; in:   edi = a key that was pressed
leaf game_key
    mov     al, [game + Game.mode]
    cmp     al, MODE_PLAY
    je      play_key
    cmp     al, MODE_SPLASH
    jne     .answer
    cmp     edi, KEY_ENTER
    je      start_flat
    return

.answer:                                    ; any key closes a panel, and only Y agrees
    mov     byte [game + Game.mode], MODE_PLAY
    cmp     edi, 'y'
    jne     .done
    cmp     al, MODE_ASK_RESET
    je      start_flat
    cmp     al, MODE_ASK_LANDSCAPE
    je      start_landscape
.done:
endproc

; in:   edi = a key that was pressed in play
leaf play_key
    cmp     edi, 'q'
    je      place_block
    cmp     edi, 'e'
    je      remove_block
    cmp     edi, 'f'
    je      .fly
    cmp     edi, 'g'
    je      .landscape
    mov     al, MODE_HELP
    cmp     edi, 'h'
    je      .panel
    mov     al, MODE_ASK_RESET
    cmp     edi, KEY_ESCAPE
    je      .panel
    sub     edi, '1'
    cmp     edi, PLACEABLE_BLOCKS
    jae     .done
    inc     edi
    mov     [game + Game.block], dil
.done:
    return

.fly:
    xor     byte [game + Game.flying], 1
    return

.landscape:
    cmp     byte [game + Game.built], 0
    je      start_landscape
    mov     al, MODE_ASK_LANDSCAPE
.panel:
    mov     [game + Game.mode], al
endproc

; Play in the flat world.
proc start_flat
    call    init_world
    mov     edi, FLAT_START
    tail_call start_play
endproc after_jump

; Play in the next landscape.
proc start_landscape
    inc     dword [game + Game.landscapes]
    mov     edi, [game + Game.landscapes]
    call    landscape_generate
    mov     edi, LANDSCAPE_START
    tail_call start_play
endproc after_jump

; in:   edi = the player's z
leaf start_play
    mov     byte [game + Game.mode], MODE_PLAY
    mov     byte [game + Game.built], 0
    tail_call player_spawn
endproc after_jump
