; What each key does in each mode: on the splash (the first screen), in play, and while a question
; is on the screen.
%include "voxel/voxel.inc"

SPLASH_SEED         equ 14

variable game, Game_size
variable quit_once_saved, 1

string island_text, "Island "

; For each MODE_*, the routine that handles a key in edi.
table key_takers, MODES * 4
    dd      splash_key, play_key, close_panel, reset_key, landscape_key
    dd      quit_key, restore_key, not_saved_key
endtable

struc Command
    .key:           resb 1
    .routine:       resd 1
endstruc

%macro command 2.nolist
    db      %1
    dd      %2
%endmacro

table play_commands
    command 'q', place_block
    command KEY_MOUSE_RIGHT, place_block
    command 'e', remove_block
    command KEY_MOUSE_LEFT, remove_block
    command KEY_MOUSE_MIDDLE, choose_aimed_block
    command KEY_WHEEL_DOWN, choose_next_block
    command KEY_WHEEL_UP, choose_previous_block
    command 'u', history_undo
    command 'y', history_redo
    command 'f', toggle_flying
    command 'g', ask_for_landscape
    command KEY_ESCAPE, ask_for_reset
    command 'h', show_help
endtable

; Open the world that the arguments name, and begin at the splash.
proc game_init, rbx
    alias   was_rescued, rbx
    mov     rdi, [named_file]
    movzx   esi, byte [seed_is_named]
    call    world_open
    mov     was_rescued.d, edx
    mov     byte [game + Game.splash], SPLASH_KEPT
    mov     [game + Game.built], al
    test    eax, eax
    jnz     .ready

    mov     byte [game + Game.splash], SPLASH_NEW
    mov     edi, SPLASH_SEED
    cmp     byte [seed_is_named], 0
    je      .island
    mov     byte [game + Game.splash], SPLASH_SEEDED
    mov     edi, [named_seed]
.island:
    mov     [game + Game.seed], edi
    call    splash_build
.ready:
    imul    eax, was_rescued.d, MODE_ASK_RESTORE    ; or MODE_SPLASH, which is 0
    mov     [game + Game.mode], al
endproc

; Pass a key to the routine for the current mode. A key that leads back to play has then done its
; work, and is not treated as held. Other keys that are down stay so.
; in:   edi = a key that was pressed
proc game_key, rbx, rbp
    alias   key, rbx
    alias   mode_before, rbp
    mov     key.d, edi
    movzx   mode_before.d, byte [game + Game.mode]
    mov     eax, [key_takers + mode_before * 4]
    call    rax
    cmp     mode_before.d, MODE_PLAY
    je      .done
    cmp     byte [game + Game.mode], MODE_PLAY
    jne     .done
    mov     edi, key.d
    call    key_release
.done:
endproc

; On the splash, Enter or a click starts in the world that it offers first, and G on the island that
; it shows.
proc splash_key
    cmp     edi, KEY_ENTER
    je      .first_offer
    cmp     edi, KEY_MOUSE_LEFT
    je      .first_offer
    cmp     edi, 'g'
    jne     .done
    cmp     byte [game + Game.splash], SPLASH_KEPT
    jne     .island
.done:
    return

.first_offer:
    cmp     byte [game + Game.splash], SPLASH_SEEDED
    je      .island
    call    notice_remove
    cmp     byte [game + Game.splash], SPLASH_KEPT
    je      .play
    mov     dword [game + Game.seed], 0
    call    start_flat
    jmp     .play
.island:
    call    start_island
.play:
    call    history_clear
    tail_call close_panel
endproc after_jump

; Go back to play.
leaf close_panel
    mov     byte [game + Game.mode], MODE_PLAY
endproc

; Run a key's command in play. A digit chooses a block.
; in:   edi = a key that was pressed
leaf play_key
    mov     esi, play_commands
.command:
    cmp     dil, [rsi + Command.key]
    je      .found
    add     esi, Command_size
    cmp     esi, play_commands + play_commands.bytes
    jb      .command

    sub     edi, '0'
    cmp     edi, 9
    ja      .done
    mov     eax, PLACEABLE_BLOCKS           ; 0 comes after 9, as on the keyboard
    test    edi, edi
    cmovz   edi, eax
    mov     [game + Game.block], dil
.done:
    return
.found:
    mov     eax, [rsi + Command.routine]
    jmp     rax
endproc after_jump

; F: start or stop flying.
leaf toggle_flying
    xor     byte [game + Game.flying], 1
endproc

; H: list the keys.
leaf show_help
    mov     byte [game + Game.mode], MODE_HELP
endproc

; Esc: ask whether to go back to the flat world.
leaf ask_for_reset
    mov     byte [game + Game.mode], MODE_ASK_RESET
endproc

; G: go to the next landscape, but ask first if the player has built anything in this world.
leaf ask_for_landscape
    cmp     byte [game + Game.built], 0
    je      start_landscape
    mov     byte [game + Game.mode], MODE_ASK_LANDSCAPE
endproc

; Handle the answer to "reset the world?". Any key but Y means no.
leaf reset_key
    cmp     edi, 'y'
    jne     close_panel
    tail_call start_flat
endproc after_jump

; Handle the answer to "lose what you built, for a landscape?", in the same way.
leaf landscape_key
    cmp     edi, 'y'
    jne     close_panel
    tail_call start_landscape
endproc after_jump

; Play in the flat world.
proc start_flat
    call    history_begin
    call    init_world
    mov     edi, FLAT_START
    tail_call enter_new_world
endproc after_jump

; Play in the next landscape.
leaf start_landscape
    inc     dword [game + Game.seed]
    tail_call start_island
endproc after_jump

; Play in the landscape of Game.seed, and say which that is.
proc start_island, 32
    mov     rdi, rsp
    mov     esi, island_text
    call    string_append
    mov     eax, [game + Game.seed]
    call    int_to_ascii
    mov     byte [rdi], 0
    mov     rdi, rsp
    call    notice_show
    call    history_begin
    mov     edi, [game + Game.seed]
    call    landscape_generate
    mov     edi, LANDSCAPE_START
    tail_call enter_new_world
endproc after_jump

; Finish replacing the world: place the player, record the step for undo, and play.
; in:   edi = the player's z
proc enter_new_world
    call    player_spawn
    call    history_commit
    call    note_new_world
    mov     byte [game + Game.built], 0
    mov     byte [game + Game.mode], MODE_PLAY
endproc

; Handle the answer to "restore unsaved changes?". Only Y and N count.
proc restore_key
    cmp     edi, 'n'
    je      .splash
    cmp     edi, 'y'
    jne     .done
    call    history_begin
    call    world_restore
    test    eax, eax
    jz      .splash
    cmp     byte [game + Game.splash], SPLASH_KEPT
    jne     .restored
    call    history_commit                  ; so that U goes back to the world as it was saved
.restored:
    call    note_changes
    mov     byte [game + Game.built], 1
    tail_call close_panel
.splash:
    mov     byte [game + Game.mode], MODE_SPLASH
.done:
endproc

; Ctrl-S: save, unless no world has been chosen yet.
leaf ask_to_save
    mov     al, [game + Game.mode]
    cmp     al, MODE_SPLASH
    je      .done
    cmp     al, MODE_ASK_RESTORE
    je      .done
    cmp     al, MODE_NOT_SAVED
    je      save_now
    cmp     al, MODE_ASK_QUIT
    sete    [quit_once_saved]
    tail_call save_now
.done:
endproc

; Save, and go on or quit. If that fails, ask what to do.
proc save_now
    call    world_save
    test    eax, eax
    js      .failed
    mov     byte [game + Game.mode], MODE_PLAY
    cmp     byte [quit_once_saved], 0
    je      .done
    cmp     qword [document_given], 0
    jne     .quit
    mov     edi, notice                     ; print "Saved in FILE" on leaving, with status 0
    xor     esi, esi
    call    platform_fail
.quit:
    tail_call quit_now
.failed:
    cmp     eax, STORAGE_CHANGED
    sete    [game + Game.overwrites]
    mov     byte [game + Game.mode], MODE_NOT_SAVED
    cmp     qword [document_given], 0
    jne     .done
    call    find_spare_name
.done:
endproc

; After a failed save, S tries again and A saves under a new name.
proc not_saved_key
    cmp     edi, 's'
    je      .save
    cmp     edi, 'a'
    jne     .close
    cmp     qword [document_given], 0
    jne     .close
    call    take_spare_name
.save:
    tail_call save_now
.close:
    call    notice_remove
    tail_call close_panel
endproc after_jump

; Ctrl-C: quit, but ask first if there are unsaved changes. If the screen is too small to ask, write
; them to a recovery file, as after a hang-up.
proc ask_to_quit
    cmp     byte [game + Game.unsaved], 0
    je      .quit
    cmp     dword [platform_cramped], 0
    jne     .rescue
    mov     byte [game + Game.mode], MODE_ASK_QUIT
    tail_call notice_remove
.quit:
    tail_call quit_now
.rescue:
    call    world_rescue
    mov     rdi, rax
    mov     esi, 1
    call    platform_fail
endproc after_exit

; Handle the answer to the question on quitting. Y saves and quits, and N quits without saving. If
; there is nowhere to save, the question is "quit?", and Y just quits.
leaf quit_key
    cmp     byte [can_keep], 0
    je      .nowhere
    cmp     edi, 'n'
    je      quit_now
    cmp     edi, 'y'
    jne     close_panel
    mov     byte [quit_once_saved], 1
    tail_call save_now
.nowhere:
    cmp     edi, 'y'
    jne     close_panel
    tail_call quit_now
endproc after_jump

; Exit with status 0.
leaf quit_now
    xor     edi, edi
    tail_call platform_exit
endproc after_jump
