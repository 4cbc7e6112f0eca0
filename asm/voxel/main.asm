; VOXEL's main loop: keys, rules, picture, screen. It runs on either platform.
%include "voxel/voxel.inc"

variable game_shown, Game_size              ; as of the frame on the screen
variable screen_stale, 1

string game_name, "voxel"

table game_usage
    db      "usage: voxel [OPTION]...", 10
    db      10
    db      "A block world. Its first screen lists the keys, and Ctrl-C quits.", 10
    db      10
    db      "  --colors true|256|16|none  by default, as the environment says", 10
    db      "  --help, --version", 10, 0
endtable

; in:   rdi = count of arguments, of which there should be none
proc game_main, rbx
    alias   ticks, rbx
    test    rdi, rdi
    jz      .start
    call    platform_usage
.start:
    call    voxel_init
    mov     edi, LOOKS_PIXELS_ONLY
    call    platform_start
    call    platform_resize
.resized:
    call    render_resize
    mov     byte [screen_stale], 1
.draw:
    call    show_changes
    call    platform_sleep
    mov     ticks.d, eax
.tick:
    call    platform_read_keys
    cmp     dword [platform_cramped], 0
    jne     .ticked
    call    game_tick
.ticked:
    dec     ticks.d
    jnz     .tick
    call    platform_resize
    test    eax, eax
    jz      .draw
    jmp     .resized
endproc after_jump

; Work out the tables, and set the scene of the splash.
proc voxel_init
    call    init_trig
    call    tracer_init
    call    render_init
    call    game_init
endproc

; Draw a frame, unless it would be the same as the last or the screen is behind.
proc show_changes
    mov     esi, game
    mov     edi, game_shown
    mov     ecx, Game_size
    repe cmpsb
    setne   al
    or      [screen_stale], al
    jz      .done
    call    platform_ready
    test    eax, eax
    jz      .done

    mov     esi, game
    mov     edi, game_shown
    mov     ecx, Game_size
    rep movsb
    mov     byte [screen_stale], 0
    call    render_frame
    call    platform_present
.done:
endproc
