; What each key does in the editor. Tables lead from the mode and the key to a small routine.
%include "raycaster/editor/editor.inc"

string nothing_to_undo, AS_WARNING, " Nothing to undo."
string nothing_to_redo, AS_WARNING, " Nothing to redo."
string map_at_edge, AS_WARNING, " The map is at the edge already."

variable editor_mode, 4                     ; MODE_*
variable editor_notice, 4                   ; a string to show until the next key, or 0
variable quit_once_saved, 4                 ; 1 while "save as" is part of quitting
variable outcome, 4                         ; what editor_tick will return: EDITOR_*

struc Command
    .key:           resb 1
    .routine:       resd 1
endstruc

%macro command 2.nolist
    db      %1
    dd      %2
%endmacro

; The keys of each kind of mode. A list ends with key 0, whose routine takes all other keys; .name
; runs on into .title. Each routine is called with edi = the key, in lower case, and esi = its
; KeyEvent.
table commands
.map:
    command KEY_SPACE, use_brush
    command KEY_ENTER, toggle_pen
    command KEY_ESCAPE, put_tool_away
    command KEY_TAB, cycle_brush
    command KEY_BACKSPACE, erase
    command 'x', erase
    command 'r', toggle_room
    command 'f', fill
    command 'u', undo
    command 'y', redo
    command 't', begin_title
    command 'g', go_to_fault
    command 'p', play
    command 's', save
    command 'n', ask_for_name
    command 'q', ask_to_quit
    command 0, move_or_place
.name:
    command KEY_ENTER, save_as
.title:
    command KEY_ENTER, end_typing
    command KEY_TAB, switch_field
    command KEY_ESCAPE, cancel
    command KEY_BACKSPACE, rub_out
    command 0, type_character
.replace:
    command 'r', replace_file
    command KEY_ESCAPE, ask_for_name
    command 0, ignore
.quit:
    command 's', save_and_quit
    command 'd', quit
    command KEY_ESCAPE, finish
    command 0, ignore
.restore:
    command 'r', restore
    command 'q', quit
    command KEY_ESCAPE, finish
    command 0, ignore
endtable

; For each MODE_*, the offset of its list in `commands`.
table mode_commands, MODE_COUNT
    times 3 db commands.map - commands
    times 2 db commands.title - commands
    db      commands.name - commands, commands.replace - commands
    db      commands.quit - commands, commands.restore - commands
endtable

table arrow_directions, DIRECTIONS          ; from KEY_UP on
    db      NORTH, SOUTH, EAST, WEST
endtable

; Act on this tick's keys, and on the mouse.
; out:  eax = EDITOR_*
proc editor_tick, rbx
    xor     ebx, ebx
    mov     [outcome], ebx
.event:
    mov     eax, [outcome]
    test    eax, eax
    jnz     .done
    cmp     ebx, [key_event_count]
    jae     .done
    mov     edi, [key_events + rbx * KeyEvent_size]
    mov     esi, [pointer_places + rbx * Place_size]
    inc     ebx
    cmp     dil, KEY_MOUSE_LEFT
    jae     .mouse
    call    editor_key
    jmp     .event
.mouse:
    call    editor_mouse
    jmp     .event
.done:
endproc

; Look a key up in the current mode's list of commands, and run its routine.
; in:   edi = KeyEvent
proc editor_key, rbx
    mov     ebx, edi
    cmp     bh, KEY_RELEASED
    je      .done
    call    end_stroke
    mov     eax, ebx
    mov     edi, ebx
    mov     esi, ebx
    mov     byte [scroll_margin], SCROLL_MARGIN
    mov     byte [editor_stale], 1
    and     dword [editor_notice], 0
    test    esi, MOD_CTRL << KeyEvent.modifiers * 8
    jz      .plain
    cmp     al, 'c'
    je      .interrupt
    cmp     al, 's'
    jne     .done
    tail_call save
.interrupt:
    tail_call ask_to_quit

.plain:
    shr     edi, KeyEvent.character * 8     ; the character that it types, or else the key itself
    jnz     .fold
    movzx   edi, al
.fold:
    lea     eax, [rdi - 'A']
    cmp     eax, 'Z' - 'A'
    ja      .look_up
    add     edi, 'a' - 'A'
.look_up:
    mov     eax, [editor_mode]
    movzx   ecx, byte [mode_commands + rax]
.command:
    mov     dl, [commands + rcx + Command.key]
    mov     eax, [commands + rcx + Command.routine]
    add     ecx, Command_size
    cmp     dl, dil
    je      .run
    test    dl, dl
    jnz     .command
.run:
    call    rax
.done:
endproc

; Do nothing, for the keys that a question does not accept.
leaf ignore
endproc

; End the pen's stroke, the room or the question, and keep its changes as one step of undo.
leaf finish
    mov     byte [editor_mode], MODE_PLAIN
    tail_call history_commit
endproc after_jump

; End the room or the typing, and undo its changes.
leaf cancel
    and     dword [quit_once_saved], 0
    mov     byte [editor_mode], MODE_PLAIN
    tail_call history_revert
endproc after_jump

; Esc: cancel the room that is being drawn, or else lift the pen.
leaf put_tool_away
    cmp     byte [editor_mode], MODE_ROOM
    je      .drop
    tail_call finish
.drop:
    tail_call cancel
endproc after_jump

; After the cursor or the brush has changed: paint with the pen, or draw the room again.
proc follow_tool
    cmp     byte [editor_mode], MODE_PEN
    jb      .done
    ja      .room
    tail_call paint_at_cursor
.room:
    call    history_revert
    tail_call paint_room
.done:
endproc

; Enter: put the pen down, or lift it.
leaf toggle_pen
    mov     edi, MODE_PEN
    tail_call toggle_tool
endproc after_jump

; R: begin a room, or finish it.
leaf toggle_room
    mov     edi, MODE_ROOM
    tail_call toggle_tool
endproc after_jump

; Finish with the tool that is in use or, if there is none, start one.
; in:   edi = the mode of the tool to start
leaf toggle_tool
    xchg    edi, [editor_mode]
    cmp     edi, MODE_PLAIN
    je      .begin
    tail_call finish
.begin:
    mov     eax, [editor_cursor]
    mov     [editor_anchor], eax
    tail_call follow_tool
endproc after_jump

; Space: paint the cell under the cursor.
proc use_brush
    call    paint_at_cursor
    tail_call finish
endproc after_jump

; F: flood-fill from the cursor.
proc fill
    call    finish
    call    paint_fill
    tail_call finish
endproc after_jump

; Tab: take the next brush, or with Shift the one before.
leaf cycle_brush
    mov     eax, [editor_brush]
    inc     eax
    test    esi, MOD_SHIFT << KeyEvent.modifiers * 8
    jz      .wrap
    add     eax, TILE_COUNT - 2
.wrap:
    xor     edx, edx
    mov     ecx, TILE_COUNT
    div     ecx
    mov     [editor_brush], edx
    tail_call follow_tool
endproc after_jump

; X or Backspace: take the blank as the brush, and paint with it.
leaf erase
    mov     edi, ' '
    tail_call move_or_place
endproc after_jump

; Any other key. An arrow moves the cursor, or with Shift the map. A tile's character makes that
; tile the brush, and paints it.
proc move_or_place
    lea     eax, [rdi - KEY_UP]
    cmp     eax, DIRECTIONS
    jae     .character
    movzx   edi, byte [arrow_directions + rax]
    test    esi, MOD_SHIFT << KeyEvent.modifiers * 8
    jnz     .shift
    tail_call move_cursor
.shift:
    tail_call move_map

.character:
    cmp     edi, 'd'                        ; D is a door, as it is in a file
    jne     .tile
    mov     dil, '+'
.tile:
    call    tile_of_character
    test    eax, eax
    js      .done
    mov     [editor_brush], eax
    cmp     byte [editor_mode], MODE_PLAIN
    jne     .tool
    tail_call use_brush
.tool:
    tail_call follow_tool
.done:
endproc

; Move the cursor one cell, unless it is at the map's edge.
; in:   edi = direction
proc move_cursor
    mov     esi, edi
    mov     edi, [editor_cursor]
    call    neighbour
    test    eax, eax
    js      .done
    mov     [editor_cursor], eax
    tail_call follow_tool
.done:
endproc

; Move the map, and the cursor with it.
; in:   edi = direction
proc move_map, rbx
    mov     ebx, edi
    call    finish
    mov     edi, ebx
    call    shift_map
    test    eax, eax
    jz      .at_edge
    mov     edi, ebx
    call    move_cursor
    tail_call finish
.at_edge:
    mov     dword [editor_notice], map_at_edge
endproc

; U: undo a step.
leaf undo
    or      edi, -1
    mov     esi, nothing_to_undo
    tail_call travel
endproc after_jump

; Y: redo a step.
leaf redo
    mov     edi, 1
    mov     esi, nothing_to_redo
    tail_call travel
endproc after_jump

; Move through the history, or show a notice if it ends there.
; in:   edi = -1 to undo, 1 to redo; esi = the notice
proc travel, rbx, rbp
    mov     ebx, edi
    mov     ebp, esi
    call    finish
    mov     edi, ebx
    call    history_move
    test    eax, eax
    jnz     .moved
    mov     [editor_notice], ebp
    return
.moved:
    cmp     dword [history_now], 0
    jne     .done
    tail_call forget_restoring
.done:
endproc

; Find the level's worst error: first what keeps it from being played, then from being won.
; out:  rax = message, or 0; edx = the cell at fault, or NO_CELL; ecx = 1 if it can be played
proc editor_fault
    call    level_check
    xor     ecx, ecx
    test    eax, eax
    jnz     .done
    call    level_check_goal
    mov     ecx, 1
.done:
endproc

; G: put the cursor on the cell with the error.
proc go_to_fault
    call    finish
    call    editor_fault
    test    edx, edx
    js      .done
    mov     [editor_cursor], edx
.done:
endproc

; P: play the level or, if it cannot be played, go to its error.
proc play
    call    finish
    call    level_check
    test    eax, eax
    jz      .playable
    tail_call go_to_fault
.playable:
    mov     byte [outcome], EDITOR_PLAY
endproc

; S: save the level.
; out:  eax = 1 if it is saved, else 0
proc save
    call    end_typing
    tail_call editor_save
endproc after_jump

; Answer "restore" to the offer of a recovery file.
proc restore
    call    finish
    tail_call editor_restore
endproc after_jump

; Q: quit, but ask first if there are unsaved changes.
proc ask_to_quit
    call    end_typing
    call    editor_has_changes
    jnz     .ask
    tail_call quit
.ask:
    mov     byte [editor_mode], MODE_ASK_QUIT
endproc

; Answer "save" to that question. A level with no name needs "save as" first.
proc save_and_quit
    call    save
    cmp     byte [editor_mode], MODE_NAME
    sete    [quit_once_saved]
    test    eax, eax
    jz      .done
    tail_call quit
.done:
endproc

; Enter, after a file's name has been typed.
proc save_as
    call    save_if_name_is_free
    tail_call quit_if_that_was_asked
endproc after_jump

; Answer "replace" when a file has that name already.
proc replace_file
    call    save_under_typed_name
    tail_call quit_if_that_was_asked
endproc after_jump

; After "save as": quit, if it was part of quitting and has succeeded.
; in:   eax = 1 if the level has just been saved under a new name, else 0
leaf quit_if_that_was_asked
    and     eax, [quit_once_saved]
    jz      .stay
    tail_call quit
.stay:
    cmp     byte [editor_mode], MODE_PLAIN
    jne     .done
    mov     [quit_once_saved], eax          ; saving failed, so stay in the editor
.done:
endproc

; Have editor_tick return EDITOR_QUIT.
leaf quit
    mov     byte [outcome], EDITOR_QUIT
endproc
