; VOXEL's main loop. Each tick reads the keys and runs the rules; then, if anything has changed, a
; frame is drawn and shown. It is the same on both platforms.
%include "voxel/voxel.inc"

variable game_shown, Game_size              ; as of the frame on the screen
variable screen_stale, 1

string game_name, "voxel"

; Run the game.
; in:   rdi = count of arguments, rsi = their array
proc game_main, rbx
    alias   ticks, rbx
    call    read_arguments
    call    voxel_init
    call    game_init
    mov     edi, LOOKS_PIXELS_ONLY
    call    platform_start
    mov     dword [platform_keep_interrupt], 1
    mov     edi, POINTER_LOOK
    call    pointer_set_mode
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
    call    game_tick
    dec     ticks.d
    jnz     .tick
    call    platform_resize
    test    eax, eax
    jz      .draw
    jmp     .resized
endproc never_returns

; Compute the tables that the tracer and the renderer need.
proc voxel_init
    call    init_trig
    call    tracer_init
    call    render_init
    mov     byte [game + Game.block], BLOCK_DIRT
endproc

; Draw a frame, unless it would be the same as the last or the screen is not ready for one.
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
