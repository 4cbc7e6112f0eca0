; Opening the level, saving it under its name or another, and rescuing unsaved changes.
%include "raycaster/editor/editor.inc"

%define CELL(column, row) ((row) * MAP_SIDE + (column))

; The menu offers the editor if this is 1. On a PC, pc/no_editor.asm makes it 0.
table editor_exists
    db      1
endtable

string copy_name, "copy.level"              ; level_path points here until the player gives a name
string level_suffix, ".level"
string saved_notice, AS_GOOD, " Saved."
string not_saved, AS_BAD, " Not saved"
string changed_on_disk, AS_BAD, " Not saved: another program has changed the file. S overwrites it."
string restored_notice, AS_GOOD, " Restored. Saving will remove the recovery file."
string not_restored, AS_BAD, " Not restored"

variable saved_level, Level_size            ; the level as the file has it
; level_comments before a recovery file was restored.
variable opened_comments, MAX_COMMENT_BYTES + 8
variable chosen_name, TITLE_ROOM + 8        ; the name that "save as" gave

; Load the file that level_path names, or begin a new level if that is absent or empty. If
; level_path is 0, edit `level` as it is.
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
    imul    eax, MODE_ASK_RESTORE           ; or MODE_PLAIN, which is 0, with no recovery file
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

; Make the level that a new file begins with: one room, with the start in it.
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

; Load the newest recovery file, as a step that can be undone.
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

; After restoring has failed or been undone: bring back the file's own comments, and keep the next
; save from removing the recovery file.
leaf forget_restoring
    shr     dword [document_restored], 1    ; clear it, and get its old value in CF
    jnc     .done
    mov     esi, opened_comments
    mov     edi, level_comments
    mov     ecx, MAX_COMMENT_BYTES / 8 + 1
    rep movsq
.done:
endproc

; Check for unsaved changes.
; out:  ZF clear if there are any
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

; Write the level to its file, and set a notice that says how that went.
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

; Put the level's text in level_text.
; out:  eax = its length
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

; Save under the name that was typed, replacing any file of that name. If that fails, the level
; keeps the name that it had.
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

; Show a notice of what failed and why. Its text is put together in `message`.
; in:   rdi = string that says what failed; esi = the reason: a string, or a failure of storage
proc explain, rbx
    mov     ebx, esi
    mov     rsi, rdi
    mov     edi, message
    mov     [editor_notice], edi
    call    string_append
    mov     eax, ebx
    tail_call reason_append
endproc after_jump

; The editor's platform_rescue: write unsaved changes to a recovery file. If that fails, the level's
; text goes into the message, so that the user can still copy it.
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
