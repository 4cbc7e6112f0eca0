; The raycaster's main loop, and the changes between its scenes: the start screen, play and the
; editor. Each tick reads the keys, runs the rules, draws the picture and sends it. While the screen
; cannot keep up, the last two steps are left out.
%include "raycaster/input.inc"
%include "raycaster/levels/level.inc"
%include "raycaster/render/entries.inc"

SCENE_START         equ 0
SCENE_PLAY          equ 1
SCENE_EDITOR        equ 2

variable scene, 4
variable picture_is_new, 4          ; 1 if the next frame must be drawn from nothing
variable paused_flag, 8
variable minimap_hidden, 8
variable editing_flag, 8
variable pointer_mode_set, 4          ; POINTER_*, as last set

string game_name, "baremetal"

table game_usage
    db      "usage: baremetal [OPTION]... [FILE... | --edit FILE]", 10
    db      10
    db      "  FILE...                    play these levels in turn", 10
    db      "  --edit FILE                edit a level, or make a new one", 10
    db      "  --look pixels|blocks       half blocks, or shade blocks (V switches)", 10
    db      "  --colors true|256|16|none  by default, as the environment says", 10
    db      "  --no-mouse                 leave the mouse to the terminal", 10
    db      "  --help, --version", 10, 0
endtable

; For each SCENE_*, the routine that runs one tick of it.
table scene_ticks
    dd      tick_start_screen, tick_play, tick_editor
endtable

; Run the game.
; in:   rdi = count, rsi = array of arguments
proc game_main, rbx
    alias   ticks_due, rbx
    call    game_arguments
    cmp     qword [editing_flag], 0
    je      .start
    call    open_editor                     ; before platform_start, since it may refuse the file
.start:
    mov     edi, LOOKS_PIXELS_FIRST
    call    platform_start
    call    leave_play

    mov     ticks_due.d, 1
.tick:
    mov     eax, [scene]
    mov     eax, [scene_ticks + rax * 4]
    call    rax
    dec     ticks_due.d
    jnz     .tick
    call    choose_pointer_mode
    call    show_frame
    call    platform_sleep
    mov     ticks_due.d, eax
    jmp     .tick
endproc never_returns

; Go to a scene, or begin the same one anew.
; in:   edi = SCENE_*
proc enter_scene
    mov     [scene], edi
    mov     dword [picture_is_new], 1
    mov     qword [paused_flag], 0
    call    text_clear
    call    keys_release_all                ; so that the key that led here is not held
endproc

; The mouse turns the view during play. At other times it points at cells.
leaf choose_pointer_mode
    mov     edi, POINTER_CURSOR
    cmp     dword [scene], SCENE_PLAY
    jne     .chosen
    cmp     qword [paused_flag], 0
    jne     .chosen
    mov     edi, POINTER_LOOK
.chosen:
    cmp     edi, [pointer_mode_set]
    je      .done
    mov     [pointer_mode_set], edi
    tail_call pointer_set_mode
.done:
endproc

; Draw the scene and send it, unless the screen is behind.
proc show_frame
    call    platform_resize
    or      [picture_is_new], eax
    call    platform_ready
    test    eax, eax
    jz      .done
    xor     edi, edi
    xchg    edi, [picture_is_new]
    cmp     dword [scene], SCENE_EDITOR
    jne     .game
    call    editor_draw
    tail_call platform_present

.game:
    test    edi, edi
    jz      .draw
    call    render_init
.draw:
    cmp     dword [scene], SCENE_START
    jne     .play
    call    render_start_screen
    tail_call platform_present
.play:
    call    render_frame
    call    platform_present
.done:
endproc

; Exit with status 0.
leaf end_game
    xor     edi, edi
    tail_call platform_exit
endproc after_jump

; Hand the current level to the editor: its file, or a copy if it is a built-in one.
leaf open_editor
    mov     rax, [level_number]
    mov     rax, [file_paths + rax * 8]
    mov     [level_path], rax
    mov     byte [editing_flag], 1
    mov     byte [own_level_flag], 1
    tail_call editor_open
endproc after_jump

; Go to the editor if a level is being made, and otherwise to the start screen.
proc leave_play
    mov     edi, SCENE_EDITOR
    cmp     qword [editing_flag], 0
    jne     .enter
    call    init_game                       ; the screen names its level
    mov     edi, SCENE_START
.enter:
    tail_call enter_scene
endproc after_jump

; One tick of the start screen: pass the keys to the menu, and act on its answer.
proc tick_start_screen
    call    process_input
    cmp     qword [quit_flag], 0
    jne     .quit
    call    menu_tick
    cmp     eax, MENU_START
    je      .start
    ja      .edit
    or      [picture_is_new], eax           ; 1 for MENU_CHANGED, 0 for MENU_IDLE
    return
.start:
    mov     edi, SCENE_PLAY
    tail_call enter_scene
.edit:
    call    open_editor
    tail_call leave_play
.quit:
    tail_call end_game
endproc after_jump

; One tick of the editor: pass it the keys, and play or quit if it asks to.
proc tick_editor
    call    platform_read_keys
    call    editor_tick
    cmp     eax, EDITOR_QUIT
    je      .quit
    cmp     eax, EDITOR_PLAY
    jne     .done
    tail_call play_afresh
.quit:
    tail_call end_game
.done:
endproc

; Play the current level from its beginning.
proc play_afresh
    call    init_game
    mov     edi, SCENE_PLAY
    call    enter_scene
endproc

; One tick of play, or a change to another scene. During play, the first press of R or Esc only
; pauses the game, so that a slip of the finger loses nothing.
proc tick_play
    alias   stopped, rcx
    call    process_input
    mov     stopped, [paused_flag]
    or      stopped, [game_over_flag]
    or      stopped, [victory_flag]
    mov     rax, [key_retry]
    and     rax, stopped
    jnz     .retry
    or      stopped, [editing_flag]
    test    stopped, [key_escape]
    jnz     .leave
    cmp     qword [quit_flag], 0
    jne     .quit
    mov     rax, [key_continue]
    and     rax, [victory_flag]
    jz      .go_on
    cmp     qword [editing_flag], 0
    jne     .leave
    call    next_level
    mov     edi, SCENE_PLAY
    tail_call enter_scene

.go_on:
    call    apply_switches
    mov     eax, [platform_cramped]
    or      rax, [paused_flag]
    jnz     .done
    cmp     qword [key_use], 0
    je      .update
    call    toggle_door
.update:
    call    update_game
.done:
    return

.retry:
    tail_call play_afresh
.quit:
    cmp     qword [editing_flag], 0
    jne     .leave
    tail_call end_game
.leave:
    tail_call leave_play
endproc after_jump

; Act on the keys that toggle the minimap, the pause and the look.
leaf apply_switches
    mov     rax, [key_minimap]
    xor     [minimap_hidden], rax
    mov     rax, [game_over_flag]
    or      rax, [victory_flag]
    jnz     .look
    mov     rax, [key_pause]
    or      rax, [key_retry]
    or      rax, [key_escape]
    xor     [paused_flag], rax
.look:
    cmp     qword [key_look], 0
    jne     platform_switch_look
endproc
