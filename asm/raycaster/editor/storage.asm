; Opening the level, saving it under its name or another, and rescuing unsaved changes.
%include "raycaster/editor/editor.inc"

%define CELL(column, row) ((row) * MAP_SIDE + (column))

table editor_exists
    db      1
endtable

string copy_name, "copy.level"              ; until the player gives one
string level_suffix, ".level"
string saved_notice, AS_GOOD, " Saved."
string not_saved, AS_BAD, " Not saved"
string changed_on_disk, AS_BAD, " Not saved: another program has changed the file. S overwrites it."
string restored_notice, AS_GOOD, " Restored. Saving will remove the recovery file."
string not_restored, AS_BAD, " Not restored"

variable saved_level, Level_size            ; as the file has it
variable opened_comments, MAX_COMMENT_BYTES + 8     ; for when restoring fails or is undone
variable chosen_name, TITLE_ROOM + 8        ; by "save as"

; Load the file that level_path names, or begin a new level if it is absent or empty.
; With no name, take the level in hand as it is.
proc editor_open
    cmp     qword [level_path], 0
    jne     .load
    mov     dword [level_path], copy_name
    jmp     .ready
.load:
    call    level_load
    cmp     eax, STORAGE_ABSENT
    je      .new
    test    eax, eax
    jz      .loaded
    call    level_refuse
.loaded:
    mov     al, [level + Level.title]
    or      al, [level + Level.author]
    or      al, [level_comments]
    or      eax, [map_row_lines]
    jnz     .ready
.new:
    call    begin_new_level
.ready:
    mov     dword [editor_brush], CELL_STONE
    call    cursor_to_start
    call    history_keep
    mov     edi, saved_level
    call    level_copy_to
    mov     dword [platform_rescue], editor_rescue
    mov     byte [platform_keep_interrupt], 1
    mov     rdi, [level_path]
    call    document_open
    imul    eax, MODE_ASK_RESTORE
    mov     [editor_mode], eax
endproc

; Put the cursor on the start or, if there is none, on the first cell.
proc cursor_to_start
    mov     edi, START_TILES
    xor     esi, esi
    call    find_tile
    test    eax, eax
    cmovs   eax, esi
    mov     [editor_cursor], eax
endproc

; One room with the start in it.
proc begin_new_level
    call    level_clear
    mov     dword [editor_anchor], CELL(9, 4)
    mov     dword [editor_cursor], CELL(22, 14)
    mov     byte [editor_brush], CELL_STONE
    call    paint_room
    mov     dword [editor_cursor], CELL(12, 9)
    mov     byte [editor_brush], TILE_START + EAST
    tail_call paint_at_cursor
endproc after_jump

; Take the newest recovery file as a change, which can be undone.
proc editor_restore
    mov     esi, level_comments
    mov     edi, opened_comments
    mov     ecx, MAX_COMMENT_BYTES / 8 + 1
    rep movsq
    mov     esi, level_text
    mov     edx, MAX_LEVEL_BYTES + 1
    call    document_read_rescued
    call    level_take_text
    mov     dword [document_restored], 1
    test    eax, eax
    jnz     .failed
    call    cursor_to_start
    mov     dword [editor_notice], restored_notice
    tail_call history_commit
.failed:
    mov     edi, not_restored
    mov     esi, eax
    call    explain
    call    history_revert
    tail_call forget_restoring
endproc after_jump

; The level is as it was opened again, so the recovery file must stay.
leaf forget_restoring
    shr     dword [document_restored], 1
    jnc     .done
    mov     esi, opened_comments
    mov     edi, level_comments
    mov     ecx, MAX_COMMENT_BYTES / 8 + 1
    rep movsq
.done:
endproc

; out:  ZF clear if the level is not as the file has it
leaf editor_has_changes
    mov     edi, saved_level
    tail_call level_matches
endproc after_jump

; Save the level, or ask for a name if it has none.
; out:  eax = 1 if it is saved, else 0
proc editor_save
    cmp     dword [level_path], copy_name
    jne     .named
    call    ask_for_name
    xor     eax, eax
    return
.named:
    tail_call write_document
endproc after_jump

; Replace the document with the level, and say how that went.
; out:  eax = 1 if it is saved, else 0
proc write_document
    call    format_level_text
    mov     edi, level_text
    mov     esi, eax
    call    document_save
    mov     dword [editor_notice], changed_on_disk
    cmp     eax, STORAGE_CHANGED
    je      .not_saved
    test    eax, eax
    js      .failed
    mov     edi, saved_level
    call    level_copy_to
    mov     dword [editor_notice], saved_notice
    mov     eax, 1
    return
.failed:
    mov     edi, not_saved
    mov     esi, eax
    call    explain
.not_saved:
    xor     eax, eax
endproc

; out:  eax = the length of the level's text, which is then in level_text
proc format_level_text
    mov     edi, level_text
    call    level_format
    mov     eax, edi
    sub     eax, level_text
endproc

; Begin "save as", with no name typed.
proc ask_for_name
    call    end_typing
    mov     edi, typed_name
    mov     ecx, TITLE_ROOM + 8
    xor     eax, eax
    rep stosb
    mov     byte [editor_mode], MODE_NAME
endproc

; Save under the name that was typed, but ask first if a file has it already.
; A name with no dot gets ".level".
; out:  eax = 1 if it is saved, else 0
proc save_if_name_is_free
    call    trim_typed_text
    call    typed_text
    test    eax, eax
    jz      .done
    mov     ecx, eax
    mov     al, '.'
    repne scasb
    je      .probe
    mov     esi, level_suffix
    call    string_append
.probe:
    mov     edi, typed_name
    mov     esi, level_text
    mov     edx, 1
    call    storage_read
    test    eax, eax
    jg      .taken
    tail_call save_under_typed_name
.taken:
    mov     byte [editor_mode], MODE_ASK_REPLACE
    xor     eax, eax
.done:
endproc

; If that fails, the level keeps the name that it had.
; out:  eax = 1 if it is saved, else 0
proc save_under_typed_name, rbx
    alias   saved, rbx
    call    finish
    mov     edi, typed_name
    call    document_rename
    call    write_document
    cmp     dword [editor_notice], changed_on_disk
    jne     .written
    call    write_document                  ; the player has agreed to replace it
.written:
    mov     saved.d, eax
    test    eax, eax
    jz      .reopen
    mov     edi, chosen_name
    mov     [level_path], rdi
    mov     esi, typed_name
    call    string_append
.reopen:
    mov     rdi, [level_path]
    call    document_open
    mov     eax, saved.d
endproc

; Make a notice, in `message`, of what failed and why.
; in:   rdi = string, esi = message, or a failure of the storage
proc explain, rbx
    mov     ebx, esi
    mov     rsi, rdi
    mov     edi, message
    mov     [editor_notice], edi
    call    string_append
    mov     eax, ebx
    tail_call reason_append
endproc after_jump

; Keep unsaved changes beside the file. Where even that fails, they go to the user in the message.
; out:  rax = string for the user, or 0 if there was nothing to lose
proc editor_rescue
    call    editor_has_changes
    mov     eax, 0
    jz      .done
    call    format_level_text
    mov     edi, message
    mov     esi, level_text
    mov     edx, eax
    call    document_rescue
    test    eax, eax
    jns     .tell
    mov     ax, `\n\n`
    stosw
    mov     esi, level_text
    call    string_append
.tell:
    mov     eax, message
.done:
endproc
