; The raycaster's loop, and the way from one scene to the next. A tick flows one way:
; keys, rules, picture, screen. When the screen is behind, the last two are left out.
%include "macros.inc"
%include "platform.inc"
%include "raycaster/world.inc"

extern platform_start, platform_exit, platform_sleep, platform_resize, platform_ready
extern platform_present, platform_read_keys, platform_switch_look, platform_cramped
extern keys_release_all, text_clear
extern process_input, any_key, quit_flag, key_use, key_pause, key_minimap, key_look
extern key_retry, key_continue, key_escape
extern game_arguments, init_game, update_game, toggle_door, next_level
extern game_over_flag, victory_flag, editing_flag, editor_tick, editor_draw
extern render_init, render_start_screen, render_frame

SCENE_START         equ 0
SCENE_PLAY          equ 1
SCENE_EDITOR        equ 2

variable scene, 4
variable picture_is_new, 4          ; the next frame cannot build on the last
variable paused_flag, 8
variable minimap_hidden, 8

string game_name, "baremetal"

table game_usage
    db      "usage: baremetal [OPTION]... [FILE | --edit FILE]", 10
    db      10
    db      "  FILE                       play this level", 10
    db      "  --edit FILE                edit it, or make a new one", 10
    db      "  --look blocks|pixels       shade blocks, or half blocks (V switches)", 10
    db      "  --colors true|256|16|none  by default, as the environment says", 10
    db      "  --help, --version", 10, 0
endtable

table scene_ticks
    dd      tick_start_screen, tick_play, tick_editor
endtable

; Run the game.
; in:   rdi = count, rsi = array of arguments
proc game_main, rbx
    alias   ticks_due, rbx
    call    game_arguments
    mov     edi, LOOKS_EITHER
    call    platform_start
    mov     edi, SCENE_EDITOR
    cmp     qword [editing_flag], 0
    jne     .begin
    call    init_game
    mov     edi, SCENE_START
.begin:
    call    enter_scene

    mov     ticks_due.d, 1
.tick:
    mov     eax, [scene]
    mov     eax, [scene_ticks + rax * 4]
    call    rax
    dec     ticks_due.d
    jnz     .tick
    call    show_frame
    call    platform_sleep
    mov     ticks_due.d, eax
    jmp     .tick
endproc noreturn

; Go to a scene, or begin the same one anew.
; in:   edi = SCENE_*
proc enter_scene
    mov     [scene], edi
    mov     dword [picture_is_new], 1
    mov     qword [paused_flag], 0
    call    text_clear
    call    keys_release_all                ; the key that led here does nothing more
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
    return  platform_present

.game:
    test    edi, edi
    jz      .draw
    call    render_init
.draw:
    cmp     dword [scene], SCENE_START
    jne     .play
    call    render_start_screen
    return  platform_present
.play:
    call    render_frame
    call    platform_present
.done:
endproc

; Exit at the player's wish.
leaf end_game
    xor     edi, edi
    return  platform_exit
endproc noreturn

; Wait for a key.
proc tick_start_screen
    call    process_input
    cmp     qword [quit_flag], 0
    jne     .quit
    cmp     qword [any_key], 0
    je      .done
    mov     edi, SCENE_PLAY
    return  enter_scene
.quit:
    return  end_game
.done:
endproc

; Let the editor have the keys, until it asks to play or to quit.
proc tick_editor
    call    platform_read_keys
    call    editor_tick
    cmp     eax, EDITOR_QUIT
    je      .quit
    cmp     eax, EDITOR_PLAY
    jne     .done
    return  play_afresh
.quit:
    return  end_game
.done:
endproc

; Play the present level from its beginning.
proc play_afresh
    call    init_game
    mov     edi, SCENE_PLAY
    call    enter_scene
endproc

; Play one tick, or leave for another scene.
proc tick_play
    call    process_input
    mov     rax, [key_escape]
    and     rax, [editing_flag]
    or      rax, [quit_flag]
    jnz     .leave
    mov     rax, [key_retry]
    and     rax, [game_over_flag]
    jnz     .retry
    mov     rax, [key_continue]
    and     rax, [victory_flag]
    jz      .go_on
    cmp     qword [editing_flag], 0
    jne     .leave
    call    next_level
    mov     edi, SCENE_PLAY
    return  enter_scene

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
    return  play_afresh
.leave:
    mov     edi, SCENE_EDITOR
    cmp     qword [editing_flag], 0
    je      .quit
    return  enter_scene
.quit:
    return  end_game
endproc noreturn

; Act on the keys that change what is shown, and not the world.
leaf apply_switches
    mov     rax, [key_minimap]
    xor     [minimap_hidden], rax
    mov     rax, [game_over_flag]
    or      rax, [victory_flag]
    jnz     .look
    mov     rax, [key_pause]
    xor     [paused_flag], rax
.look:
    cmp     qword [key_look], 0
    jne     platform_switch_look
endproc
